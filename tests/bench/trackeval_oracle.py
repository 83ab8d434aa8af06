"""Scores scenes with TrackEval. Runs in TrackEval's own environment: `python trackeval_oracle.py IN.json OUT.json`."""

import json
import sys
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist
from trackeval.datasets import MotChallenge2DBox
from trackeval.metrics import CLEAR, HOTA, Identity

NAMES = {
    **{name: name for name in ("IDF1", "IDP", "IDR", "MOTA", "MOTP", "HOTA", "DetA", "AssA")},
    **{"recall": "CLR_Re", "precision": "CLR_Pr", "MT": "MTR", "PT": "PTR", "ML": "MLR", "FAR": "FP_per_frame"},
    **{"FP": "CLR_FP", "FN": "CLR_FN", "IDS": "IDSW", "FM": "Frag"},
}


def similarity(truth, tracks, zero_px):
    if zero_px:
        return np.maximum(0, 1 - cdist(truth[:, 2:4], tracks[:, 2:4]) / zero_px)
    corners = [np.hstack([rows[:, 2:4] - rows[:, 4:] / 2, rows[:, 4:]]) for rows in (truth, tracks)]
    return MotChallenge2DBox._calculate_box_ious(*corners, box_format="xywh")


def sequence(scene, zero_px):
    """A scene's rows are frame, id, u, v, w, h."""
    data, by_frame = {"num_timesteps": scene["frames"]}, []
    for side in ("gt", "tracker"):
        rows = np.array(scene[side]).reshape(-1, 6)
        ids, rows[:, 1] = np.unique(rows[:, 1], return_inverse=True)
        by_frame.append([rows[rows[:, 0] == frame + 1] for frame in range(scene["frames"])])
        data[f"{side}_ids"] = [frame[:, 1].astype(int) for frame in by_frame[-1]]
        data[f"num_{side}_ids"], data[f"num_{side}_dets"] = len(ids), len(rows)
    data["similarity_scores"] = [similarity(*frame, zero_px) for frame in zip(*by_frame, strict=True)]
    return data


def score(job):
    """Each scene's metrics, and then those of all scenes pooled."""
    config = {"THRESHOLD": job["threshold"], "PRINT_CONFIG": False}
    sequences = [sequence(scene, job["zero_px"]) for scene in job["scenes"]]
    results = [{} for _ in range(len(sequences) + 1)]
    for metric in (CLEAR(dict(config)), Identity(dict(config)), HOTA()):
        each = [metric.eval_sequence(data) for data in sequences]
        for result, fields in zip(results, [*each, metric.combine_sequences(dict(enumerate(each)))], strict=True):
            result.update(fields)
    return [{ours: float(np.mean(result[theirs])) for ours, theirs in NAMES.items()} for result in results]


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(json.dumps(score(json.loads(Path(sys.argv[1]).read_text()))))
