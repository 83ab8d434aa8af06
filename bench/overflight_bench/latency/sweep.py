"""Runs each case on each engine, with the peers beside it."""

import logging
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from overflight.simulator import Scene
from overflight_bench.latency.flights import simulate, tile
from overflight_bench.latency.pipeline import time_pipeline
from overflight_bench.latency.stages import time_stages
from overflight_bench.peers.timing import Peers
from overflight_engines.engine import ENGINES, open_engine
from overflight_engines.errors import InputError
from overflight_engines.model import load_model

log = logging.getLogger(__name__)


def engines_present(model: str) -> list[str]:
    present, loaded = [], load_model(model)
    for name in ENGINES[1:]:
        try:
            present.append(open_engine(loaded, "detector", name).name)
        except InputError as error:
            log.info("left out %s", error)
    return present


def sweep(
    scenes: Sequence[Scene], mosaic: Path | None, engines: Sequence[str], model: str, peers: Peers
) -> Iterator[dict[str, Any]]:
    for number, scene in enumerate(scenes):
        with tempfile.TemporaryDirectory() as name:
            log.info("making a flight of %dx%d", scene.width, scene.height)
            folder = Path(name, "flight")
            flight, peer_ms = simulate(scene, folder) if mosaic is None else tile(mosaic, scene, folder), None
            for engine in engines:
                log.info("timing %s on %d targets", engine, flight.targets)
                result, alone = time_pipeline(flight, engine, model), time_stages(flight, engine, model)
                if peer_ms is None:
                    peer_ms = peers.measure(flight.folder, alone.boxes)
                case: dict[str, Any] = {"case": number, "flight": flight.name, "targets": flight.targets}
                case |= {"megapixels": round(flight.megapixels, 1)}
                case |= {"cores": os.process_cpu_count(), "followed": alone.followed, "alone_ms": alone.median_ms}
                yield case | result | {"peer_ms": peer_ms} | {"lead": _leads(case | result, peer_ms)}


def _leads(ours: dict[str, Any], peer_ms: dict[str, float]) -> dict[str, float]:
    """How many times longer each peer takes than our part that does its job."""
    follow_ms = ours["alone_ms"]["follow"] / max(ours["followed"], 1)
    contests = {
        "YOLO and ByteTrack": (("YOLO", "ByteTrack"), ours["latency_ms"]["p50"]),
        "ByteTrack": (("ByteTrack",), ours["alone_ms"]["associate"]),
        "Norfair": (("Norfair",), ours["alone_ms"]["associate"]),
        "CSRT": (("CSRT an object",), follow_ms),
        "paper's network": (("paper's network an object",), follow_ms),
    }
    return {
        name: round(sum(peer_ms[part] for part in parts) / our_ms, 1)
        for name, (parts, our_ms) in contests.items()
        if our_ms and peer_ms.keys() >= set(parts)
    }
