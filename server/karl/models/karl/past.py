"""A stretch of a learner's past as the network saw it, for fitting and for scoring."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from karl.arrays import Bools, Floats, Ints
from karl.history.history import History
from karl.models.karl.adapter import OnlineAdapter, predict
from karl.models.karl.memory import past_inputs
from karl.models.karl.network import Inputs, Network
from karl.retrieval.projection import Vectors


@dataclass(frozen=True)
class Past:
    """The reviews from `first` on. Methods count reviews from the start of the whole history."""

    first: int
    inputs: Inputs
    passed: Bools

    @classmethod
    def of(cls, history: History, vectors: Vectors, first: int = 0) -> "Past":
        asked = np.arange(first, len(history.reviews))
        return cls(
            first, past_inputs(history, vectors, asked, asked), history.reviews.passed[asked]
        )

    def between(self, start: int, stop: int) -> "Past":
        part = slice(start - self.first, stop - self.first)
        return Past(start, self.inputs.take(part), self.passed[part])

    def recall(self, network: Network, inputs: Inputs, known: Ints) -> Floats:
        """What the live model says of each input after its `known` count of reviews."""
        first = OnlineAdapter.first_needed(int(known[0]))
        lessons = self.between(first, int(known[-1]))
        trail = OnlineAdapter(first, int(known[-1])).learn(network, lessons.inputs, lessons.passed)
        return predict(network, inputs, trail, known - first)[:, 0]

    def importance(self) -> Tensor:
        """How much each review counts in fitting. First reviews are few, and repeats within a
        day matter little to a queue."""
        seen = torch.where(self.inputs.same_day[:, 0], 0.3, 1.0)
        return torch.where(self.inputs.rating == 0, 2.0, seen).double()
