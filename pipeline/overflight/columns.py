"""Objects travel as frozen dataclasses of equal-length arrays."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from overflight.arrays import Array


@dataclass(frozen=True)
class Columns:
    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def take(self, rows: Array) -> Self:
        """`rows` is a mask or indices."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return type(self)(**{name: column.take(rows, 0) for name, column in vars(self).items()})

    def join(self, *others: Self) -> Self:
        tables = self, *others
        return type(self)(**{name: np.concatenate([getattr(each, name) for each in tables]) for name in vars(self)})
