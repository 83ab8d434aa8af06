"""Malformed, oversized and wrong-version input, to each end of the link."""

import json
import socket
import time
import zlib
from contextlib import ExitStack, closing, suppress

import msgpack
import pytest
import zmq
from hypothesis import given, settings
from hypothesis import strategies as st

from overflight import InputError, Subscriber
from overflight.config import Config
from overflight.link.compact import expand
from overflight.link.sockets import connect
from overflight.outputs.topics import Publisher
from overflight.wire import MOST_MESSAGE_BYTES

SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=100)
SCALARS = st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text(max_size=5) | st.binary()
VALUES = SCALARS | st.lists(SCALARS, max_size=3) | st.dictionaries(st.text(max_size=3), SCALARS, max_size=2)
COLUMNS = {name: [1, 2] for name in ("id", "x", "y", "vx", "vy", "sigma", "measured")}
ENVELOPE = {"schema": 1, "run": "a", "seq": 1, "sent": 1.0, "step_s": 0.5, "event": "alert", "topic": "other"}
BAD_NOTES = [
    (b"hello", "not a subscription"),
    (b"\1vehicles", "matches no topic"),
    (b'\1?{"schema":2,"seen":{}}', "malformed or of another schema"),
    (b"\1?" + b"[" * 1000, "malformed or of another schema"),
    (b"\1?" + b" " * 2000, "longer than"),
]


def spoilt(fields):
    """The map with one or two values replaced."""
    changes = st.dictionaries(st.sampled_from(sorted(fields)), VALUES, min_size=1, max_size=2)
    return changes.map(lambda change: fields | change)


def deflated(value):
    return zlib.compress(msgpack.packb(value))


@pytest.fixture
def mock(endpoint):
    with zmq.Context() as context, context.socket(zmq.XPUB) as mock:
        mock.linger, mock.rcvtimeo = 0, 60_000
        mock.bind(endpoint)
        yield mock


def test_the_publisher_refuses_bad_requests_and_serves_on(until, caplog):
    ask = {"schema": 1, "run": None, "seen": {"events": 0}}
    seen = st.dictionaries(st.sampled_from(["events", "compact.vehicle", "other"]), st.none() | st.integers())
    asks = spoilt(ask) | seen.map(lambda seen: ask | {"seen": seen})
    notes = asks.map(lambda ask: b"\1?" + json.dumps(ask, default=repr).encode()) | st.binary(max_size=40)
    with (
        closing(Publisher(Config(publish="tcp://127.0.0.1:0"))) as publisher,
        Subscriber(publisher.endpoint, "events") as subscriber,
        zmq.Context() as context,
        context.socket(zmq.XSUB) as peer,
    ):
        publisher.send("tracks.vehicle", {"tracks": {"id": "not a column"}})
        until(lambda: publisher.event("before") or subscriber.receive(0.05))
        peer.linger = 0
        peer.connect(publisher.endpoint)

        @SEEDED
        @given(st.lists(notes, min_size=1, max_size=2))
        def send(parts):
            peer.send_multipart(parts)

        send()
        for note, text in BAD_NOTES:
            until(lambda: peer.send(note) or text in caplog.text)  # noqa: B023
        peer.send(b"\1" + b"x" * 100_000)
        for junk in b"GET / HTTP/1.1\r\n\r\n" * 9, b"\xff" + bytes(8) + b"\x7f\x09" + bytes(200), b"\xff" * 100_000:
            with socket.create_connection(("127.0.0.1", int(publisher.endpoint.rpartition(":")[2]))) as raw:
                raw.settimeout(60)
                with suppress(OSError):
                    raw.sendall(junk)
                    raw.shutdown(socket.SHUT_WR)
                    while raw.recv(4096):
                        pass
        publisher.event("end")
        assert [each["event"] for each in subscriber][-1] == subscriber.fetch_events(0, 60)[-1]["event"] == "end"
    assert len(caplog.records) < 10  # each kind of complaint is made once


