"""Examples and the loss for the detector: heat maps in the manner of CenterNet."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor, nn
from torch.nn import functional

from overflight.arrays import Array
from overflight.classes import NAMES, PEDESTRIAN, VEHICLE
from overflight.geometry import direction, squared
from overflight_export.training.framing import MOMENTS
from overflight_export.training.optics import with_previous
from overflight_export.training.shots import Shot, Studio

SIDE, SHOTS = 160, 16
PEDESTRIAN_STRIDE, VEHICLE_STRIDE = 2, 8
PEDESTRIAN_SPREAD_PX = 1.7  # labels sit up to 2 px off the person


def examples(studio: Studio, rng: np.random.Generator) -> list[Array]:
    rows = []
    for _ in range(SHOTS):
        shot = studio.shoot(rng, SIDE, (MOMENTS - 2, MOMENTS - 1))
        targets = _pedestrian_targets(shot).astype(np.float16), _vehicle_targets(shot).astype(np.float16)
        rows.append((with_previous(rng, shot.images[1], shot.images[0]), *targets))
    return [np.stack(column) for column in zip(*rows, strict=True)]


def _objects(shot: Shot, kind: int, margin_px: float) -> Array:
    at = np.nan_to_num(shot.paths[:, -1], nan=-1e6)
    cell = np.clip(at, 0, SIDE - 1).astype(int)
    near = (np.abs(at - SIDE / 2).max(1) < SIDE / 2 + margin_px) & shot.valid[cell[:, 1], cell[:, 0]]
    return np.flatnonzero((shot.kind == kind) & near)


@cache
def _cells(stride: int) -> Array:
    middles = np.arange(SIDE // stride) * stride + (stride - 1) / 2
    return np.stack(np.meshgrid(middles, middles), -1).reshape(-1, 2)


def _maps(shot: Shot, rows: Array, stride: int, heat: Array, nearest: Array, sure: Array, values: Array) -> Array:
    """Channels: heat (1 at an object's own cell), the weight of a false alarm, then the values to regress."""
    count = SIDE // stride
    hidden = shot.hidden[rows][nearest]
    sure = np.where(hidden & (heat > 0.05), 0, np.where(heat > 0.01, 1, sure))
    heat = np.where(hidden, 0, np.minimum(heat, 0.95))
    own = np.floor((shot.paths[rows[~shot.hidden[rows]], -1] + 0.5) / stride).astype(int)
    heat[own[((own >= 0) & (own < count)).all(1)] @ [1, count]] = 1
    return np.c_[heat, sure, values].T.reshape(-1, count, count).astype(np.float32)


def _blank(stride: int, channels: int, sure: float) -> Array:
    maps = np.zeros((channels, SIDE // stride, SIDE // stride), np.float32)
    maps[1] = sure
    return maps


def _pedestrian_targets(shot: Shot) -> Array:
    rows, cells = _objects(shot, PEDESTRIAN, 3), _cells(PEDESTRIAN_STRIDE)
    if not len(rows):
        maps = _blank(PEDESTRIAN_STRIDE, 4, shot.empty[PEDESTRIAN])
    else:
        distance, nearest = KDTree(shot.paths[rows, -1]).query(cells, distance_upper_bound=6)
        nearest = np.minimum(nearest, len(rows) - 1)
        heat = np.exp(-0.5 * (distance / PEDESTRIAN_SPREAD_PX) ** 2)
        offset = (shot.paths[rows[nearest], -1] - cells) / PEDESTRIAN_STRIDE
        maps = _maps(shot, rows, PEDESTRIAN_STRIDE, heat, nearest, np.full(len(cells), shot.empty[PEDESTRIAN]), offset)
    cars = np.zeros(maps.shape[1:], np.uint8)  # no part of a vehicle is a person, whatever else is unlabelled
    for row in _objects(shot, VEHICLE, 20):
        length, width, axis = shot.box[row] / [PEDESTRIAN_STRIDE, PEDESTRIAN_STRIDE, np.pi / 180]
        cv2.ellipse(cars, ((shot.paths[row, -1] / PEDESTRIAN_STRIDE).tolist(), (length, width), axis), (1,), -1)
    maps[1] = np.maximum(maps[1], cars)
    return maps


def _vehicle_targets(shot: Shot) -> Array:
    rows, cells = _objects(shot, VEHICLE, 20), _cells(VEHICLE_STRIDE)
    if not len(rows):
        return _blank(VEHICLE_STRIDE, 8, shot.empty[VEHICLE])
    offsets = shot.paths[rows, -1] - cells[:, None]
    along = direction(shot.box[rows, 2])
    local = np.stack([(offsets * along).sum(-1), (offsets * along[:, ::-1] * [-1, 1]).sum(-1)], -1)
    closeness = np.exp(-0.5 * squared(local / np.maximum(shot.box[rows, :2] / 5.5, 4)))
    nearest = closeness.argmax(1)
    box = shot.box[rows[nearest]]
    values = np.c_[
        offsets[np.arange(len(cells)), nearest] / VEHICLE_STRIDE,
        np.log(box[:, :2] / VEHICLE_STRIDE),
        direction(2 * box[:, 2]),
    ]
    # Only whole vehicles are labelled, so one cut by the edge of the picture may be there unmarked.
    inside = cv2.erode(shot.valid.view(np.uint8), np.ones((25, 25), np.uint8))[4::VEHICLE_STRIDE, 4::VEHICLE_STRIDE]
    sure = shot.empty[VEHICLE] * np.maximum(inside.ravel(), 0.2)
    return _maps(shot, rows, VEHICLE_STRIDE, closeness.max(1), nearest, sure, values)


def losses(networks: Sequence[nn.Module], batch: list[Tensor]) -> dict[str, Tensor]:
    """The first network, which is the widest, also teaches the others."""
    pixels, *targets = batch
    result: dict[str, Tensor] = {}
    taught: list[Tensor] = []
    for number, network in enumerate(networks, 1):
        outputs = [each.permute(0, 3, 1, 2).float() for each in network(pixels)]
        taught = taught or [each.detach() for each in outputs]
        for name, output, target, teachers in zip(NAMES, outputs, targets, taught, strict=True):
            count = (target[:, 0] == 1).sum() + 8
            result[f"{name} heat {number}"] = _heat_loss(output[:, 0], target.float()) / count
            result[f"{name} place {number}"] = _place_loss(output, target[:, 2:].float(), target[:, 0].float())
            if number > 1:
                chance = teachers[:, 0].sigmoid()
                own, least = (
                    functional.binary_cross_entropy_with_logits(each[:, 0], chance, reduction="sum")
                    for each in (output, teachers)
                )
                result[f"{name} taught {number}"] = (own - least) / count + _place_loss(output, teachers[:, 1:], chance)
    return result


def _answering(logit: Tensor, target: Tensor) -> Tensor:
    """One cell for each object: of those near its label, the one where the network is surest.

    A fixed cell would teach the network to doubt whatever it cannot place to a pixel, as the labels are not.
    """
    heat, side = target[:, 0].flatten(1), logit.shape[-1]
    along = torch.arange(side, device=logit.device) + 0.501
    column, row = ((start + target[:, at]).clamp(0, side - 1).long() for start, at in ((along, 2), (along[:, None], 3)))
    label = (row * side + column).flatten(1)  # an object is known by the cell that its label lies in
    claim = torch.where(heat > 0.25, logit.flatten(1) + 2 * heat.clamp(max=0.95).log(), -torch.inf)
    best = torch.full_like(claim, -torch.inf).scatter_reduce(1, label, claim, "amax")
    return ((heat > 0.25) & (claim >= best.gather(1, label)) & (heat.gather(1, label) == 1)).view_as(logit)


def _heat_loss(logit: Tensor, target: Tensor) -> Tensor:
    chance, heat, sure = logit.sigmoid(), target[:, 0], target[:, 1]
    # Where the class may well be present, a confident find is more likely an unlabelled object than a mistake.
    sure = sure * ((sure > 0.6) | (chance.detach() < 0.55))
    missed = -((1 - chance) ** 2) * functional.logsigmoid(logit)
    false = -(chance**2) * (1 - heat) ** 4 * sure * functional.logsigmoid(-logit)
    return torch.where(_answering(logit.detach(), target), missed, false).sum()


def _place_loss(output: Tensor, wanted: Tensor, heat: Tensor) -> Tensor:
    weight, error = heat * (heat > 0.25), (output[:, 1:] - wanted).abs()
    offset, size, axis = (error[:, start : start + 2].sum(1) for start in (0, 2, 4))
    return 0.7 * ((offset + 2 * size + 0.5 * axis) * weight).sum() / (weight.sum() + 8)
