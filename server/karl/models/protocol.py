"""Which reviews are scored, and what a model may know when it predicts them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from karl.arrays import Floats, Ints
from karl.history.history import History

BLOCKS = 6
KINDS = ("seen", "unseen", "same_day")
SEEN, UNSEEN, SAME_DAY = range(len(KINDS))
UNSCORED = -1


class Predictions(NamedTuple):
    """A prediction for each of a learner's reviews, or NaN where the model gives none."""

    p: Floats  # Knowing all earlier reviews.
    p_day_start: Floats  # Knowing only earlier days.


@dataclass(frozen=True)
class Learner:
    name: str
    history: History


def blocks(count: int) -> Iterator[slice]:
    """The scored blocks. Each is predicted by a model fitted on the reviews before it."""
    edges = [count * block // BLOCKS for block in range(1, BLOCKS + 1)]
    return (slice(start, stop) for start, stop in pairwise(edges) if start < stop)


def spans(fitted_after: list[int], known: Ints) -> Iterator[tuple[int, slice]]:
    """For each fit, the predictions that use it: the latest fit that knows no more than they may.

    So a day that began in one block keeps that block's fit for all of its `p_day_start`.
    """
    edges = [*np.searchsorted(known, fitted_after).tolist(), len(known)]
    for count, (start, stop) in zip(fitted_after, pairwise(edges), strict=True):
        if start < stop:
            yield count, slice(start, stop)


def day_starts(history: History) -> Ints:
    """For each review, how many reviews fell on earlier days."""
    return np.searchsorted(history.days, history.days)


def review_kinds(history: History) -> Ints:
    """Each review's place in `KINDS`, or `UNSCORED`."""
    reviews, previous = history.reviews, history.reviews.previous()
    kinds = np.where(history.days == history.days[previous], SAME_DAY, SEEN)
    kinds[previous < 0] = np.where(reviews.learning[previous < 0], UNSEEN, UNSCORED)
    kinds[reviews.after_reset] = UNSCORED
    return kinds


def scored_kinds(history: History) -> Ints:
    """Returns `review_kinds` with the first block unscored, as it only ever serves for fitting."""
    kinds = review_kinds(history)
    kinds[: len(kinds) // BLOCKS] = UNSCORED
    return kinds
