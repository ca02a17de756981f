"""The network on disk, as safetensors."""

from pathlib import Path

from karl.device import resolve_device
from karl.models.karl.network import Network
from karl.models.weights_file import WeightsFormat
from karl_shared.errors import KarlError

DEFAULT_WEIGHTS = Path(__file__).with_name("karl.safetensors")
NO_TEXT_WEIGHTS = Path(__file__).with_name("karl-no-text.safetensors")
FORMAT = WeightsFormat("karl", "KAR³L", 1)


def load_weights(path: Path = DEFAULT_WEIGHTS, device: str = "auto", blind_to: str = "") -> Network:
    """`blind_to` is the fingerprint of a learner whom the network must not have been trained on."""
    network = load_members(path)
    return network.member(network.held_out.get(blind_to, 0)).to(resolve_device(device)).eval()


def load_members(path: Path) -> Network:
    with FORMAT.reading(path) as (tensors, facts):
        network = Network(len(tensors["weights.0"]))
        network.load_state_dict(tensors)
        network.held_out = dict(facts["held_out"])
        members = range(len(network.weights[0]))
        whole = all(place in members for place in [0, *network.held_out.values()])
        if not (whole and (network.scale > 0).all()):
            raise KarlError(f"{path} holds damaged weights")
    return network


def save_weights(network: Network, path: Path) -> None:
    FORMAT.write(path, network.state_dict(), held_out=network.held_out)
