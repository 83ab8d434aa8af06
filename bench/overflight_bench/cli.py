"""The `overflight-bench` command. Each subcommand imports what it needs, so that `--help` is quick."""

import json
import logging
from pathlib import Path
from typing import Annotated, Literal

import typer

from overflight.commands import make_app, run_app
from overflight_engines.errors import InputError

app = make_app("Measure how well and how fast Overflight tracks.")


Protocol = Literal["seeded", "automatic", "detections"]
Engine = Annotated[str, typer.Option(metavar="NAME", help="As for `overflight run`.")]
Model = Annotated[str, typer.Option(metavar="NAME|PATH", help="A shipped model or a model folder.")]


@app.command("eval")
def evaluate_runs(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="RUN TRUTH [RUN TRUTH]...", help="A run's folder or any label file, then its truth file or folder."
        ),
    ],
    protocol: Annotated[Protocol, typer.Option(help="How the run was made; sets the match.")] = "automatic",
    iou: Annotated[float | None, typer.Option(help="Match every class at this IoU instead.")] = None,
    distance: Annotated[float | None, typer.Option(help="Match every class within these metres instead.")] = None,
    gsd: Annotated[list[float] | None, typer.Option(help="Metres a pixel; once, or once for each run.")] = None,
    classes: Annotated[str, typer.Option(help="Score only these.")] = "pedestrian,vehicle",
    ignore_border: Annotated[
        bool, typer.Option("--ignore-border", help="Leave out unmatched predictions that the frame's edge cuts.")
    ] = False,
    frame_size: Annotated[
        list[str] | None, typer.Option(metavar="WxH", help="For --ignore-border; once, or once for each run.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")] = False,
) -> None:
    """Score runs against their truth, one by one and pooled."""
    from overflight_bench.protocols import Rules, score_trials
    from overflight_bench.report import format_json, format_table
    from overflight_bench.trials import load_trials

    rules = Rules(protocol, iou, distance, ignore_border)
    names = [name.strip().lower() for name in classes.split(",")]
    trials = load_trials(paths, gsd or [], frame_size or [], names)
    for trial in trials:
        for doubt in trial.doubts():
            typer.echo(f"warning: {doubt}", err=True)
    scores = score_trials(trials, rules)
    typer.echo(format_json(scores, rules) if as_json else format_table(scores, rules))


@app.command()
def accuracy(
    data: Annotated[Path, typer.Option(metavar="DIR", help="Holds aerialmpt/, kit-vehicles/ or kit-pedestrians/.")],
    names: Annotated[list[str] | None, typer.Argument(metavar="[SEQUENCE]...", help="Default: all.")] = None,
    split: Literal["test", "train"] = "test",
    engine: Engine = "auto",
    model: Model = "default",
) -> None:
    """Track the public sequences with default settings, and score them beside the published figures."""
    from overflight_bench.accuracy import format_accuracy, measure_accuracy

    logging.basicConfig(level=logging.INFO, format="%(message)s")
    typer.echo(format_accuracy(measure_accuracy(data, split, names or (), engine=engine, model=model)))


@app.command()
def latency(
    case: Annotated[
        list[str] | None,
        typer.Option(metavar="MP:TARGETS", help="Repeat it for several. Default: 0.3:100, 2:1000, 8:2000, 18:10000."),
    ] = None,
    frames: Annotated[int, typer.Option(min=3, help="Frames of each flight, fed at 2 Hz.")] = 30,
    engine: Engine = "auto",
    model: Model = "default",
    peer_onnx: Annotated[Path | None, typer.Option(metavar="FILE", help="A YOLO graph to time in tiles too.")] = None,
    peer_python: Annotated[Path | None, typer.Option(metavar="FILE", help="A Python that has `trackers`.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")] = False,
) -> None:
    """Time the five processes on simulated flights, from a JPEG frame's arrival to a subscriber."""
    from overflight_bench.latency import format_latencies, measure_latency, parse_case
    from overflight_bench.peers.assembly import Peer

    peer = Peer(peer_onnx, peer_python) if peer_onnx and peer_python else None
    if peer is not None:
        peer.check()
    elif peer_onnx or peer_python:
        raise InputError("--peer-onnx and --peer-python make one peer together; give both")
    scenes = {text: parse_case(text, frames) for text in case or ("0.3:100", "2:1000", "8:2000", "18:10000")}
    results = []
    for text, scene in scenes.items():
        typer.echo(f"rendering and timing {text}", err=True)
        results.append(measure_latency(scene, engine, model, peer))
    typer.echo(json.dumps(results, indent=2) if as_json else format_latencies(results))


def main() -> None:
    run_app(app)
