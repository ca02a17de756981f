"""Whether predictions come true as often as they say."""

from typing import NamedTuple

import numpy as np

from karl.arrays import Bools, Floats

BINS = 10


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
