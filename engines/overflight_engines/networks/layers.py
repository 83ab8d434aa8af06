"""Layers that both networks use."""

from torch import Tensor, nn


def conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, padding: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)
    )


def planes(pixels: Tensor) -> Tensor:
    """(n, h, w, 4) uint8 as (n, 4, h, w) float. TensorRT takes uint8 only if the cast comes first.

    Values stay in 0..255: the batch norm after the first convolution scales them for free.
    """
    return pixels.float().permute(0, 3, 1, 2)
