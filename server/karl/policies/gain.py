"""What study gains for each second that it takes: the default policy, and that of an exam."""

import numpy as np

from karl.arrays import Bools, Floats
from karl.models.interface import Forecast
from karl.policies.delta import delta_scores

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
