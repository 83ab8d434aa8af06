"""The latency benchmark's table and plot."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from overflight.classes import NAMES
from overflight.stages import STAGES
from overflight_bench.latency.flights import STEP_S
from overflight_bench.report import markdown


def format_latencies(results: Sequence[dict[str, Any]]) -> str:
    """A table for each engine, with a column for each case."""
    tables = []
    for engine in dict.fromkeys(each["engine"] for each in results):
        columns = [_column(each) for each in results if each["engine"] == engine]
        names = dict.fromkeys(name for column in columns for name in column)
        title = "{flight} flights; model {model}, engine {0}, {cores} cores".format(engine, **results[0])
        tables += [title, markdown([[name, *(str(column.get(name, "")) for column in columns)] for name in names])]
    return "\n\n".join(tables)


def _column(result: dict[str, Any]) -> dict[str, Any]:
    return {
        "Megapixels": result["megapixels"],
        "Targets": result["targets"],
        **{f"Latency {name}, ms": round(spent) for name, spent in result["latency_ms"].items()},
        "From decoded p99, ms": round(result["from_decoded_ms"]["p99"]),
        "Frames dropped": f"{result['frames_dropped']}/{result['frames_in']}",
        **{f"{stage} p50, ms": result["stage_ms"][stage]["p50"] for stage in ("wait", *STAGES)},
        "Between stages p50, ms": result["between_stages_ms"]["p50"],
        "CPU a frame, ms": result["cpu_ms_a_frame"],
        "Memory, MB": result["memory_mb"],
        "First tracks, s": result["first_tracks_s"],
        **{f"IDF1, {name}": result["idf1"].get(name, "") for name in NAMES},
        "Tracks followed": result["followed"],
        **{f"{part} alone, ms": spent for part, spent in result["alone_ms"].items()},
        **{f"{peer}, ms": spent for peer, spent in result["peer_ms"].items()},
        **{f"Lead over {peer}": f"{lead}x" for peer, lead in result["lead"].items()},
    }


def plot_latencies(results: Sequence[dict[str, Any]], path: Path) -> None:
    figure = Figure((9, 5), layout="constrained")
    axes = figure.subplots()
    cases = {each["case"]: each for each in results}
    for engine in dict.fromkeys(each["engine"] for each in results):
        rows = [each for each in results if each["engine"] == engine]
        where = [each["case"] for each in rows]
        p50, p99 = ([each["latency_ms"][name] for each in rows] for name in ("p50", "p99"))
        (line,) = axes.plot(where, p50, "o-", label=f"Overflight, {engine}: p50, shaded to p99")
        axes.fill_between(where, p50, p99, color=line.get_color(), alpha=0.2, linewidth=0)
    peers = {case: each["peer_ms"] for case, each in cases.items() if "YOLO and ByteTrack" in each["lead"]}
    if peers:
        spent = [each["YOLO"] + each["ByteTrack"] for each in peers.values()]
        axes.plot(list(peers), spent, "ks--", label="Tiled YOLO and ByteTrack")
    axes.axhline(1000 * STEP_S, color="grey", linestyle=":", label="2 Hz")
    axes.set_xticks(list(cases), [f"{each['targets']:,}\n{each['megapixels']:g} MP" for each in cases.values()])
    title = "{flight} flights, {cores} cores".format_map(results[0])
    axes.set(yscale="log", xlabel="Targets and frame size", ylabel="Milliseconds a frame", title=title)
    axes.legend()
    figure.savefig(path)
