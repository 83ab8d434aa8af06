"""The `overflight` command. Each subcommand imports what it needs, so that `--help` is quick."""

import json
from pathlib import Path
from typing import Annotated

import typer

from overflight.commands import make_app, new_folder, run_app
from overflight_engines.errors import InputError

app = make_app("Track every pedestrian and vehicle under an airborne camera.")

Engine = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="auto (default), tensorrt, onnx-cuda, onnx-cpu-int8, onnx-cpu or torch."),
]
Publish = Annotated[str | None, typer.Option(metavar="ENDPOINT", help="Default: tcp://127.0.0.1:5556.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an earlier run's files in --out.")]


def _folder(text: str) -> Path:
    if not text:
        raise InputError("--out is empty; name a folder")
    return Path(text)


@app.command()
def run(
    out: Annotated[Path, typer.Option(metavar="DIR", parser=_folder, help="Gets tracks.csv, mot.txt and a summary.")],
    source: Annotated[
        str | None, typer.Argument(metavar="[SOURCE]", help="A folder, a video, or simulator[:KEY=VALUE,...].")
    ] = None,
    gsd: Annotated[float | None, typer.Option(metavar="M", help="Metres a pixel in the source.")] = None,
    fps: Annotated[float | None, typer.Option(metavar="HZ", help="Frames a second, if they carry no times.")] = None,
    rate: Annotated[float | None, typer.Option(metavar="HZ", help="Thin a video to this rate. Default: 2.")] = None,
    times: Annotated[Path | None, typer.Option(metavar="FILE", help="Each frame's capture time.")] = None,
    classes: Annotated[str | None, typer.Option(metavar="NAMES", help="Default: pedestrian,vehicle.")] = None,
    engine: Engine = None,
    model: Annotated[str | None, typer.Option(metavar="NAME|PATH", help="A shipped model or a model folder.")] = None,
    config: Annotated[Path | None, typer.Option(metavar="FILE", help="TOML settings; options override them.")] = None,
    pace: Annotated[
        str | None, typer.Option(metavar="fast|realtime", help="realtime feeds a file as a camera would.")
    ] = None,
    publish: Publish = None,
    seed: Annotated[Path | None, typer.Option(metavar="FILE", help="Start tracks only here, with these ids.")] = None,
    detections: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Use these instead of the detector; SOURCE may be left out.")
    ] = None,
    overlay: Annotated[bool, typer.Option("--overlay", help="Also write overlay.mp4, with trails.")] = False,
    overwrite: Overwrite = False,
) -> None:
    """Track a flight through the five stages, publishing as it goes."""
    from overflight.console import run_job

    options = {"gsd_m": gsd, "fps": fps, "times": times, "classes": classes, "engine": engine, "model": model}
    options |= {"pace": pace, "publish": publish, "seed": seed, "detections": detections, "overlay": overlay or None}
    run_job(source, out, overwrite, config, options | {"rate_hz": rate})


@app.command()
def demo(
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", parser=_folder, help="Default: a new folder under out/.")
    ] = None,
    engine: Engine = None,
    publish: Publish = None,
    overwrite: Overwrite = False,
) -> None:
    """Track a simulated flight of ten seconds, and draw the result."""
    from overflight.console import run_job

    out = out or new_folder("demo")
    print("This flight is simulated: 360 people and 40 vehicles under a moving camera.", flush=True)
    options = {"engine": engine, "publish": publish, "pace": "realtime", "overlay": True}
    run_job("simulator:frames=20", out, overwrite, None, options)


@app.command()
def subscribe(
    endpoint: Annotated[str, typer.Argument(metavar="[ENDPOINT]")] = "tcp://127.0.0.1:5556",
    topic: Annotated[
        list[str] | None, typer.Option(metavar="PREFIX", help="tracks (default), tracks.vehicle, events, health, ...")
    ] = None,
    forever: Annotated[bool, typer.Option("--forever", help="Wait for the next run when one ends.")] = False,
) -> None:
    """Print a run's messages as JSON lines. Start it before or during the run."""
    from overflight.subscriber import Subscriber

    with Subscriber(endpoint, topic or "tracks") as subscriber:
        typer.echo(f"listening on {endpoint}", err=True)
        while True:
            for message in subscriber:
                print(json.dumps(message, separators=(",", ":")), flush=True)
            if subscriber.missed:
                typer.echo(f"warning: {subscriber.missed} messages were missed; read them faster", err=True)
            if not forever:
                return


def main() -> None:
    run_app(app)
