"""`overflight-bench accuracy`, and what prepares its comparisons."""

import logging
from contextlib import closing
from pathlib import Path
from typing import Annotated, Literal

import typer

from overflight.commands import needing_extra
from overflight_bench.cli.tracking import Engine, Model

app = typer.Typer()

Data = Annotated[Path, typer.Option(metavar="DIR", help="Holds aerialmpt/, kit-vehicles/ or kit-pedestrians/.")]
PeerPython = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A Python with the packaged baselines. Default: .venv-peers's.")
]
PEERS = Path(".venv-peers/bin/python")


@app.command()
def accuracy(
    data: Data,
    names: Annotated[list[str] | None, typer.Argument(metavar="[SEQUENCE]...", help="Default: all.")] = None,
    split: Literal["test", "train"] = "test",
    tracker: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Such as Overflight or ByteTrack; repeat it. Default: all.")
    ] = None,
    peer_python: PeerPython = None,
    engine: Engine = "auto",
    model: Model = "default",
) -> None:
    """Track the public sequences, and score the result beside re-run baselines and the published figures."""
    from overflight_bench.accuracy import format_accuracy, measure_accuracy

    logging.basicConfig(level=logging.INFO, format="%(message)s")
    python = peer_python or (PEERS if PEERS.exists() else None)
    scores = measure_accuracy(data, split, names or (), tracker or (), python, engine=engine, model=model)
    typer.echo(format_accuracy(scores))


@app.command()
def empty_ground(
    pictures: Annotated[list[Path], typer.Argument(metavar="PICTURE...", help="Ground with nobody on it.")],
    gsd: Annotated[float, typer.Option(metavar="M", min=0.001, max=1, help="Metres a pixel.")],
    engine: Engine = "auto",
    model: Model = "default",
) -> None:
    """Shake each picture into 20 frames, and count the false tracks a hectare."""
    from overflight_bench.empty_ground import count_false_tracks

    typer.echo(count_false_tracks(pictures, gsd, engine=engine, model=model))


@app.command()
def tune_baselines(data: Data, peer_python: PeerPython = None) -> None:
    """Tune the baselines on the training sequences, where their committed options have been deleted."""
    with needing_extra("train"):
        from overflight_bench.baselines.runner import Baselines
        from overflight_bench.baselines.tuning import tune_baselines

    logging.basicConfig(level=logging.INFO, format="%(message)s")
    with closing(Baselines(peer_python or PEERS)) as baselines:
        tune_baselines(data, baselines)


@app.command()
def ablation(
    recipe: Annotated[Path, typer.Argument(help="Names the training data; see configs/training.toml.")],
    data: Data,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets each variant. A run that stopped here goes on.")],
    steps: Annotated[int, typer.Option(min=1, help="For each variant; the last quarter is with feedback.")] = 1000,
) -> None:
    """Train the paper's variants of AerialMPTNet at edge size, and score them on held-out places."""
    with needing_extra("train"):
        from overflight.settings import load_settings
        from overflight_bench.ablation import ablate
        from overflight_export.training.recipe import Recipe

    logging.basicConfig(level=logging.INFO, format="%(message)s")
    typer.echo(ablate(load_settings(Recipe, recipe), data, out, steps))
