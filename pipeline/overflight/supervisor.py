"""Starts the five stages, watches them, and ends them."""

import ctypes
import json
import logging
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any, NoReturn

from overflight.stages import STAGES, Job
from overflight.transport.letters import End, Finished, Notice, Progress, Refused, Stop
from overflight.transport.post import Post
from overflight_engines.errors import InputError, RunError

RING_SLOTS = 4
CLOSING_S = 10  # how long publish gets to close its files after another stage has failed
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
STAGE_ENVIRONMENT = {
    # Idle threads must not spin on shared cores.
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_WAIT_POLICY": "PASSIVE",
    # Freed memory is kept for the next frame. Getting its pages anew takes as long as decoding it.
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
}

log = logging.getLogger(__name__)


def supervise(job: Job, on_progress: Callable[[Progress], None]) -> dict[str, Any] | None:
    """Returns the summary, or None if the run was stopped before it began. Call it from the main thread.

    Ctrl-C lets the frames in flight finish and closes the files. A second one ends the stages at once.
    """
    with ExitStack() as stack:
        signals = stack.enter_context(_noting_signals())
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="overflight-", ignore_cleanup_errors=True))
        fds = [os.open(folder, os.O_RDONLY), *(_memory_file() for _ in range(RING_SLOTS))]
        for fd in fds:
            stack.callback(os.close, fd)
        post = stack.enter_context(closing(Post(fds[0], "supervisor")))
        stages = {name: stack.enter_context(_running(name, job, fds)) for name in STAGES}
        return _watch(post, stages, signals, on_progress)


def _watch(
    post: Post, stages: dict[str, subprocess.Popen[str]], signals: list[int], on_progress: Callable[[Progress], None]
) -> dict[str, Any] | None:
    stopping = False
    while len(signals) < 2:
        if signals and not stopping:
            stopping = True
            post.send("ingest", Stop())
        match post.poll(0.1, Progress, Notice, Refused, Finished):
            case Progress() as progress:
                on_progress(progress)
            case Notice(level, text):
                log.log(level, "%s", text)
            case Refused(name, text):
                _fail(post, name, InputError(text))
            case Finished(summary):
                return summary
        for name, process in stages.items():
            if (status := process.poll()) is not None:
                how = f"was killed by {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"
                _fail(post, name, RunError(f"the {name} stage {how}; the tracks up to then are kept"))
    raise KeyboardInterrupt


def _fail(post: Post, stage: str, error: Exception) -> NoReturn:
    if stage != "publish":
        post.send("publish", End("failed"))
        post.poll(CLOSING_S, Finished, Refused)
    raise error


@contextmanager
def _running(name: str, job: Job, fds: list[int]) -> Iterator[subprocess.Popen[str]]:
    # In a group of its own a stage never sees the terminal's Ctrl-C.
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "overflight.stages", name, *map(str, fds)],
        stdin=subprocess.PIPE,
        text=True,
        pass_fds=fds,
        start_new_session=True,
        env=os.environ | STAGE_ENVIRONMENT,
    ) as process:
        try:
            fields = job.source, job.out, job.overwrite, job.config.model_dump()
            print(json.dumps(fields, default=str), file=process.stdin, flush=True)
            yield process
        finally:
            process.kill()


@contextmanager
def _noting_signals() -> Iterator[list[int]]:
    signals: list[int] = []
    heeded = [
        number for number in STOP_SIGNALS if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN
    ]
    before = {number: signal.signal(number, lambda number, _: signals.append(number)) for number in heeded}
    try:
        yield signals
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _memory_file() -> int:
    """A slot of the ring. The portable builds of Python, such as uv's and conda's, leave out os.memfd_create."""
    fd: int = ctypes.CDLL(None, use_errno=True).memfd_create(b"overflight-ring", 1)  # 1: close on exec
    if fd < 0:
        raise RunError(f"no shared memory: {os.strerror(ctypes.get_errno())}")
    return fd
