"""What is remembered of a learner's reviews, updated in constant time for each."""

from math import exp, isnan, log, log1p
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from karl.arrays import Floats, Ints
from karl.history.history import Cards
from karl.models.fsrs_dynamics import (
    DEFAULT_PARAMETERS,
    next_difficulty,
    next_stability,
    retrievability,
)
from karl_shared.records import AGAIN, DAY_SECONDS, EASY, GOOD, HARD

UNSEEN, SAME_DAY, SEEN, ANY = range(4)  # Kinds of review.
FORM_RATES = np.array([1 / 3, 1 / 12, 1 / 50, 1 / 250])
PAST = 30
SESSION_GAP = 1800
POOL_PRIOR = np.array([1.0, 3.0, 4.0])

CARD = np.dtype(
    [
        ("reviews", "f8"), ("failures", "f8"), ("later_reviews", "f8"), ("lapses", "f8"),
        ("first_time", "f8"), ("time", "f8"), ("turn", "f8"), ("rating", "i8"),
        ("first_rating", "i8"), ("later_rating", "i8"), ("first_day_failures", "f8"),
        ("day_reviews", "f8"), ("day_failures", "f8"), ("day_gap", "f8"), ("streak", "f8"),
        ("stability", "f8"), ("difficulty", "f8"), ("longest_pass", "f8"),
        ("hard", "f8"), ("easy", "f8"), ("recent_failures", "f8"),
        ("slowness", "f8"), ("first_slowness", "f8"), ("day_slowness", "f8"),
        ("mean_slowness", "f8"), ("gap", "f8"),
        ("surprise", "f8", (4,)), ("variance", "f8", (4,)), ("last_surprise", "f8"),
        ("past", "f4", (PAST,)),
    ],
    align=True,
)  # fmt: skip
POOL = np.dtype(
    [
        ("level", "f8", (3,)), ("information", "f8", (3,)), ("level_before", "f8", (3,)),
        ("surprise", "f8", (4, 4)), ("variance", "f8", (4, 4)), ("time", "f8"),
    ],
    align=True,
)  # fmt: skip
LEARNER = np.dtype(
    [
        ("reviews", "f8"), ("studied", "i8"), ("time", "f8"), ("session", "f8"),
        ("session_surprise", "f8"), ("session_variance", "f8"), ("gap", "f8"),
        ("pace", "f8", (3,)), ("timed", "f8", (3,)), ("slowness", "f8"), ("kind", "i8"),
        ("hard", "f8"), ("easy", "f8"), ("rating", "i8"), ("day_origin", "f8"),
    ],
    align=True,
)  # fmt: skip


class State(NamedTuple):
    cards: Any
    pools: Any
    learner: Any
    pools_of: Ints
    studied: Ints


def empty_state(cards: Cards, day_origin: float) -> State:
    decks = cards.deck.max(initial=0) + 1
    pools_of = np.stack([0 * cards.deck, 1 + cards.deck, 1 + decks + cards.template], axis=1)
    learner = np.zeros(1, LEARNER)
    learner["day_origin"] = day_origin
    pools = np.zeros(pools_of.max(initial=0) + 1, POOL)
    return State(
        np.zeros(len(cards), CARD), pools, learner, pools_of, np.zeros(len(cards), np.int64)
    )


