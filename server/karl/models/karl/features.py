"""The network's view of a card. None of it depends on the time that is asked about."""

from math import log, log1p
from typing import NamedTuple

import numpy as np
from numba import njit

from karl.arrays import Floats, Ints
from karl.history.history import Cards
from karl.models.karl.state import ANY, PAST, SAME_DAY, SEEN, UNSEEN, State, observe
from karl.retrieval.neighbours import Neighbours

TRAITS = 6
RELATIONS = 4
CONTEXT = PAST + TRAITS + 15 + 5 * RELATIONS
EVIDENCE = 23 + 4 * RELATIONS
CLOCKS = 4 + RELATIONS
ADJACENT = 8


class Features(NamedTuple):
    context: Floats
    evidence: Floats
    clocks: Floats
    rating: Ints
    log_stability: Floats


class Layout(NamedTuple):
    traits: Floats
    created: Floats
    by_note: Ints
    note_start: Ints
    note_stop: Ints


def empty_features(count: int) -> Features:
    return Features(
        np.zeros((count, CONTEXT), np.float32),
        np.zeros((count, EVIDENCE), np.float32),
        np.zeros((count, CLOCKS)),
        np.zeros(count, np.int64),
        np.zeros(count, np.float32),
    )


def layout_of(cards: Cards, vectors: Floats) -> Layout:
    by_note = np.argsort(cards.note, kind="stable")
    start = np.searchsorted(cards.note[by_note], cards.note)
    stop = np.searchsorted(cards.note[by_note], cards.note, side="right")
    lengths = np.log1p([list(map(len, cards.fronts)), list(map(len, cards.backs))])
    lengths *= vectors.any(axis=1)
    place = np.argsort(by_note) - start
    traits = np.stack([*lengths, *(lengths > 0), np.log(stop - start), np.log1p(place)], axis=1)
    return Layout(traits.astype(np.float32), cards.ids / 1000, by_note, start, stop)


@njit(cache=True)
def _relate(state: State, others: Ints, weights: Floats, out: Features, i: int, r: int) -> None:
    now = state.learner[0].reviews
    mass = slowness = first_slowness = recent = latest = 0.0
    first = first_v = later = later_v = fresh = fresh_v = every = every_v = count = 0.0
    for place in range(len(others)):
        weight = weights[place]
        if weight <= 0:
            continue
        other = state.cards[others[place]]
        if other.reviews == 0:
            continue
        mass += weight
        slowness += weight * other.mean_slowness
        first_slowness += weight * other.first_slowness
        count += weight * other.later_reviews
        first += weight * other.surprise[UNSEEN]
        first_v += weight * other.variance[UNSEEN]
        later += weight * other.surprise[SEEN]
        later_v += weight * other.variance[SEEN]
        every += weight * other.surprise[SAME_DAY]
        every_v += weight * other.variance[SAME_DAY]
        recency = weight / (1 + (now - other.turn) / 30)
        fresh += recency * other.last_surprise
        fresh_v += recency
        if recency > recent:
            recent, latest = recency, other.time
    at = CONTEXT - 5 * (RELATIONS - r)
    shrunk = mass + 0.3
    values = (
        log1p(3 * mass),
        slowness / shrunk,
        first_slowness / shrunk,
        log1p(count / shrunk),
        log1p(10 * fresh_v),
    )
    for place in range(5):
        out.context[i, at + place] = values[place]
    at = EVIDENCE - 4 * (RELATIONS - r)
    out.evidence[i, at] = first / (first_v + 0.3)
    out.evidence[i, at + 1] = later / (later_v + 0.5)
    out.evidence[i, at + 2] = every / (every_v + 0.5)
    out.evidence[i, at + 3] = 3 * fresh / (fresh_v + 0.3)
    out.clocks[i, 4 + r] = latest


