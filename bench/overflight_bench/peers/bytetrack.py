"""Times ByteTrack on saved detections, and prints each frame's milliseconds as JSON.

A script for another interpreter, since `trackers` brings an OpenCV that clashes with ours.
"""

import json
import sys
import time

import numpy as np
from supervision import Detections
from trackers import ByteTrackTracker

# Its default thresholds are above most of our detector's scores, and would leave it little to do.
tracker = ByteTrackTracker(
    frame_rate=2, lost_track_buffer=60, track_activation_threshold=0.4, high_conf_det_threshold=0.35
)
times_ms = []
for rows in np.load(sys.argv[1]).values():
    began_s = time.perf_counter()
    tracker.update(Detections(rows[:, :4], confidence=rows[:, 4]))
    times_ms.append(1000 * (time.perf_counter() - began_s))
print(json.dumps(times_ms))
