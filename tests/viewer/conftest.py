"""A real browser, and a publisher whose every track is set by the test."""

import time
from contextlib import closing
from dataclasses import fields

import numpy as np
import pytest
from playwright.sync_api import expect

from overflight.answers.analyst import Analyst
from overflight.config import Config
from overflight.outputs.preview import preview_fields
from overflight.outputs.topics import Publisher
from overflight.snapshots import Snapshot, TrackTable
from overflight.views import View, lay_out_pixels

PATIENCE_MS = 120_000


@pytest.fixture(scope="module")
def browser(browser):
    expect.set_options(timeout=PATIENCE_MS)
    return browser


@pytest.fixture
def page(browser):
    """Fails the test if a script throws, or if anything is asked of another host."""
    faults = []
    with browser.new_page(viewport={"width": 1000, "height": 700}) as page:
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("request", lambda request: "//127.0.0.1:" in request.url or faults.append(request.url))
        page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "beforeunload" else faults.append("dialog"))
        yield page
    assert faults == []


@pytest.fixture
def draw(page):
    def draw(kind, pixels, name, limit=None, figure="density pedestrian"):
        page.click(f"#draw-{kind}")
        for pixel in pixels + pixels[:1] * (kind == "zone"):
            page.mouse.click(*pixel)
        page.get_by_label("Name").fill(name)
        if limit:
            page.get_by_label("Alert from").fill(str(limit))
            page.get_by_label("Measured in").select_option(figure)
        page.get_by_role("button", name="Apply").click()

    return draw


class Stage:
    """64 m by 48 m of grey ground in Munich, with a red square whose middle is 10 m east and 6 m north of the centre.

    The camera is turned and tilted. Positions are given from the centre.
    """

    crs, centre = "EPSG:25832", np.array([691_000.3, 5_334_000.7])

    def __init__(self, endpoint):
        self.config = Config(publish=endpoint)
        self.publisher, self.analyst, self.frame = Publisher(self.config), Analyst(self.config), 0
        cos, sin = 0.1 * np.cos(0.3), 0.1 * np.sin(0.3)
        local = np.array([[cos, sin, 0], [sin, -cos, 0], [1e-4, 5e-5, 1]]) @ [[1, 0, -320], [0, 1, -240], [0, 0, 1]]
        self.to_ground = np.array([[1, 0, self.centre[0]], [0, 1, self.centre[1]], [0, 0, 1]]) @ local
        self.pixels = lay_out_pixels(480, 640)
        self.pixels.fine[:], self.pixels.coarse[:], self.pixels.valid[:] = 120, 120, 1
        x, y, w = local @ np.stack([*np.meshgrid(range(640), range(480)), np.ones((480, 640))]).reshape(3, -1)
        self.pixels.fine[((abs(x / w - 10) < 1) & (abs(y / w - 6) < 1)).reshape(480, 640)] = 0, 0, 255, 0

    def wait_for_viewer(self):
        deadline_s = time.monotonic() + PATIENCE_MS / 1000
        while not self.publisher.wants("preview"):
            assert time.monotonic() < deadline_s
            self.publisher.health(None, {})
            time.sleep(0.05)

    def show(self, *tracks, gsd_m=0.1):
        """The next frame, a second after the last. A track is (id, kind, x, y, vx, vy)."""
        self.frame += 1
        ids, kind, x, y, vx, vy = np.reshape(tracks, (-1, 6)).astype(float).T
        columns = {each.name: np.ones(len(ids)) for each in fields(TrackTable)}
        columns |= {"id": ids.astype(int), "kind": kind.astype(np.uint8), "measured": np.ones(len(ids), bool)}
        columns |= {"x": x + self.centre[0], "y": y + self.centre[1], "vx": vx, "vy": vy}
        when = self.frame, float(self.frame), False, 1.0, False
        view = View(*when, 0.1, self.to_ground, self.to_ground, (640, 480), True, self.pixels)
        snapshot = Snapshot(*when, True, view.footprint(), TrackTable(**columns), {}, self.crs, source_gsd_m=gsd_m)
        self.publisher.tracks(snapshot, {}, time.monotonic())
        for topic, message in (*self.analyst.update(snapshot, view).messages, ("preview", preview_fields(view))):
            self.publisher.send(topic, message, *when[:2])
        self.publisher.health(snapshot, {"detect": 41, "latency": 87}, frames_in=50, frames_dropped=3)
        return view


@pytest.fixture
def stage(endpoint):
    stage = Stage(endpoint)
    with closing(stage.publisher):
        yield stage
