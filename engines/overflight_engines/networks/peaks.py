"""Picks a few peaks out of AerialMPTNet's response maps, so that no whole map leaves the engine."""

import torch
from torch import Tensor
from torch.nn import functional

CELL_PX = 2
PEAKS = 4
LOGIT_LIMIT = 60.0  # its exponential fits FP32; it also stands for "no peak"


def find_peaks(response: Tensor, prior_px: Tensor, spread_px: Tensor) -> tuple[Tensor, Tensor]:
    """The likeliest local maxima under a wide motion prior: their offsets (n, PEAKS, 2), and their looks alone."""
    _, _, rows, columns = response.shape
    logit = response[:, 0].clamp(-LOGIT_LIMIT, LOGIT_LIMIT)
    counts = (torch.arange(side, device=logit.device).float() for side in (columns, rows))
    u_px, v_px = (CELL_PX * (each - each[-1:] / 2) for each in counts)
    du2, dv2 = (((along - prior_px[:, axis, None]) / spread_px) ** 2 / 4 for axis, along in enumerate((u_px, v_px)))
    beaten = logit < functional.max_pool2d(logit[:, None], 3, 1, 1)[:, 0]
    merit = torch.where(beaten, -1000.0, logit - 3 * torch.log((1 + du2)[:, None] + dv2[:, :, None]))
    merit, best = merit.flatten(1).topk(PEAKS)

    # A peak's place is the mean of its 3 x 3 cells' own answers, weighted by their odds.
    odds = logit.exp()
    weighted = torch.stack([odds, odds * (response[:, 1] + u_px), odds * (response[:, 2] + v_px[:, None])], 1)
    means = functional.avg_pool2d(weighted, 3, 1, 1).flatten(2).gather(2, best[:, None].expand(-1, 3, -1))
    real = merit > -500
    offsets_px = (means[:, 1:] / means[:, :1]).transpose(1, 2)
    return offsets_px * real[..., None], torch.where(real, torch.log(9 * means[:, 0]), -LOGIT_LIMIT)
