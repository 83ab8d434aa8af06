"""Carries dataclasses of arrays between processes, over ZeroMQ and msgpack."""

import dataclasses
import time
from importlib import import_module
from typing import Any

import msgpack
import zmq

FILE_NAMES = "surrogateescape"  # they need not be UTF-8


class Post:
    """One process's inbox, and a socket to each process that it writes to."""

    def __init__(self, folder_fd: int, name: str) -> None:
        # The folder is private to the user. Going through its descriptor keeps the path under ipc's 107 bytes.
        self._address = f"ipc:///proc/self/fd/{folder_fd}/"
        self._context = zmq.Context()
        self._context.setsockopt(zmq.RECONNECT_IVL, 10)
        self._inbox = self._context.socket(zmq.PULL)
        self._inbox.bind(self._address + name)
        self._outboxes: dict[str, zmq.Socket[bytes]] = {}
        self._waiting: list[object] = []

    def send(self, to: str, letter: object) -> None:
        if to not in self._outboxes:
            self._outboxes[to] = self._context.socket(zmq.PUSH)
            self._outboxes[to].connect(self._address + to)
        self._outboxes[to].send(msgpack.packb(letter, default=_encode, unicode_errors=FILE_NAMES), copy=False)

    def receive[Letter](self, *kinds: type[Letter]) -> Letter:
        """The oldest letter of these kinds. Others wait for their turn."""
        while (letter := self.poll(60, *kinds)) is None:
            pass
        return letter

    def poll[Letter](self, timeout_s: float, *kinds: type[Letter]) -> Letter | None:
        deadline_s = time.monotonic() + timeout_s
        while True:
            for index, letter in enumerate(self._waiting):
                if isinstance(letter, kinds):
                    del self._waiting[index]
                    return letter
            if not self._inbox.poll(round(1000 * max(0, deadline_s - time.monotonic()))):
                return None
            packed = self._inbox.recv(copy=False).buffer
            self._waiting.append(msgpack.unpackb(packed, object_hook=_decode, unicode_errors=FILE_NAMES))

    def close(self) -> None:
        self._context.destroy(linger=0)


def _encode(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {"@": [type(value).__module__.removeprefix("overflight."), type(value).__name__]} | vars(value)
    return {"@": "array", "dtype": value.dtype.str, "shape": value.shape, "data": value.tobytes()}


def _decode(fields: dict[str, Any]) -> Any:
    match fields.pop("@", None):
        case "array":
            import numpy as np  # the supervisor never sees an array, and starts sooner without it

            return np.frombuffer(fields["data"], fields["dtype"]).reshape(fields["shape"])
        case [module, name]:
            return getattr(import_module(f"overflight.{module}"), name)(**fields)
    return fields
