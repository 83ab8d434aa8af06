import json
import threading
import time
import zlib
from contextlib import closing, contextmanager
from dataclasses import fields

import msgpack
import numpy as np
import pytest
import zmq

from overflight import Subscriber
from overflight.config import Config
from overflight.outputs.topics import Publisher
from overflight.snapshots import Snapshot, TrackTable
from overflight_bench.link.radio import Radio
from overflight_bench.link.thin import follow_through_outages

ANY_PORT = "tcp://127.0.0.1:0"


def crowd(frame, count=1000, crs="local", corner_m=(0, 0)):
    rng = np.random.default_rng(frame)
    columns = {each.name: rng.uniform(0, 1, count) for each in fields(TrackTable)}
    columns |= {axis: start + rng.uniform(0, 500, count) for axis, start in zip("xy", corner_m, strict=True)}
    columns |= {axis: np.where(np.arange(count) % 50, rng.normal(0, 1, count), np.nan) for axis in ("vx", "vy")}
    columns |= {"id": rng.permutation(3 * count)[:count], "kind": np.zeros(count, int), "measured": columns["u"] < 0.9}
    return Snapshot(frame, frame / 2, False, 0.5, False, True, np.zeros((4, 2)), TrackTable(**columns), {}, crs)


def next_on(subscriber, topic):
    while (message := subscriber.receive(60))["topic"] != topic:
        pass
    return message


@pytest.fixture
def publisher():
    with closing(Publisher(Config(publish=ANY_PORT))) as publisher:
        yield publisher


@contextmanager
def flying(publisher, step_s):
    """A frame, a running total and an event at each step. Yields a list of the frames so far."""
    landed, frames = threading.Event(), []

    def fly():
        while not landed.wait(step_s):
            frame = len(frames) + 1
            publisher.tracks(crowd(frame), {}, time.monotonic())
            publisher.send("zones", {"total": frame}, frame)
            publisher.event("crossings", frame)
            frames.append(frame)

    (thread := threading.Thread(target=fly)).start()
    try:
        yield frames
    finally:
        landed.set()
        thread.join()


@pytest.mark.parametrize("count", [0, 1, 1000])
def test_the_compact_form_keeps_every_track_to_a_few_centimetres(publisher, count):
    snapshot = crowd(1, count, "EPSG:32632", (499_750, 5_330_000))
    publisher.tracks(snapshot, {}, time.monotonic())
    with Subscriber(publisher.endpoint, "tracks.pedestrian", compact=True) as subscriber:
        message = subscriber.receive(60)
    got, truth = message["tracks"], snapshot.tracks.take(snapshot.tracks.id.argsort())
    assert (got["id"], got["measured"]) == (truth.id.tolist(), truth.measured.tolist())
    for name, within in {"x": 0.026, "y": 0.026, "sigma": 0.026, "vx": 0.051, "vy": 0.051}.items():
        np.testing.assert_allclose(np.array(got[name], float), getattr(truth, name), rtol=0, atol=within)
    # Zone 32's central meridian is 9 degrees east, at 500 km; a degree there is 74.4 km wide.
    np.testing.assert_allclose(got["lon"], 9 + (truth.x - 500_000) / 74_420, atol=1e-5)
    assert all(48.12 < lat < 48.13 for lat in got["lat"])
    json.dumps(message, allow_nan=False)


def test_a_plain_socket_gets_the_compact_form_by_name_and_never_by_accident(publisher):
    with zmq.Context() as context:
        context.linger = 0
        sockets = {prefix: context.socket(zmq.SUB) for prefix in ("", "tracks", "compact.pedestrian")}
        for prefix, socket in sockets.items():
            socket.connect(publisher.endpoint)
            socket.subscribe(prefix)
        heard = {prefix: {} for prefix in sockets}
        with Subscriber(publisher.endpoint, compact=True) as asker, flying(publisher, 0.05):
            while min(map(len, heard.values())) < 6:
                assert asker.receive(60)
                for prefix, socket in sockets.items():
                    while socket.poll(0):
                        topic, body = socket.recv_multipart()
                        heard[prefix][topic.decode(), msgpack.unpackb(body)["frame"]] = body
        for socket in sockets.values():
            socket.close()
    topics = {prefix: {topic for topic, _ in messages} for prefix, messages in heard.items()}
    assert topics["tracks"] == {"tracks.pedestrian", "tracks.vehicle"} == topics[""] - {"zones", "events"}
    (_, frame), body = heard["compact.pedestrian"].popitem()
    message, truth = msgpack.unpackb(body), crowd(frame).tracks
    columns = msgpack.unpackb(zlib.decompress(message["tracks"]))
    assert np.cumsum(columns["id"]).tolist() == sorted(truth.id)
    assert np.abs(message["origin"][0] + np.array(columns["x"]) / 20 - truth.x[truth.id.argsort()]).max() < 0.026
    assert len(body) < 12_000  # three quarters of what 256 kbit/s carries at 2 Hz


@pytest.mark.parametrize("forgetful", [False, True])
def test_after_an_outage_come_new_tracks_the_whole_total_and_every_event(publisher, forgetful):
    with (
        closing(Radio(publisher.endpoint, 256_000)) as radio,
        Subscriber(radio.endpoint, ["tracks", "zones", "events"], compact=True) as far,
        flying(publisher, 0.5) as frames,
    ):
        messages = [next_on(far, "events")]
        with radio.outage(forgetful):
            while len(frames) < messages[0]["frame"] + 10:
                messages += filter(None, [far.receive(0.1)])
            assert far.stale and far.age_s > 2
            before, back = len(messages), frames[-1]
        while not any(each["topic"] == "events" and each["frame"] > back for each in messages):
            messages.append(far.receive(60))
        assert far.missed > 0 and far.restarts == 0 and far.bytes_per_s > 0
    snapshots = [each for each in messages[before:] if each["topic"] != "events"]
    assert {each["topic"] for each in snapshots} == {"tracks.pedestrian", "tracks.vehicle", "zones"}
    assert all(each["frame"] >= back and each.get("total", each["frame"]) == each["frame"] for each in snapshots)
    seqs = [each["seq"] for each in messages if each["topic"] == "events"]
    assert seqs == list(range(seqs[0], seqs[-1] + 1))


