"""The networks as a GPU runs them: they cut their own input out of a frame that is already in its memory.

frame   (h * w,) int32: a picture's (h, w, 4) bytes, a pixel a number. TensorRT can only cast bytes, not index them
size    (n, 2) int32: its h and w, the same in every row
down    (n, a) int32 and
across  (n, b) int32: the rows and the columns that make up each tile or search patch; black outside the frame
"""

from itertools import product

import torch
from torch import Tensor, nn
from torch.nn import functional

from overflight_engines.networks.follower import TARGET_PX
from overflight_engines.networks.peaks import LOGIT_LIMIT


class DeviceDetector(nn.Module):
    """Gives the detector's maps with only the peaks left, and the pedestrians' at (n, a/4, b/4, 3)."""

    outputs = ("pedestrian", "vehicle")

    def __init__(self, detector: nn.Module) -> None:
        super().__init__()
        self.detector = detector

    def forward(self, frame: Tensor, size: Tensor, down: Tensor, across: Tensor) -> tuple[Tensor, Tensor]:
        pedestrian, vehicle = self.detector(_pixels(frame, size, down[:, :, None], across[:, None]))
        return _halve(_only_peaks(pedestrian)), _only_peaks(vehicle)


class DeviceFollower(nn.Module):
    """`earlier` and `earlier_size` are the previous frame's. `warp` (n, 2, 3) takes the target patch's u, v, 1,
    counted from its middle, to that frame's u and v."""

    outputs = ("peaks", "looks", "motion", "template")

    def __init__(self, follower: nn.Module) -> None:
        super().__init__()
        self.follower = follower

    def forward(
        self,
        earlier: Tensor,
        earlier_size: Tensor,
        warp: Tensor,
        frame: Tensor,
        size: Tensor,
        down: Tensor,
        across: Tensor,
        memory: Tensor,
        flags: Tensor,
        history: Tensor,
        neighbours: Tensor,
        prior: Tensor,
    ) -> tuple[Tensor, ...]:
        target, search = _sample(earlier, earlier_size, warp), _pixels(frame, size, down[:, :, None], across[:, None])
        outputs: tuple[Tensor, ...] = self.follower(target, search, memory, flags, history, neighbours, prior)
        return outputs


def _pixels(frame: Tensor, size: Tensor, v: Tensor, u: Tensor) -> Tensor:
    """The four channels at whole coordinates, as floats."""
    height, width = size[:, :1, None], size[:, 1:, None]
    inside = ((v >= 0) & (v < height)) & ((u >= 0) & (u < width))
    index = (v * width + u) * inside.int()
    packed = frame.index_select(0, index.flatten()).reshape(index.shape) * inside.int()
    # FP32 holds each half exactly, though not the whole.
    low = packed % 65536
    high = (packed - low).float() / 65536
    halves = torch.stack([low.float(), torch.where(high < 0, high + 65536, high)], 3)
    upper = torch.floor(halves / 256)
    return torch.stack([halves - 256 * upper, upper], 4).flatten(3)


def _sample(frame: Tensor, size: Tensor, warp: Tensor) -> Tensor:
    """Bilinear, and rounded as OpenCV's bytes are."""
    along = torch.arange(TARGET_PX, device=warp.device) - (TARGET_PX - 1) / 2
    u, v = (row[:, :1, None] * along + row[:, 1:2, None] * along[:, None] + row[:, 2:, None] for row in warp.unbind(1))
    left, top = u.floor(), v.floor()
    upper, lower = (
        _blend(*(_pixels(frame, size, top.int() + dv, left.int() + du) for du in (0, 1)), share=u - left)
        for dv in (0, 1)
    )
    return torch.floor(_blend(upper, lower, share=v - top) + 0.5)


def _blend(*ends: Tensor, share: Tensor) -> Tensor:
    return ends[0] + share[..., None] * (ends[1] - ends[0])


def _only_peaks(cells: Tensor) -> Tensor:
    logit = cells[..., :1]
    highest = functional.max_pool2d(logit.permute(0, 3, 1, 2), 3, 1, 1).permute(0, 2, 3, 1)
    return torch.cat([torch.where(logit < highest, -LOGIT_LIMIT, logit), cells[..., 1:]], 3)


def _halve(cells: Tensor) -> Tensor:
    """Of 2 x 2 cells at most one is a peak, so keeping the best loses none, however dense the crowd."""
    quarters = []
    for dv, du in product((0, 1), repeat=2):
        logit, u, v = cells[:, dv::2, du::2].unbind(3)
        quarters.append(torch.stack([logit, (u + du - 0.5) / 2, (v + dv - 0.5) / 2], 3))
    best = quarters[0]
    for other in quarters[1:]:
        best = torch.where(other[..., :1] > best[..., :1], other, best)
    return best
