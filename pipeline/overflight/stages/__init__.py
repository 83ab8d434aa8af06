"""The five processes. Each module's `run` wires plain tracking code to the transport."""

from dataclasses import dataclass
from pathlib import Path

from overflight.config import Config

STAGES = ("ingest", "detect", "follow", "associate", "publish")


@dataclass(frozen=True)
class Job:
    source: str | None
    out: Path
    overwrite: bool
    config: Config
