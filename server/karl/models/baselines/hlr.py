"""Half-life regression (Settles and Meeder 2016), on the counts of passes and failures."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from karl.arrays import Floats
from karl.history.history import History, Reviews
from karl.models.baselines.states import PastStates, Totals
from karl.models.baselines.student import Baseline, FittedCurve
from karl.models.baselines.student import Options as Options
from karl_shared.anki_data.records import DAY_SECONDS

_START = np.array([2.0, -1.0, -1.0])  # A first pass lasts 1.8 days, and a first failure 0.8.
_RIDGE = 0.1  # A ridge penalty, so that a few reviews cannot send the weights far from the start.
_LOG_HALF_LIFE_DAYS = np.log2([15 / (24 * 60), 274])  # These are its authors' limits.
_EPSILON = 1e-4  # No prediction is nearer to 0 or 1 than this.


@dataclass(frozen=True)
class HalfLife(FittedCurve):
    weights: Floats  # They multiply √(1 + passes), √(1 + failures) and 1.
    width = 3

    def answered(self, states: Floats, reviews: Reviews) -> Floats:
        passes, failures, _ = states.T
        return np.stack([passes + reviews.passed, failures + ~reviews.passed, reviews.time], axis=1)

    def recall(self, states: Floats, totals: Totals, at: Floats) -> Floats:
        log_half_life = np.sqrt(1 + states[:, :2]) @ self.weights[:2] + self.weights[2]
        days = (totals.shown_at(at) - states[:, 2]) / DAY_SECONDS
        half_life = np.exp2(log_half_life.clip(*_LOG_HALF_LIFE_DAYS))
        return np.exp2(-days / half_life).clip(_EPSILON, 1 - _EPSILON)


class Family(Baseline):
    def fit(self, histories: Sequence[History]) -> HalfLife:
        """Minimises the squared error in recall. The published loss also has a term for the
        observed half-life, which one pass or failure does not reveal."""
        repeats = [_repeats(history) for history in histories]
        if not repeats:
            return HalfLife(_START)
        states, times, passed, *totals = map(np.concatenate, zip(*repeats, strict=True))

        def errors(weights: Floats) -> Floats:
            recall = HalfLife(weights).recall(states, Totals(*totals), times)
            return np.append(recall - passed, _RIDGE * (weights - _START))

        return HalfLife(least_squares(errors, _START).x)


def _repeats(history: History) -> tuple[Floats, ...]:
    reviews = history.reviews
    places = np.flatnonzero(reviews.previous() >= 0)
    past = PastStates(HalfLife(_START), len(history.cards), reviews)
    states, passed = past.states(reviews.card[places], places), reviews.passed[places]
    return states, reviews.time[places], passed.astype(float), *past.totals.take(places)
