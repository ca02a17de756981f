"""The default policy: lasting recall gained for each second of study."""

import numpy as np

from karl.arrays import Bools, Floats
from karl.models.interface import Forecast
from karl.policies.delta import delta_scores


def gain_scores(recall: Floats, later: Forecast, unseen: Bools, seconds: Floats) -> Floats:
    """The Δ-score, averaged over the times of `later`, for each second that the card will take.

    An unseen card counts as unknown until it is studied. The model's figure for it is the chance
    of a first answer being passed, which is no memory that study would only add to.
    """
    unstudied = np.where(unseen[:, None], 0, later.unstudied)
    gains = delta_scores(recall[:, None], unstudied, later.passed, later.failed)
    return gains.mean(axis=1) / seconds
