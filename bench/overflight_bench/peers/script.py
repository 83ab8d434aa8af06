"""Times other trackers, and prints each frame's milliseconds as JSON: script.py BOXES.npz [PICTURE]...

A script for another interpreter, since these packages bring an OpenCV that clashes with ours.
"""

import json
import sys
import time
from typing import Any

import cv2
import norfair
import numpy as np
from supervision import Detections
from trackers import ByteTrackTracker

REACH_M = 1.5  # a walker's own box would not overlap itself half a second later
NORFAIR_BOXES = 3000  # at 5,000 it takes half a minute a frame
CSRT_OBJECTS, CSRT_BOX_PX = 20, 16

times_ms: dict[str, list[float]] = {"ByteTrack": [], "Norfair": [], "CSRT an object": []}


def note(name: str, began_s: float, objects: int = 1) -> None:
    times_ms[name].append(1000 * (time.perf_counter() - began_s) / objects)


# ByteTrack's default thresholds are above most of our detector's scores, and would leave it little to do.
bytetrack = ByteTrackTracker(
    frame_rate=2, lost_track_buffer=60, track_activation_threshold=0.35, high_conf_det_threshold=0.35
)
points = norfair.Tracker("euclidean", REACH_M, hit_counter_max=4, initialization_delay=0)
for rows in np.load(sys.argv[1]).values():
    middle_m, half_m = (rows[:, :2] + rows[:, 2:4]) / 2, np.maximum(rows[:, 2:4] - rows[:, :2], REACH_M) / 2
    began_s = time.perf_counter()
    bytetrack.update(Detections(np.c_[middle_m - half_m, middle_m + half_m] * 10, confidence=rows[:, 4]))
    note("ByteTrack", began_s)
    if len(rows) <= NORFAIR_BOXES:
        began_s = time.perf_counter()
        points.update([norfair.Detection(each) for each in middle_m[:, None]])
        note("Norfair", began_s)

contrib: Any = cv2
followers = [contrib.TrackerCSRT.create() for _ in range(CSRT_OBJECTS)]
for number, path in enumerate(sys.argv[2:]):
    picture, began_s = cv2.imread(path), time.perf_counter()
    for index, follower in enumerate(followers):
        if number:
            follower.update(picture)
        else:
            follower.init(picture, (40 + 5 * index, 40, CSRT_BOX_PX, CSRT_BOX_PX))
    note("CSRT an object", began_s, CSRT_OBJECTS)
print(json.dumps(times_ms))
