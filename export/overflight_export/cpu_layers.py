"""Other ways to write two of the detector's layers. They compute the same, and ONNX Runtime's 8-bit kernels like them.

Those kernels keep channels last, so every permute here vanishes from the graph.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from overflight_engines.networks.detector import Detector


class CpuDetector(nn.Module):
    """Takes over a detector whose batch norms are folded."""

    outputs = Detector.outputs

    def __init__(self, detector: nn.Module) -> None:
        super().__init__()
        self.detector = detector
        detector.set_submodule("enlarge", _Doubling())
        detector.set_submodule("down4.0.0", _WideStem(detector.get_submodule("down4.0.0").state_dict()))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        count, height = pixels.shape[:2]
        # One pixel on the left and three on the right, as the stem needs. Rows pad far quicker than pixels.
        rows = functional.pad(pixels.flatten(2), (4, 12))
        outputs: tuple[Tensor, Tensor] = self.detector(rows.reshape(count, height, -1, 4))
        return outputs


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

    def __init__(self, stem: dict[str, Tensor]) -> None:
        super().__init__()
        # Within two cells of four pixels, the two outputs start at pixels 0 and 2.
        weight = torch.cat([functional.pad(stem["weight"], (start, 4 - start)) for start in (0, 2)])
        self.weight = nn.Parameter(torch.unflatten(weight, 3, (2, 4)).permute(0, 4, 1, 2, 3).flatten(1, 2))
        self.bias = nn.Parameter(stem["bias"].repeat(2))

    def forward(self, planes: Tensor) -> Tensor:
        count, _, height, width = planes.shape
        cells = planes.permute(0, 2, 3, 1).reshape(count, height, width // 4, 16).permute(0, 3, 1, 2)
        pairs = functional.conv2d(cells, self.weight, self.bias, (2, 1), (1, 0)).relu()
        return pairs.permute(0, 2, 3, 1).reshape(count, height // 2, width // 2 - 2, -1).permute(0, 3, 1, 2)
