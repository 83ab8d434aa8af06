"""The networks, in PyTorch. Only training, export and the torch engine import this package."""

from torch import nn

from overflight_engines.networks.detector import Detector
from overflight_engines.networks.follower import AerialMPTNet

NETWORKS: dict[str, type[nn.Module]] = {"detector": Detector, "follower": AerialMPTNet}
