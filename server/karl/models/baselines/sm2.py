"""SuperMemo 2. It predicts as Leitner's boxes do, with the run of passes for a box."""

from collections.abc import Sequence

import numpy as np

from karl.arrays import Bools, Floats
from karl.history.history import History, Reviews
from karl.models.baselines.leitner import BOXES
from karl.models.baselines.states import Totals
from karl.models.baselines.student import Baseline, FittedCurve
from karl.models.baselines.student import Options as Options

_FIRST_EASE, _LEAST_EASE = 2.5, 1.3
_LONGEST_DAYS = 500


def next_sm2(ease: Floats, interval: Floats, run: Floats, passed: Bools) -> list[Floats]:
    """Returns the ease, interval in days and run after an answer. An unseen card has zeros."""
    lack = 5 - np.where(passed, 4, 1)  # How far the answer's quality is below SM-2's best.
    ease = np.where(ease > 0, ease, _FIRST_EASE) + (0.1 - lack * (0.08 + lack * 0.02))
    ease, run = ease.clip(min=_LEAST_EASE), np.where(passed, run + 1, 0)
    interval = np.where(run <= 1, 1, np.where(run == 2, 6, interval * ease))
    return [ease, interval.clip(max=_LONGEST_DAYS), run]


class Sm2(FittedCurve):
    width = 3

    def answered(self, states: Floats, reviews: Reviews) -> Floats:
        ease, interval, run = states.T
        return np.stack(next_sm2(ease, interval, run, reviews.passed), axis=1)

    def recall(self, states: Floats, totals: Totals, at: Floats) -> Floats:
        _, _, run = states.T
        return (run + 1).clip(max=BOXES) / BOXES


class Family(Baseline):
    def fit(self, histories: Sequence[History]) -> Sm2:
        return Sm2()
