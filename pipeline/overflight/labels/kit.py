"""The XML of the KIT AIS Data Set: tracks, or detections with scores."""

import math
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from xml.parsers import expat

import numpy as np

from overflight.arrays import Array
from overflight.classes import PEDESTRIAN, VEHICLE
from overflight.labels.columns import NO_ID, NO_KIND, Labels
from overflight_engines.errors import InputError

_KINDS = {"Circle": PEDESTRIAN, "RotatedRectangle": VEHICLE}
_UTC_FORMATS = ("%Y-%b-%d %H:%M:%S.%f", "%Y-%b-%d %H:%M:%S")


@dataclass
class _Element:
    path: Path
    line: int
    tag: str
    attributes: dict[str, str]
    children: list[_Element] = field(default_factory=list)

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.path}, line {self.line}: {problem}")

    def all(self, tag: str) -> list[_Element]:
        return [child for child in self.children if child.tag == tag]

    def number(self, name: str) -> float:
        text = self.attributes.get(name, "")
        try:
            if math.isfinite(value := float(text)):
                return value
        except ValueError:
            pass
        raise self.error(f'<{self.tag}> has {name}={text!r}; write a number, such as {name}="12.5"')

    def whole_number(self, name: str) -> int:
        value = self.number(name)
        if not value.is_integer() or abs(value) >= 2**53:
            raise self.error(f"<{self.tag}> has {name}={value:g}; use a whole number of up to 15 digits")
        return int(value)


def parse_kit(path: Path, text: str) -> tuple[Labels, Array]:
    """The labels in the file's order, and the line of each."""
    dataset = _parse_xml(path, text)
    if dataset.tag != "dataset":
        raise dataset.error(f"the root is <{dataset.tag}>; the only XML read is KIT AIS, whose root is <dataset>")
    rows: list[tuple[float, ...]] = []
    times_s, gsds_m, frames = {}, [], 0
    for element in dataset.all("frame"):
        frame = element.whole_number("number") + 1
        frames = max(frames, frame)
        if element.attributes.get("utc"):
            times_s[frame] = _unix_time(element)
        gsds_m += [element.number(name) for name in ("gsd", "pixel_size") if element.attributes.get(name)]
        rows += [(frame, *_row(item)) for group in element.all("objectlist") for item in group.all("object")]

    columns = np.array(rows, dtype=np.float64).reshape(-1, 9)
    numbers, ids, kind, lines = columns[:, :4].T.astype(np.int64)
    gsds_m = [gsd_m for gsd_m in gsds_m if gsd_m > 0]
    gsd_m = float(np.median(gsds_m)) if gsds_m else None
    uv_px, wh_px, score = columns[:, 4:6], columns[:, 6:8], columns[:, 8]
    return Labels(numbers, ids, kind.astype(np.uint8), uv_px, wh_px, score, times_s, gsd_m, frames), lines


def _row(item: _Element) -> tuple[float, ...]:
    boxes, shapes, scores = item.all("box"), item.all("representation"), item.all("detection_score")
    if not boxes:
        raise item.error('this <object> has no box; add <box xc="" yc="" w="" h=""/>')
    kind = _KINDS.get(shapes[0].attributes.get("type", ""), NO_KIND) if shapes else NO_KIND
    # A detection's id only counts the objects of its frame.
    identity = item.whole_number("id") if "id" in item.attributes and not scores else NO_ID
    box = [boxes[0].number(name) for name in ("xc", "yc", "w", "h")]
    return identity, kind, item.line, *box, scores[0].number("value") if scores else 1.0


def _unix_time(frame: _Element) -> float:
    text = frame.attributes["utc"].strip()
    for layout in _UTC_FORMATS:
        try:
            return datetime.strptime(text, layout).replace(tzinfo=UTC).timestamp()
        except ValueError:
            continue
    raise frame.error(f"cannot read utc={text!r}; write it as 2009-Oct-24 13:17:50.431")


def _parse_xml(path: Path, text: str) -> _Element:
    """ElementTree would neither keep line numbers nor let us refuse entities."""
    parser = expat.ParserCreate()
    stack = [_Element(path, 0, "", {})]

    def start(tag: str, attributes: dict[str, str]) -> None:
        element = _Element(path, parser.CurrentLineNumber, tag, attributes)
        stack[-1].children.append(element)
        stack.append(element)

    def refuse_entity(*_: object) -> None:
        raise InputError(f"{path}, line {parser.CurrentLineNumber}: XML entities are not read; remove the DOCTYPE")

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: stack.pop()
    parser.EntityDeclHandler = refuse_entity
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        cause = expat.ErrorString(error.code)
        raise InputError(f"{path}, line {error.lineno}: broken XML ({cause}); mend it or copy the file again") from None
    return stack[0].children[0]
