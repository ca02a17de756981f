"""All that training changes, and its file."""

import json
import zlib
from dataclasses import asdict
from pathlib import Path

import msgspec
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from karl.models.paper.design import Design
from karl.models.paper.fronts import TrainedEncoder
from karl.models.paper.network import Classifier
from karl_shared.atomic import replace_file
from karl_shared.errors import KarlError

SHIPPED_WEIGHTS = Path(__file__).with_name("karl-paper.safetensors")
FORMAT = 1
_KEY = "karl-paper"


class Weights(nn.Module):
    def __init__(self, design: Design, width: int) -> None:
        super().__init__()
        self.design = design
        self.learners: frozenset[str] = frozenset()  # Fingerprints of those trained on.
        self.classifier = Classifier(design, width)
        self.encoder = TrainedEncoder(design.encoder) if design.end_to_end else None
        self.eval()


def save_weights(weights: Weights, path: Path) -> None:
    """Means and scales outgrow half precision, so they alone keep all of theirs."""
    halved = {name: parameter.detach().half() for name, parameter in weights.named_parameters()}
    tensors = {name: tensor.cpu() for name, tensor in (weights.state_dict() | halved).items()}
    facts = {
        "format": FORMAT,
        "design": asdict(weights.design),
        "learners": sorted(weights.learners),
        "crc32": _checksum(tensors),
    }
    replace_file(path, save(tensors, {_KEY: json.dumps(facts)}), durable=True)


def load_weights(path: Path, design: Design) -> Weights:
    try:
        with safe_open(path, "pt") as file:
            facts = json.loads(file.metadata()[_KEY])
            if facts["format"] != FORMAT:
                raise KarlError(f"{path} holds weights for another version of karl-paper")
            _check_design(path, msgspec.convert(facts["design"], Design), design)
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        finite = all(tensor.isfinite().all() for tensor in tensors.values())
        scaled = all((tensors[f"classifier.{of}_scale"] > 0).all() for of in ("learner", "card"))
        if not (finite and scaled and facts["crc32"] == _checksum(tensors)):
            raise KarlError(f"{path} holds damaged weights")
        weights = Weights(design, tensors["classifier.text"].shape[1])
        weights.load_state_dict(tensors)
        weights.learners = frozenset(facts["learners"])
    except FileNotFoundError as error:
        raise KarlError(f"{path} does not exist") from error
    except (OSError, SafetensorError, LookupError, TypeError, ValueError, RuntimeError) as error:
        raise KarlError(f"{path} holds no karl-paper weights, or damaged ones") from error
    return weights


def _check_design(path: Path, stored: Design, wanted: Design) -> None:
    ours = asdict(wanted)
    if differences := [f"{k}={v}" for k, v in asdict(stored).items() if v != ours[k]]:
        raise KarlError(f"{path} holds weights for karl-paper with {','.join(differences)}")


def _checksum(tensors: dict[str, Tensor]) -> int:
    checksum = 0
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].numpy().tobytes(), checksum)
    return checksum
