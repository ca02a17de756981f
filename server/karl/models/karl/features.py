"""The network's view of a card, which does not depend on the time that is asked about.

`context` may be used in any way, because none of it reveals the card's last outcome. `evidence`
only ever counts in the learner's favour, and each part of it is no lower after a pass than after
a failure. That split is what keeps a pass from lowering a prediction.
"""

from math import log, log1p
from typing import NamedTuple

import numpy as np

from karl.arrays import Floats, Ints
from karl.compiled import compiled
from karl.models.karl.observing import pools_of, put
from karl.models.karl.state import (
    ANY,
    DECK,
    FORM_RATES,
    PAST,
    SAME_DAY,
    SEEN,
    STAGE,
    TRAITS,
    UNSEEN,
    WHOLE,
    Layout,
    State,
)
from karl.retrieval.neighbours import NEIGHBOURS, Neighbours

# How other cards are related to one: by its note, by when they were made, and by retrieval, with
# weights that fall gently or steeply with similarity.
SIBLINGS, ADJACENT, SIMILAR, ALIKE = range(4)
RELATIONS = 4
_RELATED_CONTEXT, _RELATED_EVIDENCE = 5, 4
CONTEXT = PAST + TRAITS + 12 + RELATIONS * _RELATED_CONTEXT
EVIDENCE = 8 + 4 * len(FORM_RATES) + RELATIONS * _RELATED_EVIDENCE
CLOCKS = 2 + RELATIONS
_REACH = 8  # How many cards, made just before and just after one, are adjacent to it.
_MOST_SIBLINGS = 32  # On each side.
_MOST_RELATED = max(NEIGHBOURS, 2 * _MOST_SIBLINGS + 1)


class Features(NamedTuple):
    context: Floats
    evidence: Floats
    clocks: Floats  # When the card, any card, and a card of each relation were last reviewed.
    rating: Ints  # The last, or 0.
    log_stability: Floats  # By FSRS with its default parameters.


def empty_features(count: int) -> Features:
    return Features(
        np.empty((count, CONTEXT), np.float32),
        np.empty((count, EVIDENCE), np.float32),
        np.empty((count, CLOCKS)),
        np.empty(count, np.int64),
        np.empty(count, np.float32),
    )


@compiled
def describe_own(state: State, layout: Layout, row: int, out: Features, i: int) -> None:
    """Fill in what comes from the card itself, its pools and the learner."""
    card, learner = state.cards[row], state.learner[0]
    kind = SEEN if card.reviews else UNSEEN
    pools = pools_of(state, layout, row)
    whole, deck = state.pools[pools[WHOLE]], state.pools[pools[DECK]]
    context, evidence = out.context[i], out.evidence[i]
    out.rating[i] = card.rating
    out.log_stability[i] = log(card.stability) if card.reviews else 0.0
    out.clocks[i, 0], out.clocks[i, 1] = card.time, learner.time

    end = put(context, put(context, 0, card.past), layout.traits[row])
    # fmt: off
    put(context, end, (
        1.0 * (kind == UNSEEN), log1p(learner.reviews), learner.hard, learner.easy,
        log1p(learner.sitting_reviews), 2 * learner.slowness, whole.pace[kind],
        log1p(deck.information[kind]), log1p(whole.information[kind]),
        2.0 * (learner.kind == UNSEEN), 2.0 * (learner.kind == SAME_DAY),
        2.0 * (deck.time == whole.time),
    ))
    # fmt: on

    same_day_level = 0.0
    for place, pool in enumerate(pools):
        evidence[place] = 3 * state.pools[pool].level[kind]
        same_day_level += state.pools[pool].level[SAME_DAY]
    # fmt: off
    end = put(evidence, len(pools), (
        2 * same_day_level, learner.sitting_surprise / (learner.sitting_variance + 1),
        card.surprise[SEEN] / (card.variance[SEEN] + 1),
        card.surprise[ANY] / (card.variance[ANY] + 1),
    ))
    # fmt: on
    for place, of_kind in ((WHOLE, kind), (WHOLE, ANY), (DECK, kind), (STAGE, kind)):
        pool = state.pools[pools[place]]
        for rate in range(len(FORM_RATES)):
            evidence[end] = pool.surprise[of_kind, rate] / (pool.variance[of_kind, rate] + 1)
            end += 1


