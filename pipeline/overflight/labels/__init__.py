"""Seeds, detections and truth, from any of the formats in docs/labels.md."""

from overflight.labels.columns import NO_ID, Labels
from overflight.labels.reader import read_labels

__all__ = ["NO_ID", "Labels", "read_labels"]
