"""Objects travel as frozen dataclasses of equal-length arrays."""

from dataclasses import dataclass, fields
from typing import TypeVar

import numpy as np

from overflight.arrays import Array

Table = TypeVar("Table", bound="Columns")


@dataclass(frozen=True)
class Columns:
    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def take(self: Table, rows: Array) -> Table:
        """`rows` is a mask or indices."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return type(self)(**{name: column.take(rows, 0) for name, column in vars(self).items()})

    def join(self: Table, *others: Table) -> Table:
        tables = self, *others
        return type(self)(**{name: np.concatenate([getattr(each, name) for each in tables]) for name in vars(self)})
