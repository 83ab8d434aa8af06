"""What every label format is read into."""

from dataclasses import dataclass, field, replace

import numpy as np

from overflight.arrays import Array, Points

NO_ID = -1
NO_KIND = 255  # Only between a format's reader and `read_labels`, which settles it.


@dataclass(frozen=True, eq=False)
class Labels:
    """Boxes in a sequence, one a row, sorted by frame."""

    frame: Array  # (n,) int64, from 1
    id: Array  # (n,) int64; NO_ID for a detection
    kind: Array  # (n,) uint8, an index into `overflight.classes.NAMES`
    uv_px: Points  # centre
    wh_px: Array  # (n, 2) float64, upright size
    score: Array  # (n,) float64; 1 where the file has none
    times_s: dict[int, float] = field(default_factory=dict)  # by frame
    gsd_m: float | None = None  # the file's own
    frames: int = 0  # the last frame's number, even if that frame is empty

    def __len__(self) -> int:
        return len(self.frame)

    def take(self, rows: Array | slice) -> Labels:
        """The rows under a mask, a slice or an index. An index has to keep the frames in order."""
        return replace(
            self,
            frame=self.frame[rows],
            id=self.id[rows],
            kind=self.kind[rows],
            uv_px=self.uv_px[rows],
            wh_px=self.wh_px[rows],
            score=self.score[rows],
        )

    def at(self, frame: int) -> Labels:
        start, stop = np.searchsorted(self.frame, [frame, frame + 1])
        return self.take(slice(start, stop))

    def first_of_each_id(self) -> Labels:
        """Each object's first box. A row without an id is an object of its own."""
        first = self.id == NO_ID
        first[np.unique(self.id, return_index=True)[1]] = True
        return self.take(first)
