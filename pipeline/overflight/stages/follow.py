"""Looks for each of the previous frame's tracks in the new frame."""

import time

from overflight.following import open_follower
from overflight.stages import Job
from overflight.transport.letters import Asked, Followed, Frame, Ready
from overflight.transport.post import Post
from overflight.transport.ring import Ring


def run(job: Job, post: Post, ring: Ring) -> None:
    follower = open_follower(job.config)
    post.send("publish", Ready({"engine": follower.engine_name}))
    previous = None
    while True:
        asked, frame, began_s = post.receive(Asked), post.receive(Frame), time.monotonic()
        view = ring.view(frame)
        responses = follower.follow(previous, view, asked.queries)
        post.send("associate", Followed(frame.timed("follow", began_s).timings_ms, responses))
        previous = view
