"""The `overflight-bench` command. Each subcommand imports what it needs, so that `--help` is quick."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from overflight.commands import make_app, run_app

app = make_app("Measure how well and how fast Overflight tracks.")


class Protocol(str, Enum):
    seeded = "seeded"
    automatic = "automatic"
    detections = "detections"


@app.command("eval")
def evaluate_runs(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="RUN TRUTH [RUN TRUTH]...", help="A run's folder or any label file, then its truth file or folder."
        ),
    ],
    protocol: Annotated[Protocol, typer.Option(help="How the run was made; sets the match.")] = Protocol.automatic,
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

    rules = Rules(protocol.value, iou, distance, ignore_border)
    names = [name.strip().lower() for name in classes.split(",")]
    trials = load_trials(paths, gsd or [], frame_size or [], names)
    for trial in trials:
        for doubt in trial.doubts():
            typer.echo(f"warning: {doubt}", err=True)
    scores = score_trials(trials, rules)
    typer.echo(format_json(scores, rules) if as_json else format_table(scores, rules))


def main() -> None:
    run_app(app)
