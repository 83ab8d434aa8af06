"""Other ways to write two of the detector's layers. They compute the same, and ONNX Runtime's 8-bit kernels like them.

Those kernels keep channels last, so every permute here vanishes from the graph.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional


def suit_to_cpu(network: nn.Module) -> bool:
    """For a network whose batch norms are folded. False if it has no such layer."""
    before = list(network.modules())
    for parent in before:
        for name, layer in parent.named_children():
            if isinstance(layer, nn.Upsample):
                setattr(parent, name, _Doubling())
            elif isinstance(layer, nn.Conv2d) and (layer.in_channels, layer.padding) == (4, (1, 1)):
                setattr(parent, name, _WideStem(layer))
    return before != list(network.modules())


class _Doubling(nn.Module):
    """Copies whole rows, where Resize moves a byte at a time."""

    def forward(self, planes: Tensor) -> Tensor:
        count, channels, height, width = planes.shape
        cells = planes.permute(0, 2, 3, 1)
        wide = torch.cat([cells, cells], 3)
        return torch.cat([wide, wide], 2).reshape(count, 2 * height, 2 * width, channels).permute(0, 3, 1, 2)


class _WideStem(nn.Module):
    """A 4 x 4 convolution of stride 2 over four channels, which is too few to fill a vector register.

    This one takes four pixels side by side as sixteen channels, and gives two outputs side by side.
    """

    def __init__(self, stem: nn.Conv2d) -> None:
        super().__init__()
        assert stem.bias is not None
        # Within three cells of four pixels, the two outputs start at pixels 3 and 5.
        weight = torch.cat([functional.pad(stem.weight, (start, 8 - start)) for start in (3, 5)])
        self.weight = nn.Parameter(torch.unflatten(weight, 3, (3, 4)).permute(0, 4, 1, 2, 3).flatten(1, 2))
        self.bias = nn.Parameter(stem.bias.repeat(2))

    def forward(self, planes: Tensor) -> Tensor:
        count, _, height, width = planes.shape
        cells = planes.permute(0, 2, 3, 1).reshape(count, height, width // 4, 16).permute(0, 3, 1, 2)
        pairs = functional.conv2d(cells, self.weight, self.bias, (2, 1), 1).relu()
        return pairs.permute(0, 2, 3, 1).reshape(count, height // 2, width // 2, -1).permute(0, 3, 1, 2)
