"""Joins each frame's detections and patch responses into the tracks."""

import time
from dataclasses import replace

from overflight.stages import Job
from overflight.tracking.associator import Associator, read_seeds
from overflight.transport.letters import Asked, Detected, Followed, Ready, Tracked
from overflight.transport.post import Post
from overflight.transport.ring import Ring


def run(job: Job, post: Post, ring: Ring) -> None:
    associator = Associator(job.config, read_seeds(job.config))
    post.send("publish", Ready({}))
    while True:
        post.send("follow", Asked(associator.queries()))
        followed, detected, began_s = post.receive(Followed), post.receive(Detected), time.monotonic()
        frame = replace(detected.frame, timings_ms=detected.frame.timings_ms | followed.timings_ms)
        snapshot = associator.update(ring.view(frame), detected.detections, followed.responses)
        post.send("publish", Tracked(frame.timed("associate", began_s), snapshot))
