"""FSRS-6 as a student model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from karl.arrays import Floats, Ints
from karl.compiled import compiled
from karl.history.history import History, Reviews
from karl.models.baselines.states import Totals
from karl.models.baselines.student import Baseline, FittedCurve
from karl.models.baselines.student import Options as Options
from karl.models.fsrs import FsrsHistory
from karl.models.fsrs_dynamics import (
    DEFAULT_PARAMETERS,
    next_difficulty,
    next_stability,
    retrievability,
)
from karl_shared.anki_data.records import DAY_SECONDS


@compiled
def _answered(w: Floats, states: Floats, days: Floats, ratings: Ints) -> Floats:
    after = np.empty_like(states)
    for row in range(len(states)):
        stability, difficulty, day = states[row]
        after[row, 0] = next_stability(w, stability, difficulty, days[row] - day, ratings[row])
        after[row, 1] = next_difficulty(w, difficulty, ratings[row])
        after[row, 2] = days[row]
    return after


@dataclass(frozen=True)
class Fsrs(FittedCurve):
    """A state is the stability, the difficulty and the day of the last review."""

    parameters: Floats
    day_origin: float = 0.0
    # The latest history with its predictions, as each horizon asks about the same one.
    _latest: list[tuple[History, Floats]] = field(default_factory=list, init=False, repr=False)
    width = 3

    def for_learner(self, history: History) -> Self:
        return replace(self, day_origin=history.day_origin)

    def answered(self, states: Floats, reviews: Reviews) -> Floats:
        kept = np.where(reviews.after_reset[:, None], 0.0, states)
        return _answered(self.parameters, kept, self._day(reviews.time), reviews.rating)

    def recall(self, states: Floats, totals: Totals, at: Floats) -> Floats:
        stability, _, day = states.T
        return retrievability.py_func(self.parameters, stability, (self._day(at) - day).clip(min=0))

    def _day(self, at: Floats) -> Floats:
        return (at - self.day_origin) // DAY_SECONDS

    def past_recall(self, history: History, asked: Ints, known: Ints) -> Floats:
        """Asks fsrs-rs itself wherever all of the card's earlier reviews are known. A repeat
        within a day gets NaN, because FSRS does not predict it."""
        if not self._latest or self._latest[0][0] is not history:
            self._latest[:] = [(history, FsrsHistory(history).recall(self.parameters))]
        recall = self._latest[0][1][asked]
        partly = (history.reviews.previous()[asked] >= known) & ~np.isnan(recall)
        if partly.any():
            recall[partly] = super().past_recall(history, asked[partly], known[partly])
        return recall


class Family(Baseline):
    def fit(self, histories: Sequence[History]) -> Fsrs:
        """Fits one set of parameters for all the learners."""
        if not histories:
            return Fsrs(DEFAULT_PARAMETERS)
        pooled = _pooled(histories)
        return Fsrs(FsrsHistory(pooled).fit(len(pooled.reviews)))


def _pooled(histories: Sequence[History]) -> History:
    """Joins the learners into one, of whom only the reviews and their days are valid. FSRS
    weights later reviews more, so each learner's are spread over the whole."""
    if len(histories) == 1:
        return histories[0]
    firsts = np.cumsum([0, *(len(history.cards) for history in histories)])
    reviews = Reviews.joined(
        [
            replace(h.reviews, card=h.reviews.card + first, time=h.reviews.time - h.day_origin)
            for h, first in zip(histories, firsts, strict=False)
        ]
    )
    progress = np.concatenate([np.linspace(0, 1, len(h.reviews)) for h in histories])
    return History(histories[0].cards, reviews[np.argsort(progress, kind="stable")], 0.0)
