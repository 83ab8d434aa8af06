"""Times the real five processes from outside, as a subscriber."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from overflight.classes import NAMES
from overflight.outputs.tally import spread
from overflight.subscriber import Message, Subscriber
from overflight_bench.latency.flights import Flight
from overflight_bench.usage import usage
from overflight_engines.errors import InputError, RunError

OVERFLIGHT = sys.executable, "-m", "overflight"
IDLE_S = 5


def time_pipeline(flight: Flight, engine: str, model: str) -> dict[str, Any]:
    latencies_ms, decoded_ms, handovers_ms, usages, first_s = [], [], [], [], 0.0
    options = "--gsd", str(flight.gsd_m), "--engine", engine, "--model", model
    with tempfile.TemporaryDirectory() as name:
        out, began_s = Path(name), time.monotonic()
        with _running(out, str(flight.folder), *options) as (pid, messages):
            for message in messages:
                spent = message["timings_ms"]
                if message["topic"] == f"tracks.{NAMES[-1]}":  # a frame's last tracks
                    latencies_ms.append(spent["latency"] + 1000 * (time.time() - message["sent"]))
                    decoded_ms.append(latencies_ms[-1] - spent["decode"])
                    first_s = first_s or time.monotonic() - began_s
                elif message["topic"] == "health" and spent:
                    working = spent["ingest"] + max(spent["detect"], spent["follow"]) + spent["associate"]
                    handovers_ms.append(spent["latency"] - spent["wait"] - working - spent["publish"])
                    usages += usage(pid)
        summary, idf1 = json.loads((out / "summary.json").read_text()), flight.idf1(out / "tracks.csv")
    cpu_s, memory_mb = np.reshape(usages, (-1, 2)).T
    return {
        **{key: summary[key] for key in ("engine", "model", "frames_in", "frames_dropped", "stage_ms")},
        "latency_ms": spread(latencies_ms),
        "from_decoded_ms": spread(decoded_ms),
        "between_stages_ms": spread(handovers_ms),
        "first_tracks_s": round(first_s, 2),
        "cpu_ms_a_frame": round(1000 * (cpu_s[-1] - cpu_s[0]) / max(len(cpu_s) - 1, 1)),
        "memory_mb": round(memory_mb.max()),
        "idf1": idf1,
    }


def time_idleness() -> dict[str, float]:
    """`--help`, and a pipeline that waits for its next frame."""
    began_s = time.monotonic()
    subprocess.run([*OVERFLIGHT, "--help"], stdout=subprocess.DEVNULL, check=True)
    help_s, source = time.monotonic() - began_s, f"simulator:frames=2,fps={1 / (IDLE_S + 2)}"
    with tempfile.TemporaryDirectory() as name, _running(Path(name), source) as (pid, messages):
        next(message for message in messages if message["topic"] != "health")
        time.sleep(1)
        before_s = usage(pid)[0]
        time.sleep(IDLE_S)
        idle_s = usage(pid)[0] - before_s
        list(messages)
    return {"help_s": round(help_s, 2), "idle_percent_of_a_core": round(100 * idle_s / IDLE_S, 1)}


@contextmanager
def _running(out: Path, *arguments: str) -> Iterator[tuple[int, Iterator[Message]]]:
    """A real-time run's process id, and its messages."""

    def listen() -> Iterator[Message]:
        while (message := subscriber.receive(0.2)) is not None or run.poll() is None:
            if message is not None:
                yield message
        if run.returncode:
            raise (InputError if run.returncode == 2 else RunError)(log.read_text().split("error: ")[-1].strip())

    endpoint, log = f"ipc://{out}/topics", out / "log"
    line = [*OVERFLIGHT, "run", *arguments, "--pace", "realtime", "--publish", endpoint, "--out", str(out)]
    with (
        Subscriber(endpoint, ("tracks", "health")) as subscriber,
        log.open("w") as errors,
        subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=errors) as run,
    ):
        yield run.pid, listen()
