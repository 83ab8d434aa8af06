"""The training loop, with checkpoints that a stopped run resumes from."""

import math
import sys
import time
from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from itertools import chain, islice
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from overflight_engines.errors import InputError
from overflight_engines.model import NETWORK_NAMES, load_model, weights_path
from overflight_engines.networks.detector import Detector
from overflight_engines.networks.follower import AerialMPTNet
from overflight_engines.networks.paper import PaperNet
from overflight_engines.networks.parts import Parts
from overflight_engines.torch_engine import load_network
from overflight_export.onnx_export import export_model
from overflight_export.training import detector_lessons, feedback, follower_lessons
from overflight_export.training.clips import Clip, load_clips
from overflight_export.training.feed import batches
from overflight_export.training.recipe import FollowerSchedule, Recipe, Schedule

CHECKPOINT_STEPS = 500
WARM_UP_STEPS = 200


def train_model(
    recipe: Recipe, data: Path, out: Path, network: str | None, start_from: str | None, hold_out: Sequence[str]
) -> str:
    """Trains one network, or trains both and exports them. Returns what to do next."""
    start = None if start_from is None else load_model(start_from).folder
    names = NETWORK_NAMES if network is None else (network,)
    if start is None and any(getattr(recipe, name).retain for name in names):
        raise InputError("the recipe's `retain` needs weights to start from; give --start-from, or set it to 0")
    _prepare(out, names)
    clips = load_clips(recipe, data, hold_out)
    for name in names:
        train(name, recipe, clips, out, start)
    if network is not None:
        return f"trained; once both networks are, run: overflight-export onnx {out} --gsd {recipe.gsd_m}"
    export_model(out, recipe.gsd_m)
    return f"trained; use it with --model {out}"


def _prepare(folder: Path, names: Sequence[str]) -> None:
    """Makes the output folder, and refuses to train over weights that are not an unfinished run's."""
    for name in names:
        if weights_path(folder, name).exists() and not _checkpoint_path(folder, name).exists():
            raise InputError(f"{folder}: already holds a trained {name}; choose another --out")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"--out {folder}: {error.strerror}") from error


def _checkpoint_path(folder: Path, name: str) -> Path:
    return folder / f"{name}.checkpoint.safetensors"


def train(name: str, recipe: Recipe, clips: list[Clip], folder: Path, start_from: Path | None) -> None:
    """Writes <name>.safetensors and <name>.checkpoint.safetensors; goes on from the latter if it is there."""
    schedule: Schedule = getattr(recipe, name)
    torch.manual_seed(recipe.seed)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.backends.cudnn.benchmark = True
    pupils = _pupils(name, recipe, start_from)
    networks = nn.ModuleList(pupils.values()).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    groups = [[each for each in networks.parameters() if (each.ndim > 1) == decays] for decays in (True, False)]
    optimiser = torch.optim.AdamW(
        [{"params": groups[0], "weight_decay": 0.05}, {"params": groups[1], "weight_decay": 0.0}], fused=True
    )
    starts = {place: deepcopy(network.state_dict()) for place, network in pupils.items()}
    checkpoint = _checkpoint_path(folder, name)
    done = _restore(checkpoint, networks, optimiser) if checkpoint.exists() else 0
    torch.manual_seed(recipe.seed + done)
    lessons = {"detector": detector_lessons, "follower": follower_lessons}[name]
    # Such small layers leave a GPU waiting for Python, unless they are fused and recorded.
    losses = torch.compile(lessons.losses, mode="reduce-overhead", disable=device == "cpu")
    material = clips, recipe.gsd_m
    feed = batches(lessons.examples, *material, schedule, (recipe.seed, done), device)
    if isinstance(schedule, FollowerSchedule):
        losses = partial(losses, loss=schedule.loss)
        shifts = islice(feed, max(0, schedule.steps - schedule.feedback_steps - done))
        feed = chain(shifts, feedback.batches(networks[0], *material, schedule, (recipe.seed, done), device))
    # A CPU without instructions for bfloat16 is many times slower in it.
    halved = device == "cuda" or torch.ops.mkldnn._is_mkldnn_bf16_supported()
    recent, began = [], time.monotonic()
    for step, batch in zip(range(done + 1, schedule.steps + 1), feed, strict=False):
        for group in optimiser.param_groups:
            group["lr"] = schedule.rate * min(
                step / WARM_UP_STEPS, math.cos(math.pi / 2 * step / schedule.steps) ** 2 + 0.01
            )
        optimiser.zero_grad()
        with torch.autocast(device, torch.bfloat16, halved):
            parts = losses(networks, batch)
        values = torch.stack(list(parts.values()))
        values.sum().backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(networks.parameters(), 5.0)
        optimiser.step()
        recent.append(values.detach())
        if step % CHECKPOINT_STEPS == 0 or step == schedule.steps:
            _write(_state(networks, optimiser, step), checkpoint)
            for place, network in pupils.items():
                _write(_blend(network.state_dict(), starts[place], schedule.retain), weights_path(folder / place, name))
            means = zip(parts, torch.stack(recent).mean(0).tolist(), strict=True)
            report = ", ".join(f"{part} {mean:.3f}" for part, mean in means)
            print(f"{name} {step}/{schedule.steps}, {time.monotonic() - began:.0f} s: {report}", file=sys.stderr)
            recent.clear()


