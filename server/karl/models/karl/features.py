"""The network's view of a card, which does not depend on the time that is asked about.

`context` may be used in any way, because none of it reveals the card's last outcome. `evidence`
only ever counts in the learner's favour, and each part of it is no lower after a pass than after
a failure. That split is what keeps a pass from lowering a prediction.
"""

from math import log
from typing import NamedTuple

import numpy as np

from karl.arrays import Floats, Ints
from karl.compiled import compiled_in_place
from karl.models.karl.observing import log1p, pools_of, put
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
    rating: Ints  # The card's last rating, or 0 if it has none.
    log_stability: Floats  # By FSRS with its default parameters.

    def outcome(self, place: int) -> "Features":
        return self._replace(
            evidence=self.evidence[place],
            rating=self.rating[place],
            log_stability=self.log_stability[place],
        )


def empty_features(count: int, *outcomes: int) -> Features:
    """The features that depend on the last outcome get a leading axis if `outcomes` is given."""
    return Features(
        np.empty((count, CONTEXT), np.float32),
        np.empty((*outcomes, count, EVIDENCE), np.float32),
        np.empty((count, CLOCKS)),
        np.empty((*outcomes, count), np.int64),
        np.empty((*outcomes, count), np.float32),
    )


@compiled_in_place
def describe_context(state: State, layout: Layout, row: int, out: Features, i: int) -> None:
    """Fills in the card's, its pools' and the learner's features that hide the last outcome."""
    card, learner = state.cards[row], state.learner[0]
    kind = SEEN if card.reviews else UNSEEN
    whole, deck = state.pools[layout.pools[row, WHOLE]], state.pools[layout.pools[row, DECK]]
    context = out.context[i]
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


@compiled_in_place
def describe_evidence(state: State, layout: Layout, row: int, out: Features, i: int) -> None:
    """Fills in the card's, its pools' and the learner's features that show the last outcome."""
    card, learner = state.cards[row], state.learner[0]
    kind = SEEN if card.reviews else UNSEEN
    pools, evidence = pools_of(state, layout, row), out.evidence[i]
    out.rating[i] = card.rating
    out.log_stability[i] = log(card.stability) if card.reviews else 0.0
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


class Related(NamedTuple):
    """A buffer for one card's related cards and their weights, as [relation, place]."""

    cards: Ints
    weights: Floats
    counts: Ints

    @classmethod
    def empty(cls) -> "Related":
        shape = RELATIONS, _MOST_RELATED
        return cls(np.empty(shape, np.int64), np.empty(shape), np.empty(RELATIONS, np.int64))


@compiled_in_place
def relate(state: State, layout: Layout, row: int, near: Neighbours, i: int, out: Related) -> None:
    """Find the studied cards that bear on one."""
    for relation in range(RELATIONS):
        out.counts[relation] = 0
    start, stop = layout.note_span[row, 0], layout.note_span[row, 1]
    own = layout.note_span[row, 2]
    for place in range(max(start, own - _MOST_SIBLINGS), min(stop, own + _MOST_SIBLINGS + 1)):
        other = layout.by_note[place]
        if other != row and state.cards[other].reviews:
            _add(out, SIBLINGS, other, 1.0)
    for other in range(max(row - _REACH, 0), min(row + _REACH + 1, len(state.cards))):
        if other != row and state.cards[other].reviews:
            _add(out, ADJACENT, other, 1 / (1 + abs(other - row)))

    # Weights reach 0 at the last neighbour, so that a tie for that place changes nothing.
    least = float(near.similarity[i, -1])
    for place in range(NEIGHBOURS):
        similarity = float(near.similarity[i, place])
        if similarity > least:
            _add(out, SIMILAR, near.cards[i, place], similarity - least)
            _add(out, ALIKE, near.cards[i, place], similarity**4 - least**4)


@compiled_in_place
def _add(related: Related, relation: int, card: int, weight: float) -> None:
    place = related.counts[relation]
    related.cards[relation, place], related.weights[relation, place] = card, weight
    related.counts[relation] = place + 1


@compiled_in_place
def describe_related(state: State, related: Related, out: Features, i: int) -> None:
    """Fills in how the learner did on related cards: at first, later and within a day."""
    for relation in range(RELATIONS):
        mass = slowness = first_slowness = practice = latest = 0.0
        first = first_variance = later = later_variance = repeat = repeat_variance = 0.0
        for place in range(related.counts[relation]):
            other = state.cards[related.cards[relation, place]]
            weight = related.weights[relation, place]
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
            if weight > 0.1:
                latest = max(latest, other.time)
        shrunk = mass + 0.3
        # fmt: off
        put(out.context[i], _context_of(relation), (
            log1p(3 * mass), 0.0, log1p(practice / shrunk),
            slowness / shrunk, first_slowness / shrunk,
        ))
        put(out.evidence[i], _evidence_of(relation), (
            first / (first_variance + 0.3), later / (later_variance + 0.5),
            repeat / (repeat_variance + 0.5),
        ))
        # fmt: on
        out.clocks[i, 2 + relation] = latest
    describe_fresh(state, related, out, i)


@compiled_in_place
def describe_fresh(state: State, related: Related, out: Features, i: int) -> None:
    """Fills in how related cards went lately. No other feature of theirs fades with each answer."""
    turn = state.learner[0].reviews
    for relation in range(RELATIONS):
        fresh = mass = 0.0
        for place in range(related.counts[relation]):
            other = state.cards[related.cards[relation, place]]
            freshness = 30 * related.weights[relation, place] / (30 + turn - other.turn)
            fresh += freshness * other.last_surprise
            mass += freshness
        out.context[i, _context_of(relation) + 1] = log1p(10 * mass)
        out.evidence[i, _evidence_of(relation) + 3] = 3 * fresh / (mass + 0.3)


@compiled_in_place
def copy_related(source: Features, out: Features, i: int) -> None:
    """Copies the features that `describe_related` fills in."""
    for place in range(_context_of(SIBLINGS), CONTEXT):
        out.context[i, place] = source.context[i, place]
    for place in range(_evidence_of(SIBLINGS), EVIDENCE):
        out.evidence[i, place] = source.evidence[i, place]
    for place in range(CLOCKS - RELATIONS, CLOCKS):
        out.clocks[i, place] = source.clocks[i, place]


@compiled_in_place
def _context_of(relation: int) -> int:
    return CONTEXT - _RELATED_CONTEXT * (RELATIONS - relation)


@compiled_in_place
def _evidence_of(relation: int) -> int:
    return EVIDENCE - _RELATED_EVIDENCE * (RELATIONS - relation)
