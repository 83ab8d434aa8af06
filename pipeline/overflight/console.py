"""Runs a job from a terminal: progress while it lasts, and a report at the end."""

import logging
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from overflight.config import Config
from overflight.settings import load_settings
from overflight.stages import Job
from overflight.supervisor import supervise
from overflight.transport.letters import Progress
from overflight_engines.errors import InputError

LOG_EVERY_S = 30  # where stderr is not a terminal
INTERRUPTED = 130


def run_job(source: str | None, out: Path, overwrite: bool, config: Path | None, options: Mapping[str, Any]) -> None:
    job = Job(source, out, overwrite, load_settings(Config, config, options))
    if job.config.overlay and source is None:
        raise InputError("--overlay needs pictures to draw on; give a SOURCE")
    status = _StatusLine()
    logging.basicConfig(level=logging.INFO, handlers=[status])
    try:
        summary = supervise(job, status.show)
    finally:
        status.clear()
    if summary is not None and summary["frames_tracked"]:
        print(_report(summary, job))
    if summary is None or summary["outcome"] == "stopped":
        sys.exit(INTERRUPTED)
    if not summary["frames_tracked"]:
        raise InputError(f"{source}: no frame could be read; check the files named above")


class _StatusLine(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._erase = "\r\x1b[K" if sys.stderr.isatty() else ""
        self._logged_s = time.monotonic()

    def show(self, progress: Progress) -> None:
        if self._erase or time.monotonic() - self._logged_s > LOG_EVERY_S:
            self._logged_s = time.monotonic()
            text = f"frame {progress.frames} of {progress.total or '?'}: {progress.tracks} tracks"
            print(self._erase + text, end="" if self._erase else "\n", file=sys.stderr, flush=True)

    def clear(self) -> None:
        print(self._erase, end="", file=sys.stderr, flush=True)

    def emit(self, record: logging.LogRecord) -> None:
        print(self._erase + "warning: " * (record.levelno >= logging.WARNING) + record.getMessage(), file=sys.stderr)


def _report(summary: dict[str, Any], job: Job) -> str:
    lost = [f"{summary[f'frames_{fate}']} {fate}" for fate in ("broken", "unregistered") if summary[f"frames_{fate}"]]
    frames = [f"{summary['frames_tracked']} of {summary['frames_in']} tracked", f"{summary['frames_dropped']} dropped"]
    lines = {
        "frames": ", ".join(frames + lost) + ", then stopped" * (summary["outcome"] == "stopped"),
        "dropped": summary["frames_dropped"] and "because this machine fell behind the camera's pace",
        "tracks": ", ".join(f"{total} {name}" for name, total in summary["tracks"].items()),
        "latency": ", ".join(f"{name} {spent:.0f} ms" for name, spent in summary["latency_ms"].items()),
        "times": summary["times_assumed"] and "assumed from the frame rate; --times gives exact speeds",
        "files": job.out,
        "picture": job.config.overlay and job.out / "overlay.jpg",
    }
    return "\n".join(f"{name:8} {text}" for name, text in lines.items() if text)
