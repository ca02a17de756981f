"""The loops over reviews and cards. Training, evaluation and live use all go through them."""

from typing import NamedTuple

import numpy as np

from karl.arrays import Floats, Ints
from karl.compiled import compiled
from karl.history.history import Reviews
from karl.models.karl.features import Features, copy_related, describe_own, describe_related
from karl.models.karl.observing import observe, pools_of
from karl.models.karl.state import Layout, State
from karl.retrieval.neighbours import Neighbours
from karl_shared.records import AGAIN, GOOD


class Answers(NamedTuple):
    card: Ints
    time: Floats
    rating: Ints
    seconds: Floats

    @classmethod
    def of(cls, reviews: Reviews) -> "Answers":
        # One layout of array, so that the loops are compiled once.
        card, time, rating = reviews.card.copy(), reviews.time.copy(), reviews.rating.copy()
        return cls(card, time, rating, reviews.seconds.copy())


@compiled
def _take_in(state: State, layout: Layout, answers: Answers, start: int, stop: int) -> None:
    for turn in range(start, stop):
        row, time = answers.card[turn], answers.time[turn]
        observe(state, layout, row, time, answers.rating[turn], answers.seconds[turn])


@compiled
def replay(
    state: State,
    layout: Layout,
    answers: Answers,
    rows: Ints,
    known: Ints,
    near: Neighbours,
    out: Features,
) -> None:
    """Describe the card `rows[i]` once the first `known[i]` answers are in. All are, in the end."""
    taken = len(answers.card[:0])  # A literal 0 would have `_take_in` compiled twice.
    for i, row in enumerate(rows):
        _take_in(state, layout, answers, taken, known[i])
        taken = known[i]
        describe_own(state, layout, row, out, i)
        describe_related(state, layout, row, near, out, i)
    _take_in(state, layout, answers, taken, len(answers.card))


@compiled
def describe_outcomes(
    state: State,
    layout: Layout,
    rows: Ints,
    at: float,
    near: Neighbours,
    left: Features,
    passed: Features,
    failed: Features,
) -> None:
    """Describe each card as it is, and as if it alone had just been passed or failed.

    All three are done while its neighbours are in the processor's cache. The state ends unchanged.
    """
    card, learner, pools = state.cards[:1].copy(), state.learner.copy(), state.pools[:4].copy()
    for i, row in enumerate(rows):
        describe_own(state, layout, row, left, i)
        describe_related(state, layout, row, near, left, i)
        card[0], touched = state.cards[row], pools_of(state, layout, row)
        for place, pool in enumerate(touched):
            pools[place] = state.pools[pool]
        for rating in (GOOD, AGAIN):
            observe(state, layout, row, at, rating, np.nan)
            if rating == GOOD:
                describe_own(state, layout, row, passed, i)
                describe_related(state, layout, row, near, passed, i)
            else:
                describe_own(state, layout, row, failed, i)
                copy_related(passed, failed, i)  # No other card depends on this one's grade.
            state.cards[row], state.learner[0] = card[0], learner[0]
            for place, pool in enumerate(touched):
                state.pools[pool] = pools[place]
