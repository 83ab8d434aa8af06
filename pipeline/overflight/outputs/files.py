"""A run's output folder."""

import fcntl
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from overflight.arrays import Array
from overflight.outputs.table import COLUMNS, columns_of
from overflight.snapshots import Snapshot
from overflight.views import View
from overflight_engines.errors import InputError

NAMES = TRACKS, MOT, SUMMARY, VIDEO, PICTURE = "tracks.csv", "mot.txt", "summary.json", "overlay.mp4", "overlay.jpg"
TRACKS_ROW = ",".join(f"%.{places}f" if places else "%s" for places in COLUMNS.values()) + "\n"
MOT_ROW = "%d,%d,%.3f,%.3f,%.3f,%.3f,%.3f,-1,-1,-1\n"


def check_folder(folder: Path, overwrite: bool, inputs: Sequence[Path]) -> None:
    earlier = [folder / name for name in NAMES if (folder / name).exists()]
    for path in inputs:
        if path.exists() and any(map(path.samefile, earlier)):
            raise InputError(f"{path}: this run reads it and would also replace it; choose another --out")
    if earlier and not overwrite:
        raise InputError(f"{folder}: already holds {earlier[0].name}; choose another --out, or add --overwrite")


class RunFiles:
    """The tables are whole after every frame, so a run that is killed keeps what it had."""

    def __init__(self, folder: Path, overwrite: bool, overlay: bool) -> None:
        self._folder, self._overwrite, self._wants_overlay = folder, overwrite, overlay
        self._stack = ExitStack()
        self._open = False
        with self._writing():
            folder.mkdir(parents=True, exist_ok=True)
            lock = os.open(folder, os.O_RDONLY)
        self._stack.callback(os.close, lock)
        with suppress(OSError):  # some network file systems lock no folder
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError as error:
                raise InputError(f"{folder}: another run is writing here; choose another --out") from error

    def write(self, snapshot: Snapshot, view: View) -> None:
        columns = columns_of(snapshot)
        frame, ids, u, v, w, h, score = (columns[name] for name in ("frame", "id", "u", "v", "w", "h", "score"))
        with self._writing():
            if not self._open:
                self._start()
            _append(self._tracks, _rows(TRACKS_ROW, list(columns.values())).replace(",nan", ","))
            _append(self._mot, _rows(MOT_ROW, [frame, ids, u - w / 2, v - h / 2, w, h, score]))
            if self._overlay is not None and view.pixels is not None:
                self._overlay.add(snapshot, view)

    def write_summary(self, summary: dict[str, Any]) -> None:
        if self._open:
            with self._writing():
                (self._folder / SUMMARY).write_text(json.dumps(summary, indent=2) + "\n")

    def close(self) -> None:
        with self._writing():
            self._stack.close()

    def _start(self) -> None:
        """At the first tracked frame, so that a run which fails before it leaves an earlier one whole."""
        for name in NAMES if self._overwrite else ():
            (self._folder / name).unlink(missing_ok=True)
        self._tracks, self._mot = (
            self._stack.enter_context((self._folder / name).open("xb", buffering=0)) for name in (TRACKS, MOT)
        )
        _append(self._tracks, ",".join(COLUMNS) + "\n")
        self._open, self._overlay = True, None
        if self._wants_overlay:
            from overflight.outputs.overlay import Overlay

            self._overlay = self._stack.enter_context(closing(Overlay(self._folder / VIDEO, self._folder / PICTURE)))

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            mend = "the frames before this are kept" if self._open else "choose another --out"
            raise InputError(f"{error.filename or self._folder}: {error.strerror}; {mend}") from error


def _append(file: BinaryIO, text: str) -> None:
    """All of it or none, so that a full disk leaves no half frame."""
    end, rest = file.tell(), memoryview(text.encode())
    try:
        while rest:
            rest = rest[file.write(rest) :]
    except OSError:
        file.truncate(end)
        raise


def _rows(row: str, columns: Sequence[Array]) -> str:
    cells = np.empty((len(columns[0]), len(columns)), object)
    for index, column in enumerate(columns):
        cells[:, index] = column
    return row * len(cells) % tuple(cells.ravel().tolist())
