"""The training loop, with checkpoints that a stopped run resumes from."""

import math
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from overflight_engines.errors import InputError
from overflight_engines.model import weights_path
from overflight_engines.networks import NETWORKS
from overflight_export.training import detector_lessons, follower_lessons
from overflight_export.training.clips import Clip
from overflight_export.training.recipe import Recipe, Schedule
from overflight_export.training.shots import Studio

CHECKPOINT_STEPS = 500
WARM_UP_STEPS = 200


def prepare(folder: Path, names: Sequence[str]) -> None:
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
    network = NETWORKS[name]()
    if start_from is not None:
        network.load_state_dict(load_file(weights_path(start_from, name)))
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    groups = [[each for each in network.parameters() if (each.ndim > 1) == decays] for decays in (True, False)]
    optimiser = torch.optim.AdamW(
        [{"params": groups[0], "weight_decay": 0.05}, {"params": groups[1], "weight_decay": 0.0}], fused=True
    )
    checkpoint = _checkpoint_path(folder, name)
    done = _restore(checkpoint, network, optimiser) if checkpoint.exists() else 0
    rng = np.random.default_rng([recipe.seed, done])
    lessons = {"detector": detector_lessons, "follower": follower_lessons}[name]
    batches = lessons.batches(Studio(clips, recipe.gsd_m, rng), rng)
    recent: dict[str, list[float]] = defaultdict(list)
    began = time.monotonic()
    for step in range(done + 1, schedule.steps + 1):
        for group in optimiser.param_groups:
            group["lr"] = schedule.rate * min(
                step / WARM_UP_STEPS, math.cos(math.pi / 2 * step / schedule.steps) ** 2 + 0.01
            )
        with torch.autocast(device, torch.bfloat16):
            parts = lessons.losses(network, [each.to(device) for each in next(batches)])
        optimiser.zero_grad()
        torch.stack(list(parts.values())).sum().backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(network.parameters(), 5.0)
        optimiser.step()
        for part, value in parts.items():
            recent[part].append(value.item())
        if step % CHECKPOINT_STEPS == 0 or step == schedule.steps:
            _write(_state(network, optimiser, step), checkpoint)
            _write(network.state_dict(), weights_path(folder, name))
            report = ", ".join(f"{part} {np.mean(values):.3f}" for part, values in recent.items())
            print(f"{name} {step}/{schedule.steps}, {time.monotonic() - began:.0f} s: {report}", file=sys.stderr)
            recent.clear()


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
    partly = path.with_suffix(".partial")
    save_file({key: value.detach().cpu().contiguous() for key, value in tensors.items()}, partly)
    partly.replace(path)