def test_a_slow_reader_gets_the_newest_frame_and_no_backlog(publisher):
    with Subscriber(publisher.endpoint, "tracks.pedestrian", compact=True) as subscriber:
        publisher.tracks(crowd(1, 10), {}, time.monotonic())
        assert subscriber.receive(60)["frame"] == 1
        for frame in range(2, 201):
            publisher.tracks(crowd(frame, 10), {}, time.monotonic())
        assert (subscriber.receive(60)["frame"], subscriber.missed) == (200, 198)


def test_missed_events_are_fetched_also_from_a_restarted_publisher(endpoint, tmp_path, call):
    config, journal = Config(publish=endpoint), tmp_path / "journal"
    with closing(Publisher(config, journal=journal)) as first:
        for frame in range(1, 301):
            first.event("alert", frame)
    with journal.open("ab") as file:
        file.write(b"\x92\x01\xc4\x80cut short")
    with (
        closing(Publisher(config, first.run_id, first.seqs, journal=journal)) as second,
        Subscriber(endpoint) as subscriber,
    ):
        second.event("alert", 301)
        assert [(each["seq"], each["frame"]) for each in subscriber.fetch_events(7, 60)] == [
            (n, n) for n in range(8, 302)
        ]
        assert subscriber.fetch_events(301, 60) == subscriber.fetch_events(999, 60) == []
        lines = call("overflight", "subscribe", endpoint, "--fetch-events", 299).stdout.splitlines()
        assert [json.loads(line)["frame"] for line in lines] == [300, 301]
    with Subscriber(endpoint) as subscriber, pytest.raises(TimeoutError):
        subscriber.fetch_events(0, 0.05)


def test_the_oldest_events_make_room_for_new_ones(publisher):
    for _ in range(12):
        publisher.event("crossings", padding=bytes(1_000_000))
    with Subscriber(publisher.endpoint) as subscriber:
        assert [each["seq"] for each in subscriber.fetch_events(0, 60)] == list(range(5, 13))


def test_totals_only_brings_no_tracks_and_ends_with_the_last_total(start):
    with closing(Publisher(Config(publish=ANY_PORT))) as publisher:
        with closing(Radio(publisher.endpoint, 256_000)) as radio:
            reader = start("overflight", "subscribe", radio.endpoint, "--totals")
            with flying(publisher, 0.05) as frames:
                lines = [reader.stdout.readline() for _ in range(6)]
            publisher.event("end")
            rest, said = reader.stdout.readlines(), reader.stderr.read()
        assert reader.wait(60) == 0 and not publisher.wants("tracks.pedestrian")
    messages = [json.loads(line) for line in lines + rest]
    assert {each["topic"] for each in messages} == {"zones", "events"} and "bytes a second" in said
    assert [each["total"] for each in messages if "total" in each][-1] == frames[-1]
    assert len(radio.carried) < 2000 * (len(frames) + 1)


def test_closing_waits_for_a_thin_link_to_hear_the_end():
    publisher = Publisher(Config(publish=ANY_PORT))
    with Subscriber(publisher.endpoint, "tracks.pedestrian", compact=True) as subscriber:
        publisher.tracks(crowd(1, 10), {}, time.monotonic())
        assert subscriber.receive(60)["frame"] == 1
        publisher.tracks(crowd(2, 10), {}, time.monotonic())
        publisher.event("end")
        (closer := threading.Thread(target=publisher.close)).start()
        assert subscriber.receive(60)["frame"] == 2 and list(subscriber) == []
        closer.join()


def test_aggregates_only_lets_out_no_tracks_and_no_pictures(until):
    tapped = []
    config = Config(publish=ANY_PORT, aggregates_only=True)
    with (
        closing(Publisher(config, tap=lambda topic, _: tapped.append(topic))) as publisher,
        Subscriber(publisher.endpoint, ["", "boxes"]) as pushed,
        Subscriber(publisher.endpoint, ["", "boxes"], compact=True) as asking,
    ):
        until(lambda: publisher.send("zones", {}) or (pushed.receive(0) and asking.receive(0.1)))
        publisher.tracks(crowd(1), {}, time.monotonic())
        for topic in "preview", "boxes":
            publisher.send(topic, {})
        publisher.send_packed("tracks.vehicle", msgpack.packb({"schema": 1, "run": publisher.run_id, "seq": 1}))
        publisher.event("end")
        assert {each["topic"] for each in (*pushed, *asking)} | set(tapped) == {"zones", "events"}
        assert not publisher.wants("preview")


@pytest.mark.long
def test_a_thousand_tracks_cross_256_kbit_s_with_30_s_outages(tmp_path):
    figures = follow_through_outages(tmp_path, 1000, 256_000, 30)
    assert figures["tracks"] >= 990 and figures["age_ms"]["max"] < 2000 and len(figures["back_after_s"]) == 2
    assert figures["events"] > 50 and figures["events_missed"] == 0 and figures["totals_never_fell"]
    assert figures["crossings_received"] == figures["crossings_in_file"] > 0
