"""The default model, as the commands come by it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import torch

from karl.arrays import Floats, Ints
from karl.history.history import History
from karl.models.family import Setup
from karl.models.karl.memory import Memory
from karl.models.karl.model import KarlModel
from karl.models.karl.network import Inputs, Network
from karl.models.karl.past import Past
from karl.models.karl.replay import Answers
from karl.models.karl.training import try_fine_tuning
from karl.models.karl.weights import DEFAULT_WEIGHTS, load_weights
from karl.retrieval.embeddings import Embeddings
from karl_shared.encoders import DEFAULT_ENCODER


@dataclass(frozen=True)
class Options:
    pass


class Family:
    """Fitting fine-tunes for each learner apart, as the server does. `karl pretrain` pools them."""

    def __init__(self, options: Options, setup: Setup) -> None:
        self.setup = setup
        self._latest: _Learner | None = None

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_latest": None}

    @property
    def weights(self) -> Path:
        return self.setup.weights or DEFAULT_WEIGHTS

    def vectors(self, history: History) -> Floats:
        setup, texts = self.setup, history.cards.texts
        embeddings = _embeddings(setup.encoder or DEFAULT_ENCODER, setup.cache, setup.device)
        return embeddings.vectors(texts, setup.tier)

    def fit(self, histories: Sequence[History]) -> "Fitted":
        fitted = Fitted(self)
        for history in histories:
            fitted = fitted.refit(history, len(history.reviews))
        return fitted

    def learner(self, history: History) -> "_Learner":
        """The latest is kept, since one history is asked about many times in a row."""
        if not self._latest or self._latest.history is not history:
            prior = load_weights(self.weights, self.setup.device, blind_to=history.fingerprint)
            self._latest = _Learner(history, self.vectors(history), prior)
        return self._latest


@dataclass(frozen=True)
class _Learner:
    history: History
    vectors: Floats
    prior: Network  # Pretrained without this learner.

    @cached_property
    def past(self) -> Past:
        every = np.arange(len(self.history.reviews))
        return Past(0, self.inputs(every, every), self.history.reviews.passed)

    @cached_property
    def _memory(self) -> Memory:
        return Memory(self.history.cards, self.history.day_origin, self.vectors)

    def inputs(self, asked: Ints, known: Ints) -> Inputs:
        self._memory.clear()
        reviews = self.history.reviews[: asked.max(initial=-1) + 1]
        return self._memory.take_in(Answers.of(reviews), asked, known)


@dataclass(frozen=True)
class Fitted:
    family: Family
    tuned: Mapping[str, Network] = field(default_factory=dict)  # By fingerprint.

    def refit(self, history: History, count: int) -> "Fitted":
        """Tries fine-tuning on the first `count` reviews. It stays as it is unless that wins."""
        learner = self.family.learner(history)
        trial = try_fine_tuning(learner.past, count, learner.prior, self._network(learner))
        if not trial.accepted:
            return self
        return replace(self, tuned={**self.tuned, history.fingerprint: trial.network})

    def student(self, history: History) -> KarlModel:
        learner = self.family.learner(history)
        return KarlModel(history.cards, history.day_origin, learner.vectors, self._network(learner))

    def past_recall(self, history: History, asked: Ints, known: Ints) -> Floats:
        if not len(asked):
            return np.empty(0)
        learner = self.family.learner(history)
        if np.array_equal(asked, known):
            inputs = learner.past.inputs.take(torch.from_numpy(asked))
        else:
            inputs = learner.inputs(asked, known)
        return learner.past.recall(self._network(learner), inputs, known)

    def _network(self, learner: _Learner) -> Network:
        return self.tuned.get(learner.history.fingerprint, learner.prior)


@lru_cache(maxsize=1)
def _embeddings(encoder: str, cache: Path, device: str) -> Embeddings:
    """Stays open, so that a process loads the encoder once for all of its learners."""
    return Embeddings(encoder, cache, device)
