"""The loops over reviews and cards. Training, evaluation and live use all go through them."""

from typing import NamedTuple

import numpy as np

from karl.arrays import Bools, Floats, Ints
from karl.compiled import compiled_in_place
from karl.history.history import Reviews
from karl.models.karl.features import (
    Features,
    Related,
    copy_related,
    describe_context,
    describe_evidence,
    describe_fresh,
    describe_related,
    relate,
)
from karl.models.karl.observing import observe, pools_of
from karl.models.karl.state import Layout, State
from karl.retrieval.neighbours import Neighbours
from karl_shared.anki_data.records import AGAIN, GOOD, HARD


class Answers(NamedTuple):
    card: Ints
    time: Floats
    rating: Ints
    seconds: Floats

    @classmethod
    def of(cls, reviews: Reviews) -> "Answers":
        """A pass that needed a hint is a hard one."""
        rating = np.where(reviews.hint > 0, np.minimum(reviews.rating, HARD), reviews.rating)
        # One layout of array, so that the loops are compiled once.
        return cls(reviews.card.copy(), reviews.time.copy(), rating, reviews.seconds.copy())


@compiled_in_place
def _take_in(
    state: State, layout: Layout, answers: Answers, read: Bools, start: int, stop: int
) -> None:
    for turn in range(start, stop):
        row, time = answers.card[turn], answers.time[turn]
        observe(state, layout, row, time, answers.rating[turn], answers.seconds[turn], read[turn])


@compiled_in_place
def _describe(
    state: State,
    layout: Layout,
    row: int,
    near: Neighbours,
    related: Related,
    out: Features,
    i: int,
) -> None:
    describe_context(state, layout, row, out, i)
    describe_evidence(state, layout, row, out, i)
    relate(state, layout, row, near, i, related)
    describe_related(state, related, out, i)


@compiled_in_place
def replay(
    state: State,
    layout: Layout,
    answers: Answers,
    read: Bools,
    rows: Ints,
    known: Ints,
    near: Neighbours,
    related: Related,
    out: Features,
) -> None:
    """Describe the card `rows[i]` once the first `known[i]` answers are in. All are, in the end.

    `read` is false for an answer whose card is answered again before it is described.
    """
    taken = len(answers.card[:0])  # A literal 0 would have `_take_in` compiled twice.
    for i, row in enumerate(rows):
        _take_in(state, layout, answers, read, taken, known[i])
        taken = known[i]
        _describe(state, layout, row, near, related, out, i)
    _take_in(state, layout, answers, read, taken, len(answers.card))


@compiled_in_place
def describe_outcomes(
    state: State,
    layout: Layout,
    rows: Ints,
    at: float,
    near: Neighbours,
    related: Related,
    supposed: State,
    left: Features,
    passed: Features,
    failed: Features,
) -> None:
    """Describe each card as it is, and as if it alone had just been passed or failed.

    `passed` and `failed` share their context and clocks. Answers are given in `supposed`, which
    holds one card and a copy of the pools, so that `state` is only read.
    """
    after = State(state.cards, supposed.pools, supposed.learner, state.studied)
    for i, row in enumerate(rows):
        _describe(state, layout, row, near, related, left, i)
        own = Layout(layout.traits[row:], layout.pools[row:], layout.by_note, layout.note_span)
        for rating, out in ((GOOD, passed), (AGAIN, failed)):
            supposed.cards[0], supposed.learner[0] = state.cards[row], state.learner[0]
            supposed.learner[0].studied = first = len(rows[:0])  # Not a literal, as in `replay`.
            observe(supposed, own, first, at, rating, np.nan, rating == GOOD)
            describe_evidence(supposed, own, first, out, i)
            if rating == GOOD:
                describe_context(supposed, own, first, out, i)
                copy_related(left, out, i)
                describe_fresh(after, related, out, i)
            else:
                copy_related(passed, out, i)  # No other card depends on this one's grade.
            for pool in pools_of(state, layout, row):
                supposed.pools[pool] = state.pools[pool]
