"""The network on disk."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load, save

from karl.device import resolve_device
from karl.models.karl.network import Network
from karl_shared.errors import KarlError

DEFAULT_WEIGHTS = Path(__file__).with_name("karl.safetensors")


def load_weights(path: Path = DEFAULT_WEIGHTS, device: str = "auto") -> Network:
    try:
        tensors = load(path.read_bytes())
        network = Network(len(tensors["weights.0"]))
        network.load_state_dict(tensors)
    except (OSError, SafetensorError, KeyError, RuntimeError) as error:
        raise KarlError(f"{path} holds no KAR³L weights") from error
    return network.to(resolve_device(device)).eval()


def save_weights(network: Network, path: Path) -> None:
    draft = path.with_suffix(".draft")
    draft.touch(mode=0o600)
    draft.write_bytes(save(network.state_dict()))
    draft.replace(path)