@compiled
def describe_related(
    state: State, layout: Layout, row: int, near: Neighbours, out: Features, i: int
) -> None:
    """Fill in what comes from other cards."""
    others, weights = np.empty(_MOST_RELATED, np.int64), np.empty(_MOST_RELATED)

    start, stop = layout.note_span[row, 0], layout.note_span[row, 1]
    own = start + np.searchsorted(layout.by_note[start:stop], row)
    siblings = layout.by_note[
        max(start, own - _MOST_SIBLINGS) : min(stop, own + _MOST_SIBLINGS + 1)
    ]
    for place, other in enumerate(siblings):
        weights[place] = other != row
    _sum_up(state, siblings, weights, out, i, SIBLINGS)

    adjacent = range(max(row - _REACH, 0), min(row + _REACH + 1, len(state.cards)))
    for place, other in enumerate(adjacent):
        others[place], weights[place] = other, (other != row) / (1 + abs(other - row))
    _sum_up(state, others[: len(adjacent)], weights, out, i, ADJACENT)

    # Weights reach 0 at the last neighbour, so that a tie for that place changes nothing.
    for relation, power in ((SIMILAR, 1), (ALIKE, 4)):
        least = near.similarity[i, -1] ** power
        for place in range(NEIGHBOURS):
            others[place] = near.cards[i, place]
            weights[place] = near.similarity[i, place] ** power - least
        _sum_up(state, others[:NEIGHBOURS], weights, out, i, relation)


@compiled
def copy_related(source: Features, out: Features, i: int) -> None:
    """What `describe_related` fills in."""
    for place in range(CONTEXT - _RELATED_CONTEXT * RELATIONS, CONTEXT):
        out.context[i, place] = source.context[i, place]
    for place in range(EVIDENCE - _RELATED_EVIDENCE * RELATIONS, EVIDENCE):
        out.evidence[i, place] = source.evidence[i, place]
    for place in range(CLOCKS - RELATIONS, CLOCKS):
        out.clocks[i, place] = source.clocks[i, place]


@compiled
def _sum_up(state: State, others: Ints, weights: Floats, out: Features, i: int, way: int) -> None:
    """How the learner did on some related cards: at first, later, within a day, and lately."""
    turn = state.learner[0].reviews
    mass = slowness = first_slowness = practice = fresh = fresh_mass = latest = 0.0
    first = first_variance = later = later_variance = repeat = repeat_variance = 0.0
    for place in range(len(others)):
        weight = weights[place]
        if weight <= 0 or state.cards[others[place]].reviews == 0:
            continue
        other = state.cards[others[place]]
        mass += weight
        slowness += weight * other.mean_slowness
        first_slowness += weight * other.first_slowness
        practice += weight * other.later_reviews
        first += weight * other.surprise[UNSEEN]
        first_variance += weight * other.variance[UNSEEN]
        later += weight * other.surprise[SEEN]
        later_variance += weight * other.variance[SEEN]
        repeat += weight * other.surprise[SAME_DAY]
        repeat_variance += weight * other.variance[SAME_DAY]
        freshness = weight / (1 + (turn - other.turn) / 30)
        fresh += freshness * other.last_surprise
        fresh_mass += freshness
        if weight > 0.1:
            latest = max(latest, other.time)
    shrunk = mass + 0.3
    # fmt: off
    put(out.context[i], CONTEXT - _RELATED_CONTEXT * (RELATIONS - way), (
        log1p(3 * mass), log1p(10 * fresh_mass), log1p(practice / shrunk),
        slowness / shrunk, first_slowness / shrunk,
    ))
    put(out.evidence[i], EVIDENCE - _RELATED_EVIDENCE * (RELATIONS - way), (
        first / (first_variance + 0.3), later / (later_variance + 0.5),
        repeat / (repeat_variance + 0.5), 3 * fresh / (fresh_mass + 0.3),
    ))
    # fmt: on
    out.clocks[i, 2 + way] = latest
