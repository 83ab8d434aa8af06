"""The Siamese part and head of AerialMPTNet at the paper's size, untrained, to time. Its other parts cost little."""

from collections.abc import Callable

import torch
from torch import nn

BATCH, PATCH_PX = 16, 227


def prepare_batch() -> Callable[[], object]:
    """The branches are GOTURN's. The paper leaves the later widths open, and these are on the small side."""
    branch = nn.Sequential(
        *(nn.Conv2d(3, 96, 11, 4), nn.ReLU(), nn.MaxPool2d(3, 2), nn.LocalResponseNorm(5)),
        *(nn.Conv2d(96, 256, 5, 1, 2, groups=2), nn.ReLU(), nn.MaxPool2d(3, 2), nn.LocalResponseNorm(5)),
        *(nn.Conv2d(256, 384, 3, 1, 1), nn.ReLU(), nn.Conv2d(384, 384, 3, 1, 1, groups=2), nn.ReLU()),
        *(nn.Conv2d(384, 256, 3, 1, 1, groups=2), nn.ReLU(), nn.MaxPool2d(3, 2)),
    )
    head = nn.Sequential(
        *(layer for inputs in (512, 256, 256) for layer in (nn.Conv2d(inputs, 256, 3, 1, 1), nn.ReLU())),
        nn.Flatten(),
        *(layer for inputs in (256 * 6 * 6, 1024, 1024) for layer in (nn.Linear(inputs, 1024), nn.ReLU())),
        nn.Linear(1024, 4),
    )
    target, search = torch.rand(2, BATCH, 3, PATCH_PX, PATCH_PX)
    return torch.inference_mode()(lambda: head(torch.cat([branch(target), branch(search)], 1)))
