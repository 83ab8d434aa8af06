import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file

from overflight import Tracker
from overflight_engines.model import load_model

RECIPE = """
detector.steps = {0}
{2}
follower.steps = {0}
data = [{{folders = "flight", form = "sequence", gsd_m = 0.11, labelled = "{1}"}}]
"""


@pytest.fixture
def train(call, flight, tmp_path):
    shutil.copytree(flight, tmp_path / "flight")
    shutil.copy(flight / "truth.csv", tmp_path / "flight/gt.txt")

    def train(steps, *arguments, labelled="pedestrian", more="", **options):
        (tmp_path / "recipe.toml").write_text(RECIPE.format(steps, labelled, more))
        return call("overflight-export", "train", "recipe.toml", "--data", ".", "--out", "model", *arguments, **options)

    return train


@pytest.mark.long
def test_training_resumes(train, tmp_path):
    train(2, "--network", "detector", "--start-from", "default", labelled="vehicle")
    before = load_file(tmp_path / "model/detector.safetensors")
    train(3, "--network", "detector", "--start-from", "default")
    after = load_file(tmp_path / "model/detector.safetensors")
    batches = "down4.0.1.num_batches_tracked"
    assert after[batches] == before[batches] + 1 and not np.array_equal(
        after["vehicle.weight"], before["vehicle.weight"]
    )
    assert load_file(tmp_path / "model/detector.checkpoint.safetensors")["0.vehicle.weight/step"] == 3


@pytest.mark.long
def test_the_papers_size_trains_in_both_phases_exports_and_runs(train, flight, tmp_path):
    choices = "size = 'paper'", "parts = ['snn', 'lstm', 'gcnn', 'se']", "feedback_steps = 1", "batch = 4"
    train(2, more="\n".join(f"follower.{each}" for each in choices))
    assert load_file(tmp_path / "model/follower.safetensors")["branch.0.weight"].shape == (96, 3, 11, 11)
    (tmp_path / "seed.csv").write_text("frame,id,class,u,v,w,h\n1,7,pedestrian,200,200,4,4\n")
    tracker = Tracker(gsd_m=0.11, fps=2, model=str(tmp_path / "model"), seed=tmp_path / "seed.csv")
    assert [each.tracks.id.tolist() for each in tracker.track(flight)][:3] == [[7]] * 3
    start = (tmp_path / "model").rename(tmp_path / "paper")
    refusal = train(1, "--network", "follower", "--start-from", start, more="follower.widths = [1]", status=2)
    assert "width is not 1" in refusal.stderr


@pytest.mark.long
def test_two_widths_learn_from_workers_and_export_though_they_find_nothing(train, flight, tmp_path):
    train(2, more="detector.widths = [1, 2]\ndetector.workers = 2")
    widths = [load_file(tmp_path / f"model/{place}/detector.safetensors") for place in (".", "width-2")]
    assert [each["vehicle.weight"].shape[1] for each in widths] == [48, 96]
    assert not len(next(iter(Tracker(gsd_m=0.11, fps=2, model=str(tmp_path / "model")).track(flight))).tracks)


@pytest.mark.long
def test_a_share_of_the_starting_weights_is_retained(train, tmp_path):
    train(1, "--network", "detector", "--start-from", "default", more="detector.retain = 0.75\ndetector.rate = 1")
    start, result, learned = (
        load_file(load_model("default").folder / "detector.safetensors")["pedestrian.weight"],
        load_file(tmp_path / "model/detector.safetensors")["pedestrian.weight"],
        load_file(tmp_path / "model/detector.checkpoint.safetensors")["network/0.pedestrian.weight"],
    )
    assert np.abs(learned - start).max() > 1e-5
    np.testing.assert_allclose(result, 0.75 * start + 0.25 * learned, atol=1e-6)


def test_finished_weights_are_not_trained_over(train, tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/detector.safetensors").write_text("earlier")
    assert "already holds" in train(1, status=2).stderr
    assert (tmp_path / "model/detector.safetensors").read_text() == "earlier"


def test_random_weights_are_not_retained(train):
    assert "give --start-from" in train(1, more="detector.retain = 0.5", status=2).stderr
