"""The weights of the classifier and of any trained encoder: their training and their file."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import msgspec
import torch
from torch import Tensor, nn
from torch.nn import functional

from karl.arrays import Bools, Floats
from karl.models.paper.design import Design
from karl.models.paper.features import Inputs
from karl.models.paper.network import Classifier, TrainedEncoder
from karl.models.weights_file import WeightsFormat
from karl_shared.errors import KarlError

SHIPPED_WEIGHTS = Path(__file__).with_name("karl-paper.safetensors")
FORMAT = WeightsFormat("karl-paper", "karl-paper", 1)
_LEARNING_RATE = 5e-5
_BATCH = 64


class Weights(nn.Module):
    def __init__(self, design: Design, width: int) -> None:
        super().__init__()
        self.design = design
        self.learners: frozenset[str] = frozenset()  # Fingerprints of those trained on.
        self.classifier = Classifier(design, width)
        self.encoder = TrainedEncoder(design.encoder) if design.end_to_end else None
        self.eval()

    def save(self, path: Path) -> None:
        """Saves in half precision, except for the means and scales, which can outgrow it."""
        halved = {name: parameter.detach().half() for name, parameter in self.named_parameters()}
        design, learners = asdict(self.design), sorted(self.learners)
        FORMAT.write(path, self.state_dict() | halved, design=design, learners=learners)


def load_weights(path: Path, design: Design) -> Weights:
    with FORMAT.reading(path) as (tensors, facts):
        stored = asdict(msgspec.convert(facts["design"], Design))
        if differences := [f"{k}={v}" for k, v in stored.items() if v != getattr(design, k)]:
            raise KarlError(f"{path} holds weights for karl-paper with {','.join(differences)}")
        if not all((tensors[f"classifier.{of}_scale"] > 0).all() for of in ("learner", "card")):
            raise KarlError(f"{path} holds damaged weights")
        weights = Weights(design, tensors["classifier.text"].shape[1])
        weights.load_state_dict(tensors)
        weights.learners = frozenset(facts["learners"])
    return weights


def train(
    weights: Weights,
    inputs: Inputs,
    passed: Bools,
    fronts: Sequence[str],
    vectors: Floats,
    epochs: int,
) -> None:
    """Runs Adam on the cross-entropy of shuffled batches, as in appendix A.8.

    The slots of `inputs` hold rows of `fronts` and `vectors`, whose last is empty.
    """
    classifier, encoder = weights.classifier, weights.encoder
    slots, learner, cards, labels, frozen = (
        torch.from_numpy(array).to(classifier.device) for array in (*inputs, passed, vectors)
    )
    frozen = frozen[:, : classifier.width].to(classifier.training_type)

    def vectors_of(rows: Tensor) -> Tensor:
        if encoder is None:
            return functional.embedding(rows % len(frozen), frozen)
        distinct, which = rows.unique(return_inverse=True)
        return encoder([fronts[row] for row in distinct.tolist()])[which]

    trained = [parameter for parameter in weights.parameters() if parameter.numel()]
    optimiser = torch.optim.Adam(trained, _LEARNING_RATE, fused=True)
    weights.train()
    for _ in range(epochs):
        for batch in torch.randperm(len(labels)).to(classifier.device).split(_BATCH):
            logits = classifier(learner[batch], cards[batch], vectors_of(slots[batch]))
            functional.binary_cross_entropy_with_logits(logits, labels[batch].float()).backward()
            optimiser.step()
            optimiser.zero_grad()
    weights.eval()
