"""Half-life regression (Settles and Meeder 2016), on the counts of passes and failures."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from karl.arrays import Floats
from karl.history.history import History, Reviews
from karl.models.baselines.family import Baseline
from karl.models.baselines.family import Options as Options
from karl.models.baselines.states import Tally, Trail
from karl.models.baselines.student import FittedCurve
from karl_shared.anki_data.records import DAY_SECONDS

_START = np.array([2.0, -1.0, -1.0])  # A first pass lasts 1.8 days, and a first failure 0.8.
_PULL = 0.1  # Towards the start, so that a few reviews cannot send the weights far.
_LOG_HALF_LIFE_DAYS = np.log2([15 / (24 * 60), 274])  # Its authors' limits.
_SURE = 1e-4


@dataclass(frozen=True)
class HalfLife(FittedCurve):
    weights: Floats  # Of √(1 + passes), √(1 + failures) and 1.
    width = 3

    def curve(self, history: History) -> "HalfLife":
        return self

    def answered(self, states: Floats, reviews: Reviews) -> Floats:
        passes, failures, _ = states.T
        return np.stack([passes + reviews.passed, failures + ~reviews.passed, reviews.time], axis=1)

    def recall(self, states: Floats, tally: Tally, at: Floats) -> Floats:
        log_half_life = np.sqrt(1 + states[:, :2]) @ self.weights[:2] + self.weights[2]
        days = (tally.shown_at(at) - states[:, 2]) / DAY_SECONDS
        half_life = np.exp2(log_half_life.clip(*_LOG_HALF_LIFE_DAYS))
        return np.exp2(-days / half_life).clip(_SURE, 1 - _SURE)


class Family(Baseline):
    def fit(self, histories: Sequence[History]) -> HalfLife:
        """By squared error in recall. The published loss also has a term for the observed
        half-life, which one pass or failure does not reveal."""
        repeats = [_repeats(history) for history in histories]
        if not repeats:
            return HalfLife(_START)
        states, times, passed, *tally = map(np.concatenate, zip(*repeats, strict=True))

        def errors(weights: Floats) -> Floats:
            recall = HalfLife(weights).recall(states, Tally(*tally), times)
            return np.append(recall - passed, _PULL * (weights - _START))

        return HalfLife(least_squares(errors, _START).x)


def _repeats(history: History) -> tuple[Floats, ...]:
    reviews = history.reviews
    places = np.flatnonzero(reviews.previous() >= 0)
    trail = Trail(HalfLife(_START), len(history.cards), reviews)
    states, passed = trail.states(reviews.card[places], places), reviews.passed[places]
    return states, reviews.time[places], passed.astype(float), *trail.tallies.take(places)
