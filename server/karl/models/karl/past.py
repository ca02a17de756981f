"""A stretch of a learner's past as the network saw it, for fitting and for scoring."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from karl.arrays import Bools, Floats, Ints
from karl.history.history import History, Reviews
from karl.models.karl.adapter import OnlineAdapter, predict
from karl.models.karl.memory import Memory
from karl.models.karl.network import Inputs, Network
from karl.retrieval.neighbours import StudiedIndex
from karl.retrieval.projection import Vectors


@dataclass(frozen=True)
class Past:
    """The reviews from `first` on. Methods count reviews from the start of the whole history."""

    first: int
    inputs: Inputs
    passed: Bools

    @classmethod
    def of(cls, history: History, vectors: Vectors, first: int = 0) -> "Past":
        memory = Memory(history.cards, history.day_origin, StudiedIndex(vectors))
        return cls.replaying(memory, history.reviews, first)

    @classmethod
    def replaying(cls, memory: Memory, reviews: Reviews, first: int) -> "Past":
        asked = np.arange(first, len(reviews))
        return cls(first, memory.replayed(reviews, asked, asked), reviews.passed[asked])

    def between(self, start: int, stop: int) -> "Past":
        part = slice(start - self.first, stop - self.first)
        return Past(start, self.inputs.take(part), self.passed[part])

    def recall(self, network: Network, inputs: Inputs, known: Ints) -> Floats:
        """Predicts each input as the live model would after its `known` count of reviews."""
        first, last = OnlineAdapter.first_needed(int(known[0])), int(known[-1])
        earlier, adapter = self.between(first, last), OnlineAdapter(first, last)
        trajectory = adapter.learn(network, earlier.inputs, earlier.passed)
        return predict(network, inputs, trajectory, known - first)[:, 0]

    def importance(self) -> Tensor:
        """Returns how much each review counts in fitting. First reviews are few, and repeats
        within a day matter little to a queue."""
        seen = torch.where(self.inputs.same_day[:, 0], 0.3, 1.0)
        return torch.where(self.inputs.rating == 0, 2.0, seen).double()
