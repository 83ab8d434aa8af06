"""The sums behind every metric. They add across sequences; the metrics themselves do not."""

import math
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from overflight.arrays import Array


@dataclass(frozen=True, eq=False)
class Counts:
    """`Counts()` is zero. Ratios are fractions, not percentages."""

    frames: int = 0
    labels: int = 0
    predictions: int = 0
    matches: int = 0
    similarity: float = 0.0  # summed over the matches
    id_switches: int = 0
    fragmentations: int = 0
    mostly_tracked: int = 0
    partly_tracked: int = 0
    mostly_lost: int = 0
    id_matches: int = 0
    # Both by HOTA threshold, or None where HOTA was skipped.
    hota_matches: Array | float | None = 0.0
    hota_association: Array | float | None = 0.0

    def __add__(self, other: Counts) -> Counts:
        terms = {field.name: (getattr(self, field.name), getattr(other, field.name)) for field in fields(self)}
        sums: dict[str, Any] = {name: None if a is None or b is None else a + b for name, (a, b) in terms.items()}
        return Counts(**sums)

    @property
    def false_positives(self) -> int:
        return self.predictions - self.matches

    @property
    def misses(self) -> int:
        return self.labels - self.matches

    @property
    def idf1(self) -> float:
        return _ratio(2 * self.id_matches, self.labels + self.predictions)

    @property
    def mota(self) -> float:
        return _ratio(self.matches - self.false_positives - self.id_switches, self.labels)

    def metrics(self) -> dict[str, float]:
        """Every metric by its usual name; HOTA, DetA and AssA only if they were computed."""
        objects = self.mostly_tracked + self.partly_tracked + self.mostly_lost
        return {
            "IDF1": self.idf1,
            "IDP": _ratio(self.id_matches, self.predictions),
            "IDR": _ratio(self.id_matches, self.labels),
            "MOTA": self.mota,
            "MOTAL": _ratio(self.matches - self.false_positives - math.log10(self.id_switches + 1), self.labels),
            "MOTP": _ratio(self.similarity, self.matches),
            **self._hota(),
            "recall": _ratio(self.matches, self.labels),
            "precision": _ratio(self.matches, self.predictions),
            "MT": _ratio(self.mostly_tracked, objects),
            "PT": _ratio(self.partly_tracked, objects),
            "ML": _ratio(self.mostly_lost, objects),
            "FAR": _ratio(self.false_positives, self.frames),
            "FP": self.false_positives,
            "FN": self.misses,
            "IDS": self.id_switches,
            "FM": self.fragmentations,
            "objects": objects,
            "frames": self.frames,
        }

    def _hota(self) -> dict[str, float]:
        if self.hota_matches is None or self.hota_association is None:
            return {}
        detection = self.hota_matches / np.maximum(1, self.labels + self.predictions - self.hota_matches)
        association = self.hota_association / np.maximum(1, self.hota_matches)
        return {
            "HOTA": float(np.mean(np.sqrt(detection * association))),
            "DetA": float(np.mean(detection)),
            "AssA": float(np.mean(association)),
        }


def _ratio(part: float, whole: int) -> float:
    return part / max(1, whole)
