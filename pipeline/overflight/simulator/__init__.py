"""A seeded flight over a procedural town, with exact truth."""

from overflight.simulator.flight import SimulatedFrame, Truth, fly, write_flight
from overflight.simulator.scene import Scene

__all__ = ["Scene", "SimulatedFrame", "Truth", "fly", "write_flight"]
