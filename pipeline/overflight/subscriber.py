"""Receives a running pipeline's messages."""

import time
from collections.abc import Iterator, Sequence
from typing import Any, Self

import msgpack
import zmq

from overflight.wire import DEFAULT_ENDPOINT, SCHEMA, TOPICS
from overflight_engines.errors import InputError

Message = dict[str, Any]


class Subscriber:
    """Messages are the maps of docs/wire-format.md, with their `topic` added. `topics` are prefixes.

    It may start before the pipeline, and goes on across runs. Iterating ends with the run.
    """

    def __init__(self, endpoint: str = DEFAULT_ENDPOINT, topics: str | Sequence[str] = "tracks") -> None:
        self._endpoint, self._topics = endpoint, (topics,) if isinstance(topics, str) else tuple(topics)
        for prefix in self._topics:
            if not any(topic.startswith(prefix) for topic in TOPICS):
                raise InputError(f"topic {prefix!r}: unknown; choose from tracks, {', '.join(TOPICS)}")
        self.missed = 0  # messages lost between the ones received
        self._last: dict[str, tuple[str, int]] = {}  # run and seq, by topic
        self._socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.SUB)
        self._socket.setsockopt(zmq.LINGER, 0)
        self._socket.setsockopt(zmq.RCVHWM, 100)
        for prefix in {*self._topics, "events"}:
            self._socket.subscribe(prefix)
        try:
            self._socket.connect(endpoint)
        except zmq.ZMQError as error:
            self.close()
            raise InputError(f"{endpoint}: not an endpoint; give one like {DEFAULT_ENDPOINT}") from error

    def receive(self, timeout_s: float | None = None) -> Message | None:
        """The next message, or None if none comes in time."""
        deadline_s = None if timeout_s is None else time.monotonic() + timeout_s
        while self._socket.poll(None if deadline_s is None else round(1000 * max(0, deadline_s - time.monotonic()))):
            if (message := self._read())["topic"].startswith(self._topics):
                return message
        return None

    def __iter__(self) -> Iterator[Message]:
        while True:
            if (message := self._read())["topic"].startswith(self._topics):
                yield message
            if message.get("event") == "end":
                return

    def close(self) -> None:
        self._socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _read(self) -> Message:
        try:
            topic, body = self._socket.recv_multipart()
            message: Message = {"topic": topic.decode()} | msgpack.unpackb(body)
            schema, run, seq = message["schema"], message["run"], message["seq"]
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{self._endpoint}: the publisher is not Overflight; check the endpoint") from error
        if schema != SCHEMA:
            raise InputError(f"{self._endpoint}: sends schema {schema}, but this version reads {SCHEMA}; upgrade it")
        last_run, last_seq = self._last.get(message["topic"], (None, 0))
        self.missed += seq - last_seq - 1 if run == last_run else 0
        self._last[message["topic"]] = run, seq
        return message
