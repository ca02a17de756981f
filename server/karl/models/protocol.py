"""Which reviews are scored, and what a model may know when it predicts them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from karl.arrays import Bools, Floats, Ints
from karl.history.history import History

BLOCKS = 6
KINDS = ("seen", "unseen", "same_day")
SEEN, UNSEEN, SAME_DAY = range(len(KINDS))
UNSCORED = -1
BREAK_DAYS = 14
_GAP_DAYS = {"1": 1, "2_to_7": 7, "8_to_30": 30, "31_to_100": 100, "over_100": np.inf}  # At most.
BANDS = (*(f"gap_{name}" for name in _GAP_DAYS), "after_break")


class Predictions(NamedTuple):
    """A prediction for each of a learner's reviews, or NaN where the model gives none."""

    p: Floats  # Knowing all earlier reviews.
    p_day_start: Floats  # Knowing only earlier days.
    p_ahead: Floats  # Of a seen card, knowing the reviews up to and including its previous one.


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


def ahead_order(history: History, seen: Ints) -> tuple[Ints, Ints]:
    """Returns `asked` and `known` for the forecasts ahead of these reviews of seen cards."""
    known = history.reviews.previous()[seen] + 1
    order = np.argsort(known)
    return seen[order], known[order]


def bands(history: History) -> dict[str, Bools]:
    """For each of `BANDS`, which reviews of seen cards are in it. A review is after a break if
    `BREAK_DAYS` in a row had no study at all since its card's previous review."""
    days, previous = history.days, history.reviews.previous()
    gap_band = np.searchsorted(list(_GAP_DAYS.values()), days - days[previous])
    breaks = (np.diff(days, prepend=days[:1]) > BREAK_DAYS).cumsum()
    members = [*(gap_band == band for band in range(len(_GAP_DAYS))), breaks > breaks[previous]]
    seen = review_kinds(history) == SEEN
    return {name: member & seen for name, member in zip(BANDS, members, strict=True)}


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
