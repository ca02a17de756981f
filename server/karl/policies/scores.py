"""KAR³L's Δ-score (Shu et al. 2024, equations 4 and 5)."""

import numpy as np

from karl.arrays import Bools, Floats
from karl.models.interface import Forecast


def delta_scores(recall: Floats, unstudied: Floats, passed: Floats, failed: Floats) -> Floats:
    """How much studying now adds to recall at the horizon, where the last three are taken."""
    return recall * passed + (1 - recall) * failed - unstudied


LASTING_DAYS = 1000  # Recall this far off tells how well a memory holds.
AFTER_EXAM_DAYS = 90  # A plan aims at this day too, so that cramming does not win.


def lasting_gains(later: Forecast, unseen: Bools) -> Floats:
    """What is missing now, times the recall at the horizon once the card is studied.

    The Δ-score would credit a pass even to a card that could not have been failed, since a model
    of logs cannot tell what a pass teaches from what it reveals.
    """
    recall = later.recall[:, None]
    studied = recall * later.passed + (1 - recall) * later.failed
    return np.where(unseen, 1, 1 - later.recall) * studied.mean(axis=1)


def exam_gains(later: Forecast, unseen: Bools) -> Floats:
    """The mean Δ-score over the times of `later`. An unseen card counts as unknown."""
    unstudied = np.where(unseen[:, None], 0, later.unstudied)
    return delta_scores(later.recall[:, None], unstudied, later.passed, later.failed).mean(axis=1)


def closest_scores(recall: Floats, threshold: float) -> Floats:
    """The nearest to the threshold first, from either side."""
    return -np.abs(recall - threshold)


def just_below_scores(recall: Floats, threshold: float) -> Floats:
    """MoFaCTS's deployed rule: the highest recall below the threshold, or else the lowest."""
    return closest_scores(recall, threshold) + (recall < threshold)
