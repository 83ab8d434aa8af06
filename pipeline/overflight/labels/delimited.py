"""The formats that are tables: MOTChallenge, AerialMPT and CSV with a header."""

import numpy as np

from overflight.arrays import Array
from overflight.classes import NAMES, PEDESTRIAN, VEHICLE
from overflight.labels.columns import NO_ID, NO_KIND, Labels
from overflight.tables import Table
from overflight_engines.errors import InputError

_KINDS = {
    **dict.fromkeys(["pedestrian", "pedestrians", "person", "people"], PEDESTRIAN),
    **dict.fromkeys(["vehicle", "vehicles", "car", "van", "truck", "bus", "minibus"], VEHICLE),
}
_AERIALMPT_BOX_PX = 4


def parse_delimited(table: Table) -> tuple[Labels, Array]:
    """The labels in the file's order, and the line of each."""
    if table.header:
        return _parse_headed(table, table.header), np.array(table.lines)
    if table.rows and table.width < 6:
        raise table.error(0, "too few columns; use MOTChallenge's, or add the header frame,id,class,u,v,w,h")

    frame, ids = _whole_numbers(table, 0), _whole_numbers(table, 1)
    position_px, wh_px = _pair(table, 2, 3), _pair(table, 4, 5)
    score = table.numbers(6) if table.width > 6 else np.ones(len(frame))
    if table.width == 9 and (wh_px == _AERIALMPT_BOX_PX).all() and (_pair(table, 7, 8) == -1).all():
        kind, uv_px = PEDESTRIAN, position_px
    else:
        kind, uv_px = NO_KIND, position_px + wh_px / 2

    # MOTChallenge's seventh column is "consider this box" in truth, and a score, or -1 for none, elsewhere.
    is_truth = (table.width < 10 or "gt" in table.path.stem.lower()) and (ids != NO_ID).all()
    considered = score == 1 if is_truth and np.isin(score, (0, 1)).all() else np.ones(len(frame), bool)
    if (score == -1).all():
        score = np.ones(len(frame))
    kinds = np.full(len(frame), kind, np.uint8)
    labels = Labels(frame, ids, kinds, uv_px, wh_px, score, frames=int(frame.max(initial=0)))
    return labels.take(considered), np.array(table.lines)[considered]


def _parse_headed(table: Table, header: tuple[str, ...]) -> Labels:
    missing = [name for name in ("frame", "u", "v", "w", "h") if name not in header]
    if missing:
        raise InputError(
            f"{table.path}: no column is headed {', '.join(missing)}; "
            "use the header frame,id,class,u,v,w,h, or none for MOTChallenge"
        )
    frame = _whole_numbers(table, "frame")
    count = len(frame)
    return Labels(
        frame=frame,
        id=_whole_numbers(table, "id", NO_ID) if "id" in header else np.full(count, NO_ID),
        kind=_kinds(table) if "class" in header else np.full(count, NO_KIND, np.uint8),
        uv_px=_pair(table, "u", "v"),
        wh_px=_pair(table, "w", "h"),
        score=table.numbers("score", default=1.0) if "score" in header else np.ones(count),
        times_s=_times(table, frame) if "time" in header else {},
        frames=int(frame.max(initial=0)),
    )


def _pair(table: Table, first: int | str, second: int | str) -> Array:
    return np.column_stack([table.numbers(first), table.numbers(second)])


def _whole_numbers(table: Table, column: int | str, default: int | None = None) -> Array:
    values = table.numbers(column, default)
    # From 2**53 on, neighbouring ids would round to the same float.
    bad = np.flatnonzero((values != np.round(values)) | (np.abs(values) >= 2**53))
    if len(bad):
        raise table.error(
            bad[0], f"{values[bad[0]]:g} cannot be a frame or an id; use whole numbers of up to 15 digits"
        )
    return values.astype(np.int64)


def _kinds(table: Table) -> Array:
    names = table.texts("class")
    kinds = np.array([_KINDS.get(name.lower(), NO_KIND) for name in names], np.uint8)
    bad = np.flatnonzero(kinds == NO_KIND)
    if len(bad):
        raise table.error(bad[0], f"unknown class {names[bad[0]]!r}; write {' or '.join(NAMES)}")
    return kinds


def _times(table: Table, frame: Array) -> dict[int, float]:
    time_s = table.numbers("time", default=np.nan)
    timed = np.flatnonzero(~np.isnan(time_s))[::-1]
    # Reversed, so that a frame keeps its first row's time: with several cameras, its rows differ a little.
    return dict(sorted(dict(zip(frame[timed].tolist(), time_s[timed].tolist(), strict=True)).items()))