@njit(cache=True)
def observe(state: State, row: int, time: float, rating: int, seconds: float) -> None:
    card, learner = state.cards[row], state.learner[0]
    w = DEFAULT_PARAMETERS
    time = max(time, learner.time)
    origin = learner.day_origin
    days = (time - origin) // DAY_SECONDS - (card.time - origin) // DAY_SECONDS
    kind = UNSEEN if card.reviews == 0 else SAME_DAY if days == 0 else SEEN
    passed = rating > AGAIN
    gap = 0.0 if kind == UNSEEN else time - card.time
    if kind == UNSEEN:
        days = 0.0
        odds, logit = 0.0, 0.8
    elif kind == SAME_DAY:
        odds, logit = 0.0, 2.2 if card.rating > AGAIN else 1.2
    else:
        recall = retrievability(w, card.stability, days)
        odds = min(log(recall / (1 - recall)), 5.0)
        logit = 0.9 + 0.6 * odds
    for pool in state.pools_of[row]:
        logit += state.pools[pool].level[kind]
    expected = 1 / (1 + exp(-logit))
    surprise, variance = passed - expected, expected * (1 - expected)

    slowness = 0.0
    if not isnan(seconds):
        pace = log(min(max(seconds, 0.5), 60.0))
        learner.timed[kind] += 1
        learner.pace[kind] += (pace - learner.pace[kind]) / min(learner.timed[kind], 200.0)
        slowness = pace - learner.pace[kind]

    if time - learner.time > SESSION_GAP:
        learner.session = learner.session_surprise = learner.session_variance = 0.0
    if kind != SAME_DAY:
        card.day_reviews = card.day_failures = 0.0
        card.day_gap, card.day_slowness = days, slowness
    if kind == UNSEEN:
        card.first_time, card.first_slowness = time, slowness
        state.studied[learner.studied] = row
        learner.studied += 1
    card.mean_slowness += (slowness - card.mean_slowness) / min(card.reviews + 1, 6.0)
    values = (
        1.0 * (kind == UNSEEN), 1.0 * (kind == SAME_DAY), log1p(gap / 60), odds,
        log1p(card.reviews), log1p(card.failures), log1p(card.later_reviews), log1p(card.lapses),
        log1p((time - card.first_time) / DAY_SECONDS), log1p(card.day_reviews),
        log1p(card.day_failures), log1p(card.day_gap), log1p(card.streak),
        log(next_stability(w, card.stability, card.difficulty, days, GOOD)), card.difficulty,
        log1p(card.longest_pass), card.hard, card.easy, card.recent_failures,
        1.0 * (card.rating == AGAIN), 1.0 * (card.first_rating == AGAIN),
        1.0 * (card.first_rating == EASY), log1p(card.first_day_failures),
        slowness, card.slowness, card.first_slowness, card.day_slowness, card.mean_slowness,
        log1p(card.gap / 60), log1p(learner.session),
    )  # fmt: skip
    for place in range(PAST):
        card.past[place] = values[place]

    card.stability = next_stability(w, card.stability, card.difficulty, days, rating)
    card.difficulty = next_difficulty(w, card.difficulty, rating)
    card.reviews += 1
    card.day_reviews += 1
    card.failures += not passed
    card.day_failures += not passed
    if kind == UNSEEN:
        card.first_rating = rating
    if kind == SEEN:
        card.later_reviews += 1
        card.lapses += not passed
        card.streak = card.streak + 1 if passed else 0.0
        card.longest_pass = max(card.longest_pass, days * passed)
    if card.later_reviews == 0:
        card.first_day_failures += not passed
    if kind != SAME_DAY:
        card.recent_failures += 0.4 * ((not passed) - card.recent_failures)
        card.last_surprise = surprise
    card.hard += 0.3 * ((rating == HARD) - card.hard)
    card.easy += 0.3 * ((rating == EASY) - card.easy)
    for slot in (kind, ANY):
        card.surprise[slot] = 0.9 * card.surprise[slot] + surprise
        card.variance[slot] = 0.9 * card.variance[slot] + variance
    card.time, card.turn, card.rating = time, learner.reviews, rating
    card.slowness, card.gap = slowness, gap

    for place in range(3):
        pool = state.pools[state.pools_of[row, place]]
        pool.level_before[:] = pool.level
        pool.information[kind] = 0.995 * pool.information[kind] + variance
        pool.level[kind] += surprise / (pool.information[kind] * (1 + place) + POOL_PRIOR[place])
        pool.time = time
        for slot in (kind, ANY):
            for rate in range(len(FORM_RATES)):
                kept = 1 - FORM_RATES[rate]
                pool.surprise[slot, rate] = kept * pool.surprise[slot, rate] + surprise
                pool.variance[slot, rate] = kept * pool.variance[slot, rate] + variance

    step = 1 / min(learner.reviews + 5, 200.0)
    learner.hard += step * ((learner.rating == HARD) - learner.hard)
    learner.easy += step * ((learner.rating == EASY) - learner.easy)
    learner.slowness += 0.2 * (slowness - learner.slowness)
    learner.reviews += 1
    learner.session += 1
    learner.session_surprise += surprise
    learner.session_variance += variance
    learner.time, learner.rating, learner.kind = time, rating, kind
