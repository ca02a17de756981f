"""The measures by which weights are chosen and models compared: log loss and calibration."""

from typing import NamedTuple

import numpy as np

from karl.arrays import Bools, Floats

BINS = 10
_EPSILON = 1e-6  # No prediction is taken as nearer to 0 or 1 than this.


def log_loss(passed: Bools, p: Floats) -> float:
    return float(-np.log(np.where(passed, p, 1 - p).clip(_EPSILON, 1 - _EPSILON)).mean())


class CalibrationBin(NamedTuple):
    predicted: float
    observed: float
    reviews: int


def calibration(passed: Bools, p: Floats) -> list[CalibrationBin]:
    """Returns the bins of equal width that hold any review."""
    bins = (p * BINS).astype(int).clip(max=BINS - 1)
    members = (bins == place for place in np.unique(bins))
    return [
        CalibrationBin(float(p[m].mean()), float(passed[m].mean()), int(m.sum())) for m in members
    ]


def calibration_error(passed: Bools, p: Floats) -> float:
    """The expected calibration error, with each bin weighted by its count."""
    return sum(abs(b.predicted - b.observed) * b.reviews for b in calibration(passed, p)) / len(p)
