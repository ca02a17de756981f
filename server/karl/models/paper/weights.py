"""All that training changes, and its file."""

from dataclasses import asdict
from pathlib import Path

import msgspec
from torch import nn

from karl.models.paper.design import Design
from karl.models.paper.fronts import TrainedEncoder
from karl.models.paper.network import Classifier
from karl.models.weights_file import WeightsFormat
from karl_shared.errors import KarlError

SHIPPED_WEIGHTS = Path(__file__).with_name("karl-paper.safetensors")
FORMAT = WeightsFormat("karl-paper", "karl-paper", 1)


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
    design, learners = asdict(weights.design), sorted(weights.learners)
    FORMAT.write(path, weights.state_dict() | halved, design=design, learners=learners)


def load_weights(path: Path, design: Design) -> Weights:
    with FORMAT.reading(path) as (tensors, facts):
        _check_design(path, msgspec.convert(facts["design"], Design), design)
        if not all((tensors[f"classifier.{of}_scale"] > 0).all() for of in ("learner", "card")):
            raise KarlError(f"{path} holds damaged weights")
        weights = Weights(design, tensors["classifier.text"].shape[1])
        weights.load_state_dict(tensors)
        weights.learners = frozenset(facts["learners"])
    return weights


def _check_design(path: Path, stored: Design, wanted: Design) -> None:
    ours = asdict(wanted)
    if differences := [f"{k}={v}" for k, v in asdict(stored).items() if v != ours[k]]:
        raise KarlError(f"{path} holds weights for karl-paper with {','.join(differences)}")
