"""Section 5.4's split: the first three quarters in time are for training."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from karl.arrays import Ints
from karl.history.history import History
from karl_shared.errors import KarlError


@dataclass(frozen=True)
class Split:
    histories: Sequence[History]
    cuts: Sequence[int]  # How many of each learner's reviews are for training.
    pooled: bool

    @classmethod
    def of(cls, histories: Sequence[History], *, pooled: bool) -> "Split":
        """At one moment for all if `pooled`, as in the paper, or else at one for each learner."""
        cuts = [len(history.reviews) * 3 // 4 for history in histories]
        if pooled:
            times = np.sort(np.concatenate([history.reviews.time for history in histories]))
            moment = times[len(times) * 3 // 4]
            cuts = [int(np.searchsorted(history.reviews.time, moment)) for history in histories]
        if not any(cuts):
            raise KarlError("there are too few reviews to split into training and evaluation")
        return cls(histories, cuts, pooled)

    @property
    def training(self) -> list[History]:
        pairs = zip(self.histories, self.cuts, strict=True)
        return [replace(history, reviews=history.reviews[:cut]) for history, cut in pairs if cut]

    @property
    def evaluated(self) -> list[tuple[History, Ints]]:
        """Learners, each with the places of their reviews that are held out."""
        pairs = zip(self.histories, self.cuts, strict=True)
        return [(h, np.arange(cut, len(h.reviews))) for h, cut in pairs if cut < len(h.reviews)]

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(repr(list(self.cuts)).encode())
        for history in self.histories:
            cards = history.cards
            digest.update(repr((history.day_origin, cards.texts)).encode())
            of_cards = cards.ids, cards.note, cards.deck, cards.template
            for column in (*of_cards, *vars(history.reviews).values()):
                digest.update(column.tobytes())
        return digest.hexdigest()
