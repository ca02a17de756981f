"""Appendix A.8's training: Adam on the cross-entropy of shuffled batches."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from karl.arrays import Bools, Floats
from karl.models.paper.past import Inputs
from karl.models.paper.weights import Weights

_LEARNING_RATE = 5e-5
_BATCH = 64


def train(
    weights: Weights,
    inputs: Inputs,
    passed: Bools,
    fronts: Sequence[str],
    vectors: Floats,
    epochs: int,
) -> None:
    """The slots of `inputs` hold rows of `fronts` and `vectors`, whose last is empty."""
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
