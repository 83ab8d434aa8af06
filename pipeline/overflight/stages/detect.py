"""Finds pedestrians and vehicles in each frame."""

import time

from overflight.detection import open_detector
from overflight.stages import Job
from overflight.transport.letters import Detected, Frame, Ready
from overflight.transport.post import Post
from overflight.transport.ring import Ring


def run(job: Job, post: Post, ring: Ring) -> None:
    detector = open_detector(job.config)
    post.send("publish", Ready({"detector_engine": detector.engine_name}))
    while True:
        frame, began_s = post.receive(Frame), time.monotonic()
        detections = detector.detect(ring.view(frame))
        post.send("associate", Detected(frame.timed("detect", began_s), detections))
