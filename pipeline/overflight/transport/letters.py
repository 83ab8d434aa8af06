"""What the stages send each other. These are private to one run; subscribers get `outputs.topics`."""

import time
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, Self

if TYPE_CHECKING:
    from overflight.detection import Detections
    from overflight.following import Queries, Responses
    from overflight.snapshots import Snapshot
    from overflight.views import View


@dataclass(frozen=True)
class Frame:
    view: View  # without its pixels, which stay in the ring
    slot: int
    shape: tuple[int, int] | None  # height and width of the pixels in the slot
    received_s: float  # on the monotonic clock, which all processes share
    timings_ms: dict[str, float]

    def timed(self, stage: str, began_s: float) -> Self:
        return replace(self, timings_ms=self.timings_ms | {stage: 1000 * (time.monotonic() - began_s)})


@dataclass(frozen=True)
class Detected:
    frame: Frame
    detections: list[Detections]


@dataclass(frozen=True)
class Asked:
    queries: list[Queries]


@dataclass(frozen=True)
class Followed:
    timings_ms: dict[str, float]
    responses: list[Responses] | None


@dataclass(frozen=True)
class Tracked:
    frame: Frame
    snapshot: Snapshot


@dataclass(frozen=True)
class Skipped:
    frame: int
    time_s: float
    cause: Literal["dropped", "broken"]
    text: str


@dataclass(frozen=True)
class Ready:
    facts: dict[str, Any]  # for the summary


@dataclass(frozen=True)
class Credit:
    """From publish to ingest: the run may start, or a frame has left the pipeline."""


@dataclass(frozen=True)
class Stop:
    """From the supervisor to ingest."""


@dataclass(frozen=True)
class End:
    outcome: Literal["finished", "stopped", "failed"]


@dataclass(frozen=True)
class Progress:
    frames: int
    total: int | None
    tracks: int


@dataclass(frozen=True)
class Notice:
    level: int  # as in `logging`
    text: str


@dataclass(frozen=True)
class Refused:
    """An InputError, on its way to the user."""

    stage: str
    text: str


@dataclass(frozen=True)
class Finished:
    summary: dict[str, Any] | None  # None if the run ended before it began
