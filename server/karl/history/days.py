"""When a learner's day starts.

Anki places every past review by counting whole days back from its next rollover, even one that was
done in another zone or under another rollover hour. So one time of day fixes all of a history's
days. It is given in seconds after midnight UTC.
"""

import numpy as np

from karl.arrays import Floats
from karl_shared.anki_data.records import DAY_SECONDS

HOUR_SECONDS = 3600
_HOURS = np.arange(24) * HOUR_SECONDS
_FADE_SECONDS = 2 * HOUR_SECONDS


def day_origin(created: int, day_start: int) -> int:
    """The start of day that is nearest to the collection's creation."""
    return created + shortest_shift(day_start - created)


def shortest_shift(seconds: int) -> int:
    """The same change in the time of day, by at most twelve hours either way."""
    return (seconds + DAY_SECONDS // 2) % DAY_SECONDS - DAY_SECONDS // 2


def study_by_hour(times: Floats) -> Floats:
    """For each full hour of the UTC day, how much study lies around it.

    Hours with any study are counted, not reviews, so that one long sitting cannot outweigh a habit.
    """
    studied = np.unique(times // HOUR_SECONDS).astype(np.int64) % 24
    apart = (_HOURS[:, None] - _HOURS - HOUR_SECONDS / 2) % DAY_SECONDS
    nearness = np.exp(-np.minimum(apart, DAY_SECONDS - apart) / _FADE_SECONDS)
    return (nearness @ np.bincount(studied, minlength=24)).round(9)  # Ties must not hang on noise.


def usual_night(times: Floats) -> int:
    """The full hour that lies furthest from the learner's study."""
    return int(_HOURS[study_by_hour(times).argmin()])
