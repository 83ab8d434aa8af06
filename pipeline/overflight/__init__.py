"""Tracks every pedestrian and vehicle under an airborne camera."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from overflight_engines.errors import InputError

if TYPE_CHECKING:
    from overflight.subscriber import Subscriber
    from overflight.tracker import Tracker

__all__ = ["InputError", "Subscriber", "Tracker"]


def __getattr__(name: str) -> Any:
    """Loads each class on first use, so that a subscriber and `--help` never wait for OpenCV."""
    if name not in __all__:
        raise AttributeError(f"module 'overflight' has no attribute {name!r}")
    return getattr(import_module(f"overflight.{name.lower()}"), name)
