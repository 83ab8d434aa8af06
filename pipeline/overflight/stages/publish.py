"""Serves subscribers, then writes the files, then lets ingest have the frame's slot."""

import logging
import time
from contextlib import closing
from pathlib import Path

from overflight.outputs.files import RunFiles, check_folder
from overflight.outputs.tally import Tally
from overflight.outputs.topics import Publisher
from overflight.stages import STAGES, Job
from overflight.transport.letters import Credit, End, Finished, Progress, Ready, Skipped, Tracked
from overflight.transport.post import Post
from overflight.transport.ring import Ring

log = logging.getLogger(__name__)


def run(job: Job, post: Post, ring: Ring) -> None:
    inputs = job.source, job.config.seed, job.config.detections, job.config.times
    check_folder(job.out, job.overwrite, [Path(each).expanduser() for each in inputs if each])
    # Bound first, so that waiting subscribers have connected by the first frame.
    with closing(Publisher(job.config)) as publisher:
        facts = {"run": publisher.run_id, "source": job.source, "publish": publisher.endpoint}
        for _ in STAGES[:-1]:  # no file is touched until every stage has accepted its input
            if isinstance(ready := post.receive(Ready, End), End):
                post.send("supervisor", Finished(None))
                return
            assert isinstance(ready, Ready)
            facts |= ready.facts
        tally = Tally(facts, job.config)
        with closing(RunFiles(job.out, job.overwrite, job.config.overlay)) as files:
            log.info("tracking with engine %s; publishing on %s", facts["engine"], publisher.endpoint)
            post.send("ingest", Credit())
            while not isinstance(letter := post.receive(Tracked, Skipped, End), End):
                if isinstance(letter, Skipped):
                    _report(letter, publisher, tally)
                elif isinstance(letter, Tracked):
                    _serve(letter, publisher, tally)
                    files.write(letter.snapshot, ring.view(letter.frame))
                    post.send("ingest", Credit())
                    progress = Progress(tally.counts()["frames_in"], tally.expected, len(letter.snapshot.tracks))
                    post.send("supervisor", progress)
            summary = tally.summary(letter.outcome)
            files.write_summary(summary)
        publisher.event("end", outcome=letter.outcome, **tally.counts())
    post.send("supervisor", Finished(summary))


def _serve(tracked: Tracked, publisher: Publisher, tally: Tally) -> None:
    began_s, frame, snapshot = time.monotonic(), tracked.frame, tracked.snapshot
    publisher.tracks(snapshot, frame.timings_ms, frame.received_s)
    timings_ms = frame.timed("publish", began_s).timed("latency", frame.received_s).timings_ms
    tally.add(snapshot, frame.view, timings_ms)
    publisher.health(snapshot, timings_ms, engine=tally.engine, keeping_up=tally.keeping_up, **tally.counts())
    for kind in snapshot.flags:
        publisher.event(kind, snapshot.frame, snapshot.time_s)


def _report(skipped: Skipped, publisher: Publisher, tally: Tally) -> None:
    tally.skip(skipped.cause)
    publisher.event(skipped.cause, skipped.frame, skipped.time_s, text=skipped.text)
    if skipped.cause == "broken":
        log.warning("skipped frame %d: %s", skipped.frame, skipped.text)
