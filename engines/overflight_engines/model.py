"""A model folder: both networks as ONNX and as weights, the shapes they take, and a stored check of each."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from overflight_engines.errors import InputError

FORMAT = 1
NETWORK_NAMES = ("detector", "follower")
ON_DEVICE = ".device"  # ends the name of a network's graph for a GPU; see networks/on_device.py
GRAPH_NAMES = (*NETWORK_NAMES, *(name + ON_DEVICE for name in NETWORK_NAMES))
SHIPPED = Path(__file__).parent / "weights"


@dataclass(frozen=True)
class InputRange:
    """The shapes that one input may take, batch first. TensorRT tunes its kernels for the usual one."""

    dtype: str
    smallest: tuple[int, ...]
    usual: tuple[int, ...]
    largest: tuple[int, ...]
    step: tuple[int, ...]

    @property
    def is_frame(self) -> bool:
        """A frame has one axis and no batch: every row reads the same one."""
        return len(self.step) == 1


Profile = dict[str, InputRange]


@dataclass(frozen=True)
class Model:
    folder: Path
    name: str
    gsd_m: float  # the working GSD it was trained for
    hashes: dict[str, str]  # SHA-256 of each ONNX file, by its name without the ending
    profiles: dict[str, Profile]


def onnx_path(folder: Path, network: str, int8: bool = False) -> Path:
    return folder / f"{network}{'.int8' * int8}.onnx"


def weights_path(folder: Path, network: str) -> Path:
    return folder / f"{network}.safetensors"


def check_path(folder: Path, network: str) -> Path:
    return folder / f"{network}.check.safetensors"


def manifest_path(folder: Path) -> Path:
    return folder / "model.json"


def load_model(name_or_path: str) -> Model:
    """A shipped model by name, or any model by its folder. Write ./default for a folder called like a shipped one."""
    shipped = sorted(manifest.parent.name for manifest in SHIPPED.glob("*/model.json"))
    folder = (SHIPPED / name_or_path if name_or_path in shipped else Path(name_or_path).expanduser()).resolve()
    if not folder.is_dir():
        raise InputError(
            f"model {name_or_path}: no such folder or shipped model; give a model folder or one of {shipped}"
        )
    try:
        graphs = [onnx_path(folder, name) for name in GRAPH_NAMES] + sorted(folder.glob("*.int8.onnx"))
        hashes = {path.stem: hashlib.sha256(path.read_bytes()).hexdigest() for path in graphs}
        gsd_m, profiles = read_manifest(folder)
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}; run `overflight-export onnx {folder}`") from error
    return Model(folder, folder.name, gsd_m, hashes, profiles)


def read_manifest(folder: Path) -> tuple[float, dict[str, Profile]]:
    """The GSD and each network's profile."""
    path = manifest_path(folder)
    mend = f"delete it and run `overflight-export onnx {folder} --gsd M`"
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["format"] != FORMAT:
            raise InputError(f"{path}: format {manifest['format']}, but this version reads format {FORMAT}; {mend}")
        profiles = {
            network: {
                name: InputRange(entry["dtype"], *(tuple(entry[k]) for k in ("smallest", "usual", "largest", "step")))
                for name, entry in manifest["profiles"][network].items()
            }
            for network in GRAPH_NAMES
        }
        return float(manifest["gsd_m"]), profiles
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: not a model description ({type(error).__name__}: {error}); {mend}") from error
