"""A small simulated flight, and the command line as users call it."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from overflight.simulator import Scene, write_flight

# A shell's background job ignores Ctrl-C, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def scene():
    return Scene(512, 384, pedestrians=70, vehicles=8, frames=10, seed=5, trees=0)


@pytest.fixture(scope="session")
def flight(scene, tmp_path_factory):
    folder = tmp_path_factory.mktemp("flight")
    write_flight(scene, folder)
    return folder


@pytest.fixture(scope="session")
def data():
    if "OVERFLIGHT_DATA" not in os.environ:
        pytest.skip("set OVERFLIGHT_DATA to the folder of real data")
    return Path(os.environ["OVERFLIGHT_DATA"])


@pytest.fixture(scope="module")
def browser():
    from overflight_bench.browser import chromium

    if shutil.which("chromium") is None:
        pytest.skip("needs chromium on PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture
def start(tmp_path):
    """Starts one of the three commands in the test's folder, and ends it with the test."""
    processes = []

    def start(command, *arguments, **options):
        line = [Path(sys.executable).with_name(command), *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        processes.append(subprocess.Popen(line, cwd=tmp_path, start_new_session=True, **pipes | options))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()


@pytest.fixture
def call(start):
    def call(command, *arguments, status=0):
        process = start(command, *arguments)
        stdout, stderr = process.communicate(timeout=300)
        assert process.returncode == status, stderr
        return subprocess.CompletedProcess(process.args, status, stdout, stderr)

    return call


@pytest.fixture
def endpoint(tmp_path_factory):
    return f"ipc://{tmp_path_factory.mktemp('s')}/s"


@pytest.fixture(scope="session")
def until():
    def until(condition):
        deadline_s = time.monotonic() + 60
        while not (result := condition()):
            assert time.monotonic() < deadline_s
            time.sleep(0.01)
        return result

    return until
