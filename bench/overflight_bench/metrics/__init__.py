"""CLEAR, identity and HOTA metrics over sparse pairs; docs/evaluation.md defines them."""

from overflight_bench.metrics.counts import Counts
from overflight_bench.metrics.evaluation import evaluate
from overflight_bench.metrics.match import ByDistance, ByOverlap, Match

__all__ = ["ByDistance", "ByOverlap", "Counts", "Match", "evaluate"]
