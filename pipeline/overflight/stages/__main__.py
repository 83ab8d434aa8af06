"""Starts one stage for the supervisor: STAGE FOLDER_FD SLOT_FD..., with the job as a line of JSON on stdin."""

import json
import logging
import os
import shutil
import sys
import threading
from importlib import import_module
from pathlib import Path

from overflight.config import Config
from overflight.stages import Job
from overflight.transport.letters import Notice, Refused
from overflight.transport.post import Post
from overflight.transport.ring import Ring
from overflight_engines.errors import InputError


class _ToSupervisor(logging.Handler):
    def __init__(self, post: Post) -> None:
        super().__init__()
        self._post = post

    def emit(self, record: logging.LogRecord) -> None:
        self._post.send("supervisor", Notice(record.levelno, record.getMessage()))


def _end_with_supervisor(folder: Path) -> None:
    os.read(0, 1)  # returns when the supervisor's end closes, even if it was killed
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def main() -> None:
    stage, (folder_fd, *slot_fds) = sys.argv[1], map(int, sys.argv[2:])
    source, out, overwrite, config = json.loads(input())
    job = Job(source, Path(out), overwrite, Config.model_validate(config))
    watch = threading.Thread(
        target=_end_with_supervisor, args=[Path(f"/proc/self/fd/{folder_fd}").resolve()], daemon=True
    )
    watch.start()
    post = Post(folder_fd, stage)
    logging.getLogger().addHandler(_ToSupervisor(post))
    logging.getLogger("overflight").setLevel(logging.INFO)
    try:
        import_module(f"overflight.stages.{stage}").run(job, post, Ring(slot_fds))
    except InputError as error:
        post.send("supervisor", Refused(stage, str(error)))
    watch.join()


main()
