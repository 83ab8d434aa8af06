"""Tracks and records a long flight, and looks for growth in its memory and its time a frame."""

import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from overflight.arrays import Array
from overflight.recording import PARTS
from overflight_bench.endurance.run import WatchedRun
from overflight_bench.usage import OWN_MEMORY, usage
from overflight_engines.errors import RunError

SCENE = "width=160,height=128,pedestrians=15,vehicles=1,speed_m_s=7"  # the view is new every five frames
SAMPLE_S = 0.5
YOUNG_FRAMES = 3000  # at most
CLOCK, FRAMES, CPU, MEMORY = range(4)  # a sample's columns


def soak(folder: Path, frames: int, engine: str) -> dict[str, Any]:
    """Memory in the last tenth of the frames is set against the second; the first is left to caches that fill.

    A machine's speed drifts over an hour, so time is set against a young run that flies beside the old one's end.
    """
    young_frames, samples, flying = min(frames // 2, YOUNG_FRAMES), [], None
    with ThreadPoolExecutor(1) as pool:
        for sample in _fly(folder / "old", frames, engine):
            samples.append(sample)
            if flying is None and sample[FRAMES] >= frames - young_frames:
                flying = pool.submit(lambda: list(_fly(folder / "young", young_frames, engine)))
    assert flying is not None
    old, young = np.array(samples), np.array(flying.result())
    start_s, end_s = _tenth(young, 2)[0, CLOCK], min(old[-1, CLOCK], young[-1, CLOCK])
    return {
        "frames": frames,
        "ids": sum(json.loads((folder / "old/out/summary.json").read_text())["tracks"].values()),
        "cpu_ms_a_frame": _growth(*(_cpu_ms(each, start_s, end_s) for each in (young, old))),
        "memory_mb": _growth(*(float(np.median(_tenth(old, number)[:, MEMORY])) for number in (2, 10))),
    }


def _fly(folder: Path, frames: int, engine: str) -> Iterator[list[float]]:
    folder.mkdir()
    (folder / "soak.toml").write_text("record_part_mb = 20")
    options = "--record", "--config", folder / "soak.toml", "--engine", engine
    sampled_s = 0.0
    with WatchedRun(folder, f"simulator:{SCENE},frames={frames}", *options, topics=("health",)) as run:
        while health := run.health():
            last = health
            if time.monotonic() > sampled_s + SAMPLE_S and (used := usage(run.process.pid, OWN_MEMORY)):
                yield [sampled_s := time.monotonic(), health["frames_in"], *used]
                for part in sorted(run.out.glob(PARTS))[:-1]:
                    part.unlink()
        if run.process.returncode or last["alarms"] or any(last["restarts"].values()):
            raise RunError(f"the run did not end well: {run.log.read_text()}")


def _tenth(samples: Array, number: int) -> Array:
    rows: Array = samples[np.ceil(10 * samples[:, FRAMES] / samples[-1, FRAMES]) == number]
    return rows


def _cpu_ms(samples: Array, start_s: float, end_s: float) -> float:
    frames, cpu_s = (np.ptp(np.interp([start_s, end_s], samples[:, CLOCK], samples[:, at])) for at in (FRAMES, CPU))
    return float(1000 * cpu_s / frames)


def _growth(early: float, late: float) -> dict[str, float]:
    return {"early": round(early, 1), "late": round(late, 1), "growth": round(late / early - 1, 3)}