@njit(cache=True)
def describe(
    state: State, layout: Layout, row: int, near: Neighbours, query: int, out: Features, i: int
) -> None:
    card, learner = state.cards[row], state.learner[0]
    pools = state.pools_of[row]
    whole, deck, template = state.pools[pools[0]], state.pools[pools[1]], state.pools[pools[2]]
    kind = SEEN if card.reviews else UNSEEN
    out.rating[i] = card.rating
    out.log_stability[i] = log(card.stability) if card.reviews else 0.0
    for place in range(PAST):
        out.context[i, place] = card.past[place]
    for place in range(TRAITS):
        out.context[i, PAST + place] = layout.traits[row, place]
    values = (
        1.0 * (kind == UNSEEN), log1p(learner.reviews), log1p(learner.session),
        learner.hard, learner.easy, learner.slowness, learner.pace[kind],
        whole.level_before[UNSEEN] + deck.level_before[UNSEEN] + template.level_before[UNSEEN],
        whole.level_before[SAME_DAY] + deck.level_before[SAME_DAY] + template.level_before[SAME_DAY],
        whole.level_before[SEEN] + deck.level_before[SEEN] + template.level_before[SEEN],
        log1p(whole.information[kind]), log1p(deck.information[kind]),
        1.0 * (learner.kind == UNSEEN), 1.0 * (learner.kind == SAME_DAY),
        1.0 * (deck.time == whole.time),
    )  # fmt: skip
    for place in range(15):
        out.context[i, PAST + TRAITS + place] = values[place]
    e = out.evidence[i]
    e[0], e[1], e[2] = whole.level[kind], deck.level[kind], template.level[kind]
    e[3] = whole.level[SAME_DAY] + deck.level[SAME_DAY] + template.level[SAME_DAY]
    e[4] = learner.session_surprise / (learner.session_variance + 1)
    e[5] = card.surprise[SEEN] / (card.variance[SEEN] + 1)
    e[6] = card.surprise[ANY] / (card.variance[ANY] + 1)
    for rate in range(4):
        e[7 + rate] = whole.surprise[kind, rate] / (whole.variance[kind, rate] + 1)
        e[11 + rate] = whole.surprise[ANY, rate] / (whole.variance[ANY, rate] + 1)
        e[15 + rate] = deck.surprise[kind, rate] / (deck.variance[kind, rate] + 1)
        e[19 + rate] = template.surprise[kind, rate] / (template.variance[kind, rate] + 1)
    out.clocks[i, 0], out.clocks[i, 1] = card.time, learner.time
    out.clocks[i, 2], out.clocks[i, 3] = deck.time, layout.created[row]

    siblings = layout.by_note[layout.note_start[row] : layout.note_stop[row]]
    _relate(state, siblings, 1.0 * (siblings != row), out, i, 0)
    adjacent = np.arange(max(row - ADJACENT, 0), min(row + ADJACENT + 1, len(state.cards)))
    _relate(state, adjacent, (adjacent != row) / (1.0 + np.abs(adjacent - row)), out, i, 1)
    similarity = near.similarity[query].astype(np.float64)
    others = near.cards[query].astype(np.int64)
    _relate(state, others, similarity - similarity[-1], out, i, 2)
    _relate(state, others, similarity**4 - similarity[-1] ** 4, out, i, 3)


@njit(cache=True, nogil=True)
def observe_all(state: State, cards: Ints, times: Floats, ratings: Ints, seconds: Floats) -> None:
    for turn in range(len(cards)):
        observe(state, cards[turn], times[turn], ratings[turn], seconds[turn])


@njit(cache=True, nogil=True)
def replay(
    state: State, layout: Layout, cards: Ints, times: Floats, ratings: Ints, seconds: Floats,
    asked: Ints, known: Ints, near: Neighbours, out: Features,
) -> None:  # fmt: skip
    """Describe `asked[i]` once the first `known[i]` of the reviews have been observed."""
    turn = 0
    for i in range(len(asked)):
        while turn < known[i]:
            observe(state, cards[turn], times[turn], ratings[turn], seconds[turn])
            turn += 1
        describe(state, layout, asked[i], near, i, out, i)


@njit(cache=True, nogil=True)
def describe_answered(
    state: State,
    layout: Layout,
    asked: Ints,
    now: float,
    rating: int,
    near: Neighbours,
    out: Features,
) -> None:
    for i, row in enumerate(asked):
        pools = state.pools_of[row]
        card, learner, saved = (
            state.cards[row : row + 1].copy(),
            state.learner.copy(),
            state.pools[pools],
        )
        observe(state, row, now, rating, np.nan)
        describe(state, layout, row, near, i, out, i)
        state.cards[row], state.learner[0] = card[0], learner[0]
        for place in range(len(pools)):
            state.pools[pools[place]] = saved[place]
