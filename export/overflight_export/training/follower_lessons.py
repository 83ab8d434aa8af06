"""Examples and the loss for AerialMPTNet: real and pasted tracks, with the errors that a tracker would have made."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from overflight.arrays import Array
from overflight.classes import PEDESTRIAN, VEHICLE
from overflight.config import ClassTable
from overflight.following import CELL_PX, HISTORY, PRIOR_CELLS, TARGET_PX, describe_neighbours
from overflight.patches import crop
from overflight_engines.networks.follower import AerialMPTNet
from overflight_engines.networks.paper import PaperNet, window_px
from overflight_export.training.optics import with_previous
from overflight_export.training.shots import Shot, Studio

SIDE, SEARCH_PX = 128, 40
REACH_PX = (SEARCH_PX - TARGET_PX) // 2
SUBJECTS = (PEDESTRIAN,) * 6 + (VEHICLE,) * 2
TRACKS_A_SHOT = 24
SHOWN = (1, 2, 4, 5, 6)  # moments: the memory, the target and the search, each after its previous frame


def examples(studio: Studio, rng: np.random.Generator) -> list[Array]:
    rows = []
    for kind in SUBJECTS:
        traits = ClassTable().of(kind)
        shot = studio.shoot(rng, SIDE, SHOWN, traits.reduction, kind)
        rows.append(_tracks(shot, rng, kind, traits.neighbour_radius_m / studio.gsd_m / traits.reduction))
    return [np.concatenate(column) for column in zip(*rows, strict=True)]


def _tracks(shot: Shot, rng: np.random.Generator, kind: int, radius_px: float) -> tuple[Array, ...]:
    alive = (shot.kind == kind) & np.isfinite(shot.paths[:, -2:, 0]).all(1)
    paths, hidden = shot.paths[alive], shot.hidden[alive]
    seen = paths[:, :-1] + rng.normal(0, rng.uniform(0.1, 0.6), paths[:, :-1].shape)
    steps = np.diff(seen, axis=1) * (shot.durations[-1] / shot.durations[:-1])[:, None]
    oldest = HISTORY if rng.random() < 0.6 else rng.integers(HISTORY)  # the flight has only just begun
    age = np.minimum(np.where(rng.random(len(paths)) < 0.8, HISTORY, rng.integers(0, HISTORY, len(paths))), oldest)
    known = np.isfinite(steps[..., 0]) & (np.arange(HISTORY)[::-1] < age[:, None])
    history = np.where(known[..., None], np.dstack([steps, known]), 0)
    neighbours = describe_neighbours(seen[:, -1], history[:, -1], radius_px)

    inside = np.abs(paths - SIDE / 2).max(2) < SIDE / 2 - TARGET_PX / 2
    rows = np.flatnonzero(inside[:, -2:].all(1))
    u, v = paths[rows, -1].astype(int).T
    rows = rng.permutation(rows[shot.valid[v, u]])[:TRACKS_A_SHOT]
    paths, count = paths[rows], len(rows)
    # A track rides a little off its object's middle, and should keep to that spot.
    bias = rng.normal(0, 0.5, (count, 2))
    centre = np.rint(paths[:, -1] + rng.uniform(-1, 1, (count, 2)) * rng.choice([6, 12, 19], (count, 1))) + 0.5
    early, before, now = (
        with_previous(rng, shot.images[index], shot.images[index - 1], first)
        for index, first in ((1, 0.4), (3, 0.15), (4, 0))
    )
    remembered = inside[rows, SHOWN[1]] & (rng.random(count) < 0.8)
    fresh = ~remembered | (rng.random(count) < 0.85)
    # The latest patch carries the track's drift, so that the memory is learned as the anchor.
    drift = rng.normal(0, 1, (count, 2)) * np.where(remembered, rng.uniform(0.2, 1.1, count), 0.1)[:, None]
    patches = (
        crop(early, np.nan_to_num(paths[:, SHOWN[1]]) + bias, TARGET_PX),
        crop(before, paths[:, -2] + bias + drift, TARGET_PX),
        crop(now, centre, SEARCH_PX),
    )
    numbers = (
        np.c_[fresh, remembered, np.full(count, kind == VEHICLE)],
        history[rows],
        neighbours[rows],
        np.where(hidden[rows, None], 99, paths[:, -1] + bias - centre),
        paths[:, -1] - paths[:, -2],
        np.zeros((count, 2)),  # the last position: the patch's middle, so that the truth is an artificial shift from it
    )
    return *patches, *(each.astype(np.float32) for each in numbers)


def losses(networks: Sequence[nn.Module], batch: list[Tensor], loss: str) -> dict[str, Tensor]:
    each = (_losses(network, batch, loss) for network in networks)
    return {f"{name} {number}": part for number, parts in enumerate(each, 1) for name, part in parts.items()}


def _losses(network: nn.Module, batch: list[Tensor], loss: str) -> dict[str, Tensor]:
    distance = (nn.L1Loss if loss == "l1" else nn.HuberLoss)(reduction="none")
    early, target, search, flags, history, neighbours, truth, step, last = batch
    if isinstance(network, PaperNet):
        side, shift = window_px(flags), truth - last
        corners = network.corners(target, search, flags, history, neighbours, last).float()
        half = side / (8 - 2 * flags[:, 2:])  # of a box with the paper's context around it; tracks take only its middle
        inside = (shift.abs() < side / 2).all(1)
        error = distance(corners, torch.stack([shift - half, shift + half], 1)).mean((1, 2))
        return {"box": (error * inside).sum() / (inside.sum() + 1)}
    assert isinstance(network, AerialMPTNet)
    memory, template = network.embed(torch.cat([early, target])).chunk(2)
    response = network.respond(template, network.look(search), memory, flags).float().flatten(2)
    along = torch.arange(-REACH_PX, REACH_PX + 1, CELL_PX, device=truth.device)
    offsets = truth[:, :, None] - torch.stack(torch.meshgrid(along, along, indexing="xy")).flatten(1)  # from each cell
    share = (1 - offsets.abs() / CELL_PX).clamp(min=0).prod(1)  # bilinear; what falls outside goes to "not here"
    # Against a fixed "not here" and a fixed prior a cell, the logits become likelihood ratios at any search size.
    logits = torch.cat([response[:, 0] - math.log(PRIOR_CELLS), truth.new_zeros(len(truth), 1)], 1)
    wanted = torch.cat([share, 1 - share.sum(1, keepdim=True)], 1)
    with torch.autocast(truth.device.type, enabled=False):
        motion = network.move(history, neighbours, flags)
    log_spread = motion[:, 2].clamp(-1.5, 3.5)
    surprise = (motion[:, :2] - step).square().sum(1) * torch.exp(-2 * log_spread)
    return {
        "find": -(wanted * logits.log_softmax(1)).sum(1).mean(),
        "place": (distance(response[:, 1:], offsets).sum(1) * share).sum(1).mean(),
        "motion": 0.5 * (2 * log_spread + 3 * torch.log1p(surprise / 4)).mean(),  # Student's t: people do turn
    }
