"""What the publisher and its subscribers agree on."""

import re
import socket
from pathlib import Path

import zmq

from overflight_engines.errors import InputError

SCHEMA = 1
DEFAULT_ENDPOINT = "tcp://127.0.0.1:5556"
TOPICS = ("tracks.pedestrian", "tracks.vehicle", "events", "health")


def bind(publisher: zmq.Socket[bytes], endpoint: str) -> str:
    """Returns the endpoint with its real port. Messages are not encrypted, so they stay on this machine."""
    address = endpoint.replace("tcp://localhost:", "tcp://127.0.0.1:")
    tcp = re.fullmatch(r"tcp://127(?:\.\d{1,3}){3}:(\*|\d+)", address)
    if address.startswith("ipc://"):
        _check_free(Path(address.removeprefix("ipc://")))
    elif tcp is None or (tcp[1] != "*" and int(tcp[1]) > 65535):
        raise InputError(
            f"--publish {endpoint}: not an address on this machine; use tcp://127.0.0.1:PORT or ipc://PATH"
        )
    try:
        publisher.bind(address)
    except zmq.ZMQError as error:
        cause = zmq.strerror(error.errno or 0).lower()
        raise InputError(f"--publish {endpoint}: {cause}; choose another, or tcp://127.0.0.1:0 for any port") from error
    return publisher.getsockopt_string(zmq.LAST_ENDPOINT)


def _check_free(path: Path) -> None:
    """ZeroMQ deletes whatever is at an ipc path, be it a file or another run's socket."""
    with socket.socket(socket.AF_UNIX) as probe:
        if path.exists() and (not path.is_socket() or probe.connect_ex(str(path)) == 0):
            raise InputError(f"--publish ipc://{path}: already in use; choose another path")
