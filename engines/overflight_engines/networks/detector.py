"""A small U-Net that finds pedestrians as points and vehicles as turned boxes."""

from torch import Tensor, nn

from overflight_engines.networks.layers import conv, planes

RARE_LOGIT = -4.0  # nearly every cell is empty


class Detector(nn.Module):
    """About 3,000 multiply-adds a pixel, times the square of the width.

    pixels      (n, h, w, 4) uint8: BGR, then the registered previous frame in grey (0 where there is none);
                h and w are multiples of 16
    pedestrian  (n, h/2, w/2, 3): logit, and the offset from the cell's middle in cells
    vehicle     (n, h/8, w/8, 7): the same, then log length and log width in cells, and cos, sin of twice the axis angle
    """

    outputs = ("pedestrian", "vehicle")

    def __init__(self, width: int = 1) -> None:
        super().__init__()
        at2, at4, at8, at16 = (width * channels for channels in (16, 32, 48, 64))
        self.down4 = nn.Sequential(conv(4, at2, 4, 2), conv(at2, at4, 4, 2), conv(at4, at4))
        self.down8 = nn.Sequential(conv(at4, at8, 2, 2, 0), conv(at8, at8))
        self.down16 = nn.Sequential(
            conv(at8, at16, 2, 2, 0), conv(at16, at16), conv(at16, at16), conv(at16, at8, 1, 1, 0)
        )
        self.enlarge = nn.Upsample(scale_factor=2.0)
        self.up8 = conv(at8, at8)
        self.narrow = conv(at8, at4, 1, 1, 0)
        self.up4 = conv(at4, at4)
        self.pedestrian = nn.Linear(at4, 2 * 2 * 3)  # each cell answers for 2 x 2
        self.vehicle = nn.Linear(at8, 7)
        self.width = width
        for head, values in (self.pedestrian, 3), (self.vehicle, 7):
            nn.init.constant_(head.bias[::values], RARE_LOGIT)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        at4 = self.down4(planes(pixels))
        at8 = self.down8(at4)
        at8 = self.up8(at8 + self.enlarge(self.down16(at8)))
        at4 = self.up4(at4 + self.enlarge(self.narrow(at8)))
        count, _, height, width = at4.shape
        squares = self.pedestrian(_rows(at4)).reshape(count, height, width, 2, 6)
        pedestrian = squares.transpose(2, 3).reshape(count, 2 * height, 2 * width, 3)
        return pedestrian, self.vehicle(_rows(at8)).reshape(count, height // 2, width // 2, 7)


def width_of(weights: dict[str, Tensor]) -> int:
    return weights["pedestrian.weight"].shape[1] // 32


def _rows(features: Tensor) -> Tensor:
    """A row for each cell, so that a head is one matrix product."""
    return features.permute(0, 2, 3, 1).flatten(0, 2)
