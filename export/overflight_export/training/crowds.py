"""Lifts real crowds off their ground, shadows included, and lays them over other ground or over themselves."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.spatial import KDTree

from overflight.arrays import Array, Homography, Image
from overflight.classes import PEDESTRIAN
from overflight.geometry import squared, transform
from overflight_export.training.clips import Clip
from overflight_export.training.framing import framed, paths_in
from overflight_export.training.people import APART_PX, roughness

UNCHANGED = 64  # a gain of 1
BODY_M, SHADOW_M = 0.5, 1.3  # how far from its label a person, and a short shadow, may reach
MOST_FRAMES, MOST_PX = 30, 768  # of a clip, so that lifting a long flight costs no more than a short one


@dataclass(frozen=True)
class Crowd:
    clip: Clip
    gains: list[Image]  # for each frame: its picture over that of the empty ground
    owners: list[Array]  # for each frame and pixel: the row of the person shown, or -1; float, which OpenCV warps


def _excerpt(clip: Clip) -> Clip:
    """The first frames, cut to the ground around the middlemost person."""
    images, uv_px = clip.images[:MOST_FRAMES], clip.uv_px[:, :MOST_FRAMES]
    whole, places = np.array(images[0].shape[1::-1]), uv_px[clip.kind == PEDESTRIAN, 0]
    places = places[np.isfinite(places[:, 0])]
    middle = places[squared(places - np.median(places, 0)).argmin()] if len(places) else whole / 2
    size = np.minimum(whole, MOST_PX)
    cut, to_first = [], clip.to_first[:MOST_FRAMES].copy()
    for image, each in zip(images, to_first, strict=True):
        u, v = np.clip(transform(np.linalg.inv(each), middle) - size / 2, 0, whole - size).astype(int)
        cut.append(image[v : v + size[1], u : u + size[0]])
        each[:, 2] += each[:, :2] @ [u, v]
    from_first = np.linalg.inv(to_first[0])
    uv_px = transform(from_first, uv_px)
    uv_px[((uv_px < -0.5) | (uv_px > size - 0.5)).any(2)] = np.nan
    return replace(clip, images=cut, to_first=from_first @ to_first, uv_px=uv_px)


def lift_crowd(clip: Clip) -> Crowd:
    """The empty ground is the median over time, of what no person covers."""
    clip = _excerpt(clip)
    size, people = clip.images[0].shape[1::-1], np.flatnonzero(clip.kind == PEDESTRIAN)
    owners, distances = zip(*(_nearest(clip, people, frame) for frame in range(len(clip.images))), strict=True)
    bare = []
    for image, to_first, distance in zip(clip.images, clip.to_first, distances, strict=True):
        masked = np.where(((distance < BODY_M) | ~image.any(2))[..., None], np.float32("nan"), image)
        bare.append(cv2.warpPerspective(masked, to_first, size, borderValue=(np.nan,) * 3))
    with warnings.catch_warnings(action="ignore"):  # of ground that is never seen
        median = np.nanmedian(bare, 0)
    ground = cv2.inpaint(np.nan_to_num(median).astype(np.uint8), np.isnan(median[..., 0]).view(np.uint8), 3, 0)
    gains = []
    for image, to_first, owner, distance in zip(clip.images, clip.to_first, owners, distances, strict=True):
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        empty = cv2.warpPerspective(ground, to_first, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        change = np.log((image + np.float32(4)) / (empty + np.float32(4)))
        change -= np.median(change[owner >= 0], 0) if (owner >= 0).any() else 0  # exposure
        # Away from the body only a clear darkening is kept: the rest is noise, or ground that has shifted.
        shadow = np.clip(-change.mean(2) / 0.08 - 0.7, 0, 1) * np.clip((SHADOW_M - distance) / 0.3, 0, 1)
        share = np.maximum(np.clip((BODY_M - distance) / 0.15 + 0.5, 0, 1), shadow) * image.any(2)
        gains.append(np.clip(UNCHANGED * np.exp(change * share[..., None]) + 0.5, 0, 255).astype(np.uint8))
    return Crowd(clip, gains, list(owners))


def _nearest(clip: Clip, people: Array, frame: int) -> tuple[Array, Array]:
    """For each pixel, the nearest person within SHADOW_M, and the metres to them."""
    rows, shape = people[np.isfinite(clip.uv_px[people, frame, 0])], clip.images[frame].shape[:2]
    tree = KDTree(transform(np.linalg.inv(clip.to_first[frame]), clip.uv_px[rows, frame]))
    distance_px, nearest = tree.query(np.indices(shape)[::-1].transpose(1, 2, 0), 1, 0, 2, SHADOW_M / clip.gsd_m)
    distance_m: Array = np.minimum(distance_px * clip.gsd_m, SHADOW_M)
    return np.r_[rows, -1].astype(np.float32)[nearest], distance_m.astype(np.float32)


def lay_crowds(
    rng: np.random.Generator,
    images: list[Image],
    moments: Sequence[int],
    crowd: Crowd,
    frames: Array,
    turned: Array,
    present: Array,
) -> Array:
    """Paints a few layers, and returns their paths. All are `turned` alike, so that one sun shines on them."""
    clip, side = crowd.clip, len(images[0])
    shown, paths = np.clip(frames, 0, len(clip.images) - 1), present
    people = clip.uv_px[(clip.kind == PEDESTRIAN) & np.isfinite(clip.uv_px[:, shown[-1], 0]), shown[-1]]
    for _ in range(rng.choice([1, 1, 2, 3, 5]) if len(people) else 0):
        to_layer = framed(turned, rng.choice(people), side * rng.uniform(0.25, 0.75, 2))
        layer = paths_in(clip, frames, to_layer)
        layer[clip.kind != PEDESTRIAN] = np.nan
        kept = lay_crowd(rng, images, shown[list(moments)], crowd, to_layer, layer[:, -1], paths[:, -1])
        paths = np.concatenate([paths, layer[kept]])
    return paths[len(present) :]


def lay_crowd(
    rng: np.random.Generator,
    images: list[Image],
    frames: Array,
    crowd: Crowd,
    to_shot: Homography,
    places: Array,
    taken: Array,
) -> Array:
    """Paints the crowd's `frames` into the images. Says who was painted, of the people at `places` in the last one.

    Those are left out who would stand on rough ground, or on someone at `taken`.
    """
    side = len(images[0])
    u, v = np.clip(np.nan_to_num(places), 0, side - 1).astype(int).T
    kept = np.isfinite(places[:, 0]) & (roughness(images[-1])[v, u] < rng.uniform(8, 24))
    kept[kept] = KDTree(taken[np.isfinite(taken[:, 0])]).query(places[kept])[0] > APART_PX
    contrast = np.exp(rng.uniform(-0.3, 0.25))
    table = np.clip(UNCHANGED * (np.arange(256) / UNCHANGED) ** contrast + 0.5, 0, 255).astype(np.uint8)
    shown, channels = np.r_[kept, False].view(np.uint8), rng.permutation(3) if rng.random() < 0.3 else slice(None)
    for image, frame in zip(images, frames, strict=True):
        warp = to_shot @ crowd.clip.to_first[frame]
        gain = cv2.warpPerspective(crowd.gains[frame], warp, (side, side), None, cv2.INTER_CUBIC, 0, (UNCHANGED,) * 3)
        owner = cv2.warpPerspective(crowd.owners[frame], warp, (side, side), None, cv2.INTER_NEAREST, 0, (-1,))
        laid = cv2.multiply(image, cv2.LUT(gain[..., channels], table), scale=1 / UNCHANGED)
        cv2.copyTo(laid, shown.take(owner.astype(int)), image)
    return kept
