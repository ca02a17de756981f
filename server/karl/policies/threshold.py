"""Two ways to aim at a level of recall."""

import numpy as np

from karl.arrays import Floats


def closest_scores(recall: Floats, threshold: float) -> Floats:
    """The nearest to the threshold first, from either side."""
    return -np.abs(recall - threshold)


def just_below_scores(recall: Floats, threshold: float) -> Floats:
    """MoFaCTS's deployed rule: the highest recall below the threshold, or else the lowest."""
    return closest_scores(recall, threshold) + (recall < threshold)