def _pupils(name: str, recipe: Recipe, start_from: Path | None) -> dict[str, nn.Module]:
    """The networks to train, widest first, each by its place in the output folder."""
    widths = getattr(recipe, name).widths
    if start_from is not None and not widths:
        return {".": load_network(start_from, name).train()}
    parts = Parts(*(part in recipe.follower.parts for part in ("lstm", "gcnn", "se")))
    if name == "follower" and recipe.follower.size == "paper":
        return {".": PaperNet(parts)}
    widths, make = widths or (1,), Detector if name == "detector" else partial(AerialMPTNet, parts)
    pupils = {}
    for width in sorted(set(widths), reverse=True):
        place = "." if width == widths[0] else f"width-{width}"
        pupils[place] = make(width) if start_from is None else load_network(start_from / place, name).train()
        if start_from is not None and getattr(pupils[place], "width", None) != width:
            raise InputError(f"{start_from / place}: the {name}'s width is not {width}; change `widths` to suit it")
    return pupils


def _blend(learned: dict[str, Tensor], start: dict[str, Tensor], retain: float) -> dict[str, Tensor]:
    return {key: each.lerp(start[key], retain) if each.is_floating_point() else each for key, each in learned.items()}


def _state(network: nn.Module, optimiser: torch.optim.Optimizer, step: int) -> dict[str, Tensor]:
    state = {f"network/{key}": value for key, value in network.state_dict().items()}
    for key, parameter in network.named_parameters():
        state |= {f"{key}/{slot}": value for slot, value in optimiser.state[parameter].items()}
    return state | {"step": torch.tensor(step)}


def _restore(path: Path, network: nn.Module, optimiser: torch.optim.Optimizer) -> int:
    state = load_file(path)
    network.load_state_dict({key: state[f"network/{key}"] for key in network.state_dict()})
    for key, parameter in network.named_parameters():
        # The fused optimiser needs its moments laid out in memory as the parameter is.
        moments = {
            slot: torch.empty_like(parameter).copy_(state[f"{key}/{slot}"]) for slot in ("exp_avg", "exp_avg_sq")
        }
        optimiser.state[parameter] = moments | {"step": state[f"{key}/step"].to(parameter.device)}
    return int(state["step"])


def _write(tensors: dict[str, Tensor], path: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    partly = path.with_suffix(".partial")
    save_file({key: value.detach().cpu().contiguous() for key, value in tensors.items()}, partly)
    partly.replace(path)
