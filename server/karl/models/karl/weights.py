"""The network on disk, as safetensors."""

import json
import zlib
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from karl.device import resolve_device
from karl.models.karl.network import Network
from karl_shared.atomic import replace_file
from karl_shared.errors import KarlError

DEFAULT_WEIGHTS = Path(__file__).with_name("karl.safetensors")
NO_TEXT_WEIGHTS = Path(__file__).with_name("karl-no-text.safetensors")
FORMAT = 1


def load_weights(path: Path = DEFAULT_WEIGHTS, device: str = "auto", blind_to: str = "") -> Network:
    """`blind_to` is the fingerprint of a learner whom the network must not have been trained on."""
    try:
        with safe_open(path, "pt") as file:
            about = json.loads(file.metadata()["karl"])
            if about["format"] != FORMAT:
                raise KarlError(f"{path} holds weights for another version of KAR³L")
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if about.get("crc32") not in (None, _checksum(tensors)):
            raise KarlError(f"{path} holds damaged weights")
        network = Network(len(tensors["weights.0"]))
        network.load_state_dict(tensors)
        network.held_out = dict(about["held_out"])
    except FileNotFoundError as error:
        raise KarlError(f"{path} does not exist") from error
    except (OSError, SafetensorError, LookupError, TypeError, ValueError, RuntimeError) as error:
        raise KarlError(f"{path} holds no KAR³L weights, or damaged ones") from error
    members = range(len(network.weights[0]))
    whole = all(place in members for place in [0, *network.held_out.values()])
    finite = all(tensor.isfinite().all() for tensor in network.state_dict().values())
    if not (whole and finite and (network.scale > 0).all()):
        raise KarlError(f"{path} holds damaged weights")
    return network.member(network.held_out.get(blind_to, 0)).to(resolve_device(device)).eval()


def _checksum(tensors: dict[str, Tensor]) -> int:
    return zlib.crc32(b"".join(tensors[name].numpy().tobytes() for name in sorted(tensors)))


def save_weights(network: Network, path: Path) -> None:
    """Atomic, and readable by the owner alone."""
    tensors = {name: tensor.cpu() for name, tensor in network.state_dict().items()}
    facts = {"format": FORMAT, "held_out": network.held_out, "crc32": _checksum(tensors)}
    about = json.dumps(facts, sort_keys=True)
    replace_file(path, save(tensors, {"karl": about}), durable=True)
