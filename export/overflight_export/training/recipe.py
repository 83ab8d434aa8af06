"""The training recipe: which folders to learn from, and how."""

from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from overflight.settings import Settings


class Data(Settings):
    folders: str  # a glob under the data folder
    form: Literal["sequence", "stills"]  # labelled in a *gt*.txt file; or each in a YOLO file beside it, if at all
    gsd_m: PositiveFloat
    labelled: tuple[Literal["pedestrian", "vehicle", "other"], ...] = ()  # for YOLO files, by class number
    share: PositiveFloat = 1.0  # how often each matching folder is drawn
    images: str = "*"  # a glob on the pictures' names
    # How surely ground with no label holds no pedestrian, no vehicle. A labelled class counts as 1.
    empty: tuple[NonNegativeFloat, NonNegativeFloat] = (0.0, 0.0)

    @field_validator("labelled", mode="before")
    @classmethod
    def _listed(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value


class Schedule(Settings):
    steps: PositiveInt
    rate: PositiveFloat = 3e-3
    batch: PositiveInt
    showings: PositiveFloat  # how often an example is learned from
    workers: NonNegativeInt = 0  # processes that make examples; with none, the training process does
    retain: Annotated[float, Field(ge=0, lt=1)] = 0  # the share of the starting weights in the result
    # The model's own width, then others to train beside it. The widest detector teaches the rest.
    # Default: that of the model to start from, or else 1.
    widths: tuple[Annotated[int, Field(ge=1, le=8)], ...] = ()


class DetectorSchedule(Schedule):
    batch: PositiveInt = 10
    showings: PositiveFloat = 3.3


class FollowerSchedule(Schedule):
    batch: PositiveInt = 96
    showings: PositiveFloat = 1.0
    feedback_steps: NonNegativeInt = 0  # the last of `steps`, which follow real tracks rather than artificial shifts
    ohem: bool = False  # in those, a lost track gets a second try
    loss: Literal["l1", "huber"] = "l1"
    # Of a new network; one that is fine-tuned keeps its own.
    size: Literal["edge", "paper"] = "edge"
    parts: frozenset[Literal["snn", "lstm", "gcnn", "se"]] = frozenset({"snn", "lstm", "gcnn"})

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if "snn" not in self.parts:
            raise ValueError("parts must hold snn, the only one that sees the picture")
        if self.feedback_steps > self.steps or (self.ohem and not self.feedback_steps):
            raise ValueError("feedback_steps must be at most steps, and above 0 for ohem")
        if len(self.widths) > 1 and self.feedback_steps:
            raise ValueError("feedback_steps follows one network's answers; give one width")
        if self.widths and self.size == "paper":
            raise ValueError("the paper's size has no widths; leave them out")
        return self


class Recipe(Settings):
    gsd_m: PositiveFloat = 0.11
    seed: int = 0
    simulated_flights: NonNegativeInt = 0
    simulated_share: PositiveFloat = 1.0  # of all flights together
    detector: DetectorSchedule
    follower: FollowerSchedule
    data: list[Data]
