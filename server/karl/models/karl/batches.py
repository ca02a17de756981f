"""Batches of whole cards, through whose reviews the network is trained."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from karl.arrays import Ints
from karl.models.karl.network import Network
from karl.models.karl.past import Examples


class _ByCard:
    """Finds the rows of any cards, in their first order within each card."""

    def __init__(self, cards: Ints, count: int) -> None:
        self._order, self.sizes = np.argsort(cards, kind="stable"), np.bincount(cards, None, count)
        self._starts = self.sizes.cumsum() - self.sizes
        self.ranks = np.argsort(self._order) - self._starts[cards]  # Each row's place in its card.

    def rows(self, cards: Ints) -> tuple[Ints, Ints]:
        """Returns the rows, and where each card starts among them."""
        sizes = self.sizes[cards]
        starts = sizes.cumsum() - sizes
        places = (self._starts[cards] - starts).repeat(sizes) + np.arange(sizes.sum())
        return self._order[places], starts


class Batches:
    def __init__(self, examples: Examples) -> None:
        self._examples, count = examples, examples.step_cards.max() + 1
        self._steps = _ByCard(examples.step_cards, count)
        self._asked = _ByCard(examples.cards, count)
        # How many examples and steps each card has.
        self.sizes, self.step_sizes = self._asked.sizes, self._steps.sizes

    def of(self, cards: Ints) -> Examples:
        """A card may be given more than once."""
        (steps, starts), (asked, _) = self._steps.rows(cards), self._asked.rows(cards)

        def within(previous: Ints, sizes: Ints) -> Ints:
            return np.where(previous < 0, -1, self._steps.ranks[previous] + starts.repeat(sizes))

        batch = self._examples.take(asked)
        taken = batch.steps.take(steps)
        return batch._replace(
            steps=taken._replace(previous=within(taken.previous, self.step_sizes[cards])),
            step_cards=batch.step_cards[steps],
            inputs=batch.inputs._replace(previous=within(batch.inputs.previous, self.sizes[cards])),
        )


def summed_loss(network: Network, batch: Examples) -> Tensor:
    inputs = batch.inputs
    traces = inputs.traces(network.remember(batch.steps))
    logits = network(network.shifts(inputs.evidence), traces, inputs.timing)[:, 0]
    passed, importance = (torch.from_numpy(a).to(logits) for a in (batch.passed, batch.importance))
    return binary_cross_entropy_with_logits(logits, passed, importance, reduction="sum")
