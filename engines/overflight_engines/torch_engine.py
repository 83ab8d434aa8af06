"""PyTorch, on CUDA if there is a device and otherwise on the CPU: the reference for the exported graphs."""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from overflight_engines.errors import InputError
from overflight_engines.interface import Engine, Tensors
from overflight_engines.model import Model, weights_path
from overflight_engines.networks import NETWORKS


def load_network(folder: Path, network: str) -> torch.nn.Module:
    """The network with the folder's weights, on the CPU and in evaluation mode."""
    path = weights_path(folder, network)
    module = NETWORKS[network]()
    mend = "write it with `overflight-export train`"
    try:
        module.load_state_dict(load_file(path))
    except (OSError, SafetensorError) as error:
        raise InputError(f"{path}: missing or damaged; {mend}") from error
    except RuntimeError as error:
        raise InputError(f"{path}: these weights do not fit this version's {network}; {mend}") from error
    if not all(tensor.isfinite().all() for tensor in module.state_dict().values()):
        raise InputError(f"{path}: holds NaN or infinity, so training diverged; {mend}")
    return module.eval()


def output_names(module: torch.nn.Module) -> list[str]:
    return list(vars(type(module))["outputs"])


class TorchEngine(Engine):
    def __init__(self, model: Model, network: str, threads: int | None = None) -> None:
        super().__init__("torch", model.profiles[network], on_gpu=torch.cuda.is_available())
        if threads:
            torch.set_num_threads(threads)
        if self.on_gpu:
            torch.backends.cudnn.allow_tf32 = False  # as coarse as FP16, and on by default
        self._device = torch.device("cuda" if self.on_gpu else "cpu")
        self._module = load_network(model.folder, network).to(self._device)

    def _run_batch(self, inputs: Tensors) -> Tensors:
        with torch.inference_mode():
            # torch.tensor copies, which from_numpy would not: frames in shared memory may be read-only.
            outputs = self._module(**{name: torch.tensor(array, device=self._device) for name, array in inputs.items()})
        return {name: tensor.cpu().numpy() for name, tensor in zip(output_names(self._module), outputs, strict=True)}
