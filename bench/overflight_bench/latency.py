"""Times the real five processes from outside, as a subscriber."""

import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from overflight.classes import NAMES, PEDESTRIAN
from overflight.config import Config
from overflight.labels import read_labels
from overflight.outputs.tally import spread
from overflight.simulator import Scene, write_flight
from overflight.stages import STAGES
from overflight.subscriber import Subscriber
from overflight_bench.metrics import ByDistance, ByOverlap, evaluate
from overflight_bench.peers.assembly import Peer
from overflight_engines.errors import InputError, RunError

SEED = 7  # training flies over other ground


def parse_case(text: str, frames: int) -> Scene:
    """A 3:2 frame at the working GSD, with nine pedestrians to one vehicle, under a moving camera."""
    try:
        megapixels, targets = text.split(":")
        height, vehicles = round(math.sqrt(float(megapixels) * 1e6 / 1.5) / 2) * 2, int(targets) // 10
    except (OverflowError, ValueError) as error:
        raise InputError(f"--case {text}: give megapixels and targets, as in 2:1000") from error
    return Scene(height * 3 // 2, height, int(targets) - vehicles, vehicles, frames, seed=SEED)


def measure_latency(scene: Scene, engine: str, model: str, peer: Peer | None) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as name:
        flight, out, endpoint = Path(name, "flight"), Path(name, "out"), f"ipc://{name}/topics"
        write_flight(scene, flight)
        (flight / "times.txt").write_text("".join(f"{index / scene.fps}\n" for index in range(scene.frames)))
        line = [sys.executable, "-m", "overflight", "run", str(flight), "--gsd", str(scene.gsd_m), "--out", str(out)]
        line += ["--pace", "realtime", "--publish", endpoint, "--engine", engine, "--model", model]
        with (
            Subscriber(endpoint) as subscriber,
            subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as run,
        ):
            measured = _listen(subscriber, run)
        summary = json.loads((out / "summary.json").read_text())
        if peer is not None:
            peer_ms = peer.measure(flight, Config(gsd_m=scene.gsd_m, model=model))
            measured |= {"peer_ms": peer_ms, "speedup": round(sum(peer_ms.values()) / measured["latency_ms"]["p50"], 1)}
        return {
            "megapixels": round(scene.width * scene.height / 1e6, 1),
            "targets": scene.pedestrians + scene.vehicles,
            "cores": os.process_cpu_count(),
            **{key: summary[key] for key in ("engine", "model", "frames_in", "frames_dropped", "stage_ms")},
            **measured,
            "idf1": _accuracy(flight / "truth.csv", out / "tracks.csv", scene.gsd_m),
        }


def _listen(subscriber: Subscriber, run: subprocess.Popen[str]) -> dict[str, Any]:
    began_s, first_s, latencies_ms, usages = time.monotonic(), 0.0, [], []
    while (message := subscriber.receive(0.2)) is not None or run.poll() is None:
        if message is not None and message["topic"] == f"tracks.{NAMES[-1]}":  # a frame's last message
            latencies_ms.append(message["timings_ms"]["latency"] + 1000 * (time.time() - message["sent"]))
            first_s = first_s or time.monotonic() - began_s
            usages += _usage(run.pid)
    if run.returncode:
        raise (InputError if run.returncode == 2 else RunError)(run.communicate()[1].split("error: ")[-1].strip())
    cpu_s, memory_mb = np.reshape(usages, (-1, 2)).T
    return {
        "latency_ms": spread(latencies_ms),
        "first_tracks_s": round(first_s, 2),
        "cpu_ms_a_frame": round(1000 * (cpu_s[-1] - cpu_s[0]) / max(len(cpu_s) - 1, 1)),
        "memory_mb": round(memory_mb.max()),
    }


def _usage(supervisor: int) -> list[float]:
    """CPU seconds and megabytes of all six processes, with shared pages counted once. Nothing once they are ending."""
    ticks = memory_kb = 0
    try:
        stages = Path(f"/proc/{supervisor}/task/{supervisor}/children").read_text().split()
        for pid in (supervisor, *stages):
            ticks += sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]))
            memory_kb += int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
    except OSError, IndexError:
        return []
    return [ticks / os.sysconf("SC_CLK_TCK"), memory_kb / 1024] if len(stages) == len(STAGES) else []


def _accuracy(truth_file: Path, tracks_file: Path, gsd_m: float) -> dict[str, float]:
    """IDF1 in percent. A dropped frame's objects count as missed, so speed bought by skipping shows."""
    truth, scores = read_labels(truth_file), {}
    tracks = replace(read_labels(tracks_file), frames=truth.frames)
    for kind in np.unique(truth.kind):
        match = ByDistance(0.5, gsd_m) if kind == PEDESTRIAN else ByOverlap(0.5)
        counts = evaluate(truth.take(truth.kind == kind), tracks.take(tracks.kind == kind), match, hota=False)
        scores[NAMES[kind]] = round(100 * counts.idf1, 1)
    return scores


def format_latencies(results: Sequence[dict[str, Any]]) -> str:
    columns = [
        {
            "megapixels": each["megapixels"],
            "targets": each["targets"],
            **{f"latency {name}, ms": round(spent) for name, spent in each["latency_ms"].items()},
            **{f"{stage} p50, ms": each["stage_ms"][stage]["p50"] for stage in STAGES},
            "frames dropped": f"{each['frames_dropped']}/{each['frames_in']}",
            "CPU a frame, ms": each["cpu_ms_a_frame"],
            "memory, MB": each["memory_mb"],
            "first tracks, s": each["first_tracks_s"],
            **{f"IDF1, {name}": each["idf1"].get(name, "-") for name in NAMES},
            **{f"peer {part}, ms": round(spent) for part, spent in each.get("peer_ms", {}).items()},
            **({"peer / our p50": each["speedup"]} if "speedup" in each else {}),
        }
        for each in results
    ]
    title = "simulated flights; model {model}, engine {engine}, {cores} cores".format_map(results[0])
    return "\n".join([title, *(f"{row:20}" + "".join(f"{each[row]:>10}" for each in columns) for row in columns[0])])
