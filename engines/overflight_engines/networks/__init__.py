"""The networks, in PyTorch. Only training, export and the torch engine import this package."""

from collections.abc import Callable

from torch import nn

from overflight_engines.networks.detector import Detector
from overflight_engines.networks.follower import AerialMPTNet
from overflight_engines.networks.on_device import DeviceDetector, DeviceFollower

NETWORKS: dict[str, type[nn.Module]] = {"detector": Detector, "follower": AerialMPTNet}
DEVICE_FORMS: dict[str, Callable[[nn.Module], nn.Module]] = {"detector": DeviceDetector, "follower": DeviceFollower}
