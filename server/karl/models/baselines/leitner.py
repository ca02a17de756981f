"""Leitner's boxes. The chance of recall is a card's box over the number of boxes."""

from collections.abc import Sequence

import numpy as np

from karl.arrays import Bools, Floats
from karl.history.history import History, Reviews
from karl.models.baselines.states import Totals
from karl.models.baselines.student import Baseline, FittedCurve
from karl.models.baselines.student import Options as Options

BOXES = 5


def next_box(box: Floats, passed: Bools, boxes: int) -> Floats:
    """A card never studied has box 0, and moves as if from box 1."""
    return (np.maximum(box, 1) + np.where(passed, 1, -1)).clip(1, boxes)


class Leitner(FittedCurve):
    width = 1

    def answered(self, states: Floats, reviews: Reviews) -> Floats:
        return next_box(states, reviews.passed[:, None], BOXES)

    def recall(self, states: Floats, totals: Totals, at: Floats) -> Floats:
        return states[:, 0] / BOXES


class Family(Baseline):
    def fit(self, histories: Sequence[History]) -> Leitner:
        return Leitner()
