"""The network on disk, as safetensors, with the constants that it was trained with."""

from pathlib import Path
from typing import NamedTuple

import msgspec
import torch
from torch import Tensor
from torch.nn.functional import silu, softplus

from karl.device import resolve_device
from karl.models.karl.config import Config
from karl.models.karl.network import Network
from karl.models.weights_file import WeightsFormat
from karl_shared.errors import KarlError

DEFAULT_WEIGHTS = Path(__file__).with_name("karl.safetensors")
NO_TEXT_WEIGHTS = Path(__file__).with_name("karl-no-text.safetensors")
FORMAT = WeightsFormat("karl", "KAR³L", 2)
_FIRST_FORMAT_LOGIT = -0.1844  # What `_typical_logits` gives for the shipped weights of format 1.


class Members(NamedTuple):
    """Member 0 has seen every pretraining learner, and each other all but one fold of them."""

    networks: list[Network]
    held_out: dict[str, int]  # By fingerprint, the member that never saw a learner.


def load_weights(path: Path = DEFAULT_WEIGHTS, device: str = "auto", blind_to: str = "") -> Network:
    """`blind_to` is the fingerprint of a learner whom the network must not have been trained on."""
    networks, held_out = load_members(path)
    return networks[held_out.get(blind_to, 0)].to(resolve_device(device))


def load_members(path: Path) -> Members:
    with FORMAT.reading(path) as (tensors, facts):
        held_out = dict(facts["held_out"])
        if facts["format"] == 1:
            return _migrated(tensors, held_out)
        config = msgspec.convert([facts["config"][name] for name in Config._fields], Config)
        if not config.is_sound():
            raise ValueError("a constant is out of range")
        networks = [Network(config).eval() for _ in tensors["hidden.weight"]]
        for place, network in enumerate(networks):
            network.load_state_dict({name: tensor[place] for name, tensor in tensors.items()})
        whole = all(place in range(len(networks)) for place in [0, *held_out.values()])
        if not whole or min(tensors[f"{part}_scale"].min() for part in ("review", "evidence")) <= 0:
            raise KarlError(f"{path} holds damaged weights")
    return Members(networks, held_out)


def save_weights(weights: Network | Members, path: Path) -> None:
    networks, held_out = weights if isinstance(weights, Members) else ([weights], {})
    states = [network.state_dict() for network in networks]
    tensors = {name: torch.stack([state[name] for state in states]) for name in states[0]}
    FORMAT.write(path, tensors, held_out=held_out, config=networks[0].config._asdict())


def _migrated(tensors: dict[str, Tensor], held_out: dict[str, int]) -> Members:
    """Format 1 holds a network of another design. What carries over is how much more or less it
    expects of a typical card than its shipped weights did, and which learners each member saw."""
    shifts = (_typical_logits(tensors) - _FIRST_FORMAT_LOGIT).clamp(-3, 3)
    if not all(place in range(len(shifts)) for place in [0, *held_out.values()]):
        raise ValueError("a member is missing")
    networks, shipped = load_members(DEFAULT_WEIGHTS)
    for network, shift in zip(networks, shifts, strict=False):
        network.constants.data += shift / 3
    return Members(networks, held_out | shipped) if held_out else Members(networks[:1], {})


def _typical_logits(tensors: dict[str, Tensor]) -> Tensor:
    """Runs each member of format 1 on the mean card, five days after a Good of that stability."""
    hidden = silu(tensors["biases.0"])
    hidden = hidden + silu(hidden @ tensors["weights.1"] + tensors["biases.1"])
    head = (hidden @ tensors["weights.2"] + tensors["biases.2"])[:, 0]
    forgotten = softplus(torch.tensor([0.0, 1.6, 6.6]) - 2 * head[:, 1:4])
    return head[:, 0] - (softplus(head[:, 48:51] - 2) * forgotten).sum(1)
