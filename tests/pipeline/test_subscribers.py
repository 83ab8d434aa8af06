import csv
import json
import re
import subprocess
import sys
from pathlib import Path

import msgpack
import pytest
import zmq

from overflight import InputError, Subscriber

ROOT = Path(__file__).parents[2]


@pytest.fixture
def run(start, flight, endpoint):
    return lambda: start("overflight", "run", flight, "--gsd", 0.11, "--fps", 2, "--out", "out", "--publish", endpoint)


@pytest.fixture
def publisher(endpoint):
    with zmq.Context() as context, context.socket(zmq.XPUB) as socket:
        socket.bind(endpoint)
        yield socket


def test_messages_hold_the_rows_of_the_table(run, endpoint, tmp_path):
    with Subscriber(endpoint, ["tracks", "health", "events"]) as subscriber:
        run()
        messages = list(subscriber)
    by_topic = {topic: [each for each in messages if each["topic"] == topic] for topic in ("health", "tracks.vehicle")}
    for each in by_topic.values():
        assert [(message["seq"], message["frame"]) for message in each] == [(n, n) for n in range(1, 11)]
        assert all({"ingest", "detect", "follow", "associate", "latency"} <= set(m["timings_ms"]) for m in each)
    assert (messages[-1]["event"], messages[-1]["frames_tracked"], subscriber.missed) == ("end", 10, 0)
    header, *rows = csv.reader((tmp_path / "out/tracks.csv").read_text().splitlines())
    tables = [message["tracks"] for message in messages if "tracks" in message]
    assert all(list(table) == header for table in tables)
    sent = [list(row) for table in tables for row in zip(*table.values(), strict=True)]
    assert sent == [[cell if cell.isalpha() else float(cell) if cell else None for cell in row] for row in rows]


def test_the_documented_subscriber_needs_only_pyzmq_and_msgpack(run, endpoint):
    code = re.search(r"```python\n(.*?)```", (ROOT / "docs/wire-format.md").read_text(), re.S)[1]
    assert "overflight" not in code and len(code.splitlines()) <= 10
    code = code.replace("tcp://127.0.0.1:5556", endpoint)
    with subprocess.Popen([sys.executable, "-uc", code], stdout=subprocess.PIPE, text=True) as reader:
        try:
            assert run().wait(120) == 0
            assert re.fullmatch(r"tracks.pedestrian \d+ [1-9]\d+\n", reader.stdout.readline())
        finally:
            reader.kill()


def test_subscribe_prints_json_lines_until_the_run_ends(run, start, endpoint):
    subscriber = start("overflight", "subscribe", endpoint, "--topic", "tracks.vehicle")
    assert "listening" in subscriber.stderr.readline()
    run()
    lines = subscriber.communicate(timeout=120)[0].splitlines()
    messages = [json.loads(line, parse_constant=pytest.fail) for line in lines]
    assert [(each["topic"], each["frame"]) for each in messages] == [("tracks.vehicle", n) for n in range(1, 11)]


def test_gaps_are_counted_within_a_run_only(publisher, endpoint):
    with Subscriber(endpoint, "events") as subscriber:
        publisher.recv()
        for run, seq in ("a", 5), ("a", 6), ("a", 10), ("b", 1), ("b", 3):
            publisher.send_multipart([b"events", msgpack.packb({"schema": 1, "run": run, "seq": seq})])
            assert subscriber.receive(30)["seq"] == seq
        assert subscriber.missed == 4 and subscriber.receive(0.01) is None


@pytest.mark.parametrize(
    ("body", "cause"), [(b"hello", "not Overflight"), (msgpack.packb({"schema": 2, "run": "a", "seq": 1}), "schema 2")]
)
def test_a_foreign_publisher_is_named(publisher, endpoint, body, cause):
    with Subscriber(endpoint, "events") as subscriber:
        publisher.recv()
        publisher.send_multipart([b"events", body])
        with pytest.raises(InputError, match=cause):
            subscriber.receive(30)


def test_a_misspelt_topic_or_endpoint_is_refused(endpoint):
    with pytest.raises(InputError, match="choose from"):
        Subscriber(endpoint, "vehicles")
    with pytest.raises(InputError, match="not an endpoint"):
        Subscriber("5556")