def test_stray_messages_from_one_peer_cost_no_other_its_subscription(until, endpoint):
    with ExitStack() as stack:
        publisher = stack.enter_context(closing(Publisher(Config(publish=endpoint))))
        with publisher._outlet._lock:  # so that all of it is queued at once, as on a busy machine
            peer = stack.enter_context(connect(zmq.XSUB, endpoint))
            for _ in range(5):
                peer.send(b"stray")
            time.sleep(0.2)
            subscribers = [stack.enter_context(Subscriber(endpoint, "events")) for _ in range(4)]
            time.sleep(0.2)
        for subscriber in subscribers:
            until(lambda: publisher.event("alert") or subscriber.receive(0.05))  # noqa: B023


def test_a_subscriber_refuses_bad_messages_and_reads_on(mock, endpoint):
    bodies = spoilt(ENVELOPE).map(msgpack.packb) | VALUES.map(msgpack.packb) | st.binary() | st.just(b"\x91" * 5000)
    runs = map(str, range(10**6))
    with Subscriber(endpoint, "events") as subscriber:
        mock.recv()

        @SEEDED
        @given(st.sampled_from([b"events", b"events\xff"]), st.lists(bodies, max_size=2))
        def send(topic, parts):
            mock.send_multipart([topic, *parts])
            mock.send_multipart([b"events", msgpack.packb(ENVELOPE | {"run": (run := "good" + next(runs))})])
            while subscriber.run != run:
                with suppress(InputError):
                    assert subscriber.receive(60)["topic"] == "events"
                assert subscriber.age_s >= 0

        send()


def test_a_thin_subscriber_refuses_bad_answers_and_asks_again(mock, endpoint):
    compact = ENVELOPE | {"crs": "local", "origin": [0, 0], "tracks": deflated(COLUMNS)}
    answer = ENVELOPE | {"seen": {"compact.vehicle": 1, "events": 0}}

    def holding(message):
        return answer | {"messages": deflated([["compact.vehicle", msgpack.packb(message)]])}

    def reply(fields):
        with suppress(InputError):
            while subscriber.receive(0):
                pass
        while not (note := mock.recv()).startswith(b"\1"):
            pass
        mock.send_multipart([note[1:], msgpack.packb(fields)])
        assert subscriber.socket.poll(60_000)

    with Subscriber(endpoint, "tracks.vehicle", compact=True) as subscriber:

        @SEEDED
        @given(
            spoilt(holding(compact))
            | VALUES.map(lambda value: answer | {"messages": deflated(value)})
            | spoilt(compact).map(holding)
            | spoilt(COLUMNS).map(lambda columns: holding(compact | {"tracks": deflated(columns)}))
        )
        def send(fields):
            reply(fields)
            with suppress(InputError):
                subscriber.receive(0)

        send()
        reply(holding(compact | {"run": "good"}))
        assert subscriber.receive(60)["tracks"]["id"] == [1, 3]
        reply(answer | {"schema": 2})
        with pytest.raises(InputError, match="schema 2"):
            subscriber.receive(60)


def test_a_small_message_that_inflates_past_the_limit_is_refused():
    bomb = deflated(COLUMNS | {"padding": bytes(17 << 20)})
    with pytest.raises(ValueError, match=r"incomplete|exceeds"):
        expand({"crs": "local", "origin": [0, 0], "tracks": bomb})


def test_an_oversized_message_is_refused_with_a_message_and_the_next_arrives(until, mock, endpoint, caplog):
    with Subscriber(endpoint, "events") as subscriber:
        mock.recv()
        mock.send_multipart([b"events", bytes(MOST_MESSAGE_BYTES + 1)], copy=False)
        until(lambda: subscriber.receive(0.05) or mock.send_multipart([b"events", msgpack.packb(ENVELOPE)]))
    assert "over 64 MiB" in caplog.text
