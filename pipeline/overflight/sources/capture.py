"""What every source hands to ingest."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

from overflight.arrays import Image


class BrokenFrame(Exception):
    """One frame cannot be decoded. The message names it; the run counts it and goes on."""


@dataclass(frozen=True)
class Capture:
    number: int  # the source's own frame number, from 1
    time_s: float
    time_assumed: bool  # the time comes from a nominal rate, not from a clock
    read: Callable[[], Image | None]  # decodes, so a dropped frame costs nothing; may raise BrokenFrame


class Source(Protocol):
    gsd_m: float | None  # None where the source doesn't say
    count: int | None  # captures to come, for progress; None where unknown

    def __iter__(self) -> Iterator[Capture]: ...
