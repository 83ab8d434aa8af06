"""PyTorch on the CPU: the reference for the exported graphs."""

from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.torch import load_file

from overflight_engines.errors import InputError
from overflight_engines.interface import Engine, Held, Tensors
from overflight_engines.model import ON_DEVICE, Model, weights_path
from overflight_engines.networks import DEVICE_FORMS, NETWORKS


def load_network(folder: Path, network: str) -> torch.nn.Module:
    """The network with the folder's weights, on the CPU and in evaluation mode."""
    if network.endswith(ON_DEVICE):
        name = network.removesuffix(ON_DEVICE)
        return DEVICE_FORMS[name](load_network(folder, name)).eval()
    path = weights_path(folder, network)
    mend = "write it with `overflight-export train`"
    try:
        module = NETWORKS[network](weights := load_file(path))
        module.load_state_dict(weights)
    except (OSError, SafetensorError) as error:
        raise InputError(f"{path}: missing or damaged; {mend}") from error
    except (KeyError, RuntimeError) as error:
        raise InputError(f"{path}: these weights do not fit this version's {network}; {mend}") from error
    if not all(tensor.isfinite().all() for tensor in module.state_dict().values()):
        raise InputError(f"{path}: holds NaN or infinity, so training diverged; {mend}")
    return module.eval()


def output_names(module: torch.nn.Module) -> list[str]:
    return list(vars(type(module))["outputs"])


def as_tensor(array: NDArray[Any]) -> torch.Tensor:
    # from_numpy would warn of a read-only array, as those from a message are.
    return torch.from_numpy(array if array.flags.writeable else array.copy())


class TorchEngine(Engine):
    def __init__(self, model: Model, network: str, threads: int | None = None) -> None:
        super().__init__("torch", model.profiles[network], on_gpu=False)
        if threads:
            torch.set_num_threads(threads)
        self._module = load_network(model.folder, network)

    def _upload(self, slot: str, frame: NDArray[Any]) -> torch.Tensor:
        return as_tensor(frame)

    def _run_batch(self, inputs: Tensors, held: dict[str, Held]) -> Tensors:
        tensors = {name: as_tensor(array) for name, array in inputs.items()}
        with torch.inference_mode():
            outputs = self._module(**tensors, **{name: frame.handle for name, frame in held.items()})
        return {name: tensor.numpy() for name, tensor in zip(output_names(self._module), outputs, strict=True)}
