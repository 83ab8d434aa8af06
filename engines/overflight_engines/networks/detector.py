"""A small U-Net that finds pedestrians as points and vehicles as turned boxes."""

from torch import Tensor, nn
from torch.nn import functional

from overflight_engines.networks.layers import conv, planes


class Detector(nn.Module):
    """About 3,000 multiply-adds a pixel.

    pixels      (n, h, w, 4) uint8: BGR, then the registered previous frame in grey (0 where there is none);
                h and w are multiples of 16
    pedestrian  (n, 3, h/2, w/2): logit, and the offset from the cell's middle in cells
    vehicle     (n, 7, h/8, w/8): the same, then log length and log width in cells, and cos, sin of twice the axis angle
    """

    inputs = ("pixels",)
    outputs = ("pedestrian", "vehicle")

    def __init__(self) -> None:
        super().__init__()
        self.down4 = nn.Sequential(conv(4, 16, 4, 2), conv(16, 32, 4, 2), conv(32, 32))
        self.down8 = nn.Sequential(conv(32, 48, 2, 2, 0), conv(48, 48))
        self.down16 = nn.Sequential(conv(48, 64, 2, 2, 0), conv(64, 64), conv(64, 64), conv(64, 48, 1, 1, 0))
        self.up8 = conv(48, 48)
        self.narrow = conv(48, 32, 1, 1, 0)
        self.up4 = conv(32, 32)
        self.pedestrian = nn.Conv2d(32, 3 * 4, 1)
        self.vehicle = nn.Conv2d(48, 7, 1)
        for head, logits in ((self.pedestrian, 4), (self.vehicle, 1)):
            assert head.bias is not None
            nn.init.constant_(head.bias[:logits], -4.0)  # nearly every cell is empty

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        at4 = self.down4(planes(pixels))
        at8 = self.down8(at4)
        at8 = self.up8(at8 + functional.interpolate(self.down16(at8), scale_factor=2.0))
        at4 = self.up4(at4 + functional.interpolate(self.narrow(at8), scale_factor=2.0))
        return functional.pixel_shuffle(self.pedestrian(at4), 2), self.vehicle(at8)
