"""The training recipe: which folders to learn from, and how."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from overflight.settings import Settings


class Data(Settings):
    folders: str  # a glob under the data folder
    form: Literal["sequence", "stills"]  # labelled in a *gt*.txt file; or each in a YOLO file beside it, if at all
    gsd_m: PositiveFloat
    labelled: Literal["pedestrian", "vehicle"] | None = None
    share: PositiveFloat = 1.0  # how often each matching folder is drawn
    images: str = "*"  # a glob on the pictures' names
    # How surely ground with no label holds no pedestrian, no vehicle. The labelled class counts as 1.
    empty: tuple[NonNegativeFloat, NonNegativeFloat] = (0.0, 0.0)


class Schedule(Settings):
    steps: PositiveInt
    rate: PositiveFloat = 3e-3
    batch: PositiveInt
    showings: PositiveFloat  # how often an example is learned from
    workers: NonNegativeInt = 0  # processes that make examples; with none, the training process does


class DetectorSchedule(Schedule):
    batch: PositiveInt = 10
    showings: PositiveFloat = 3.3
    # The model's own width, then others to train beside it. The widest teaches the rest.
    # Default: that of the model to start from, or else 1.
    widths: tuple[Annotated[int, Field(ge=1, le=8)], ...] = ()


class FollowerSchedule(Schedule):
    batch: PositiveInt = 96
    showings: PositiveFloat = 1.0


class Recipe(Settings):
    gsd_m: PositiveFloat = 0.11
    seed: int = 0
    simulated_flights: NonNegativeInt = 0
    simulated_share: PositiveFloat = 1.0  # of all flights together
    detector: DetectorSchedule
    follower: FollowerSchedule
    data: list[Data]
