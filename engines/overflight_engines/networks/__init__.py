"""The networks, in PyTorch. Only training, export and the torch engine import this package."""

from collections.abc import Callable

from torch import Tensor, nn

from overflight_engines.networks.detector import Detector, width_of
from overflight_engines.networks.follower import AerialMPTNet
from overflight_engines.networks.on_device import DeviceDetector, DeviceFollower
from overflight_engines.networks.paper import PaperNet
from overflight_engines.networks.parts import Parts

# Each makes the network that a set of weights fits.
NETWORKS: dict[str, Callable[[dict[str, Tensor]], nn.Module]] = {
    "detector": lambda weights: Detector(width_of(weights)),
    "follower": lambda weights: (
        PaperNet(Parts.of(weights))
        if "head.0.weight" in weights
        else AerialMPTNet(Parts.of(weights), len(weights["siamese.0.0.weight"]) // 16)
    ),
}
DEVICE_FORMS: dict[str, Callable[[nn.Module], nn.Module]] = {"detector": DeviceDetector, "follower": DeviceFollower}
