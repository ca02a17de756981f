"""Taking in one review, in constant time."""

from math import exp, isnan, log
from typing import Any, NamedTuple

import numpy as np

from karl.arrays import Floats
from karl.compiled import compiled_in_place
from karl.models.fsrs_dynamics import (
    DEFAULT_PARAMETERS,
    next_difficulty,
    next_stability,
    retrievability,
)
from karl.models.karl.state import (
    ANY,
    DECK,
    FORM_RATES,
    SAME_DAY,
    SEEN,
    TEMPLATE,
    UNSEEN,
    WHOLE,
    Layout,
    State,
)
from karl_shared.anki_data.records import AGAIN, DAY_SECONDS, EASY, GOOD, HARD

SITTING_GAP = 1800  # Seconds with no review, after which a new sitting starts.
_LEVEL_PRIOR = (1.0, 3.0, 4.0, 4.0)  # Precision, for each of a card's pools.
_LEVEL_DAMPING = (1.0, 2.0, 3.0, 2.0)  # All four levels answer the same surprise.
_USUAL_PACE = 2.0  # Log seconds, until the learner's own is known.


class Occasion(NamedTuple):
    """What is known of a review before its outcome."""

    time: float
    kind: int
    days: float  # Since the card's last review.
    fsrs_logit: float
    logit: float  # The rough expectation against which surprise is measured.


@compiled_in_place
def log1p(number: float) -> float:
    """This is four times as quick as C's, whose care for tiny numbers is lost in float32."""
    return log(1 + number)


@compiled_in_place
def pools_of(state: State, layout: Layout, row: int) -> tuple[int, int, int, int]:
    fixed = layout.pools
    return fixed[row, WHOLE], fixed[row, DECK], fixed[row, TEMPLATE], state.cards[row].stage


@compiled_in_place
def _occasion(state: State, layout: Layout, row: int, time: float) -> Occasion:
    card, learner = state.cards[row], state.learner[0]
    time = max(time, learner.time)
    origin = learner.day_origin
    days = np.floor((time - origin) / DAY_SECONDS) - np.floor((card.time - origin) / DAY_SECONDS)
    if card.reviews == 0:
        kind, days, fsrs_logit, logit = UNSEEN, 0.0, 0.0, 0.8
    elif days == 0:
        kind, fsrs_logit, logit = SAME_DAY, 0.0, 2.2 if card.rating > AGAIN else 1.2
    else:
        recall = retrievability(DEFAULT_PARAMETERS, card.stability, days)
        kind, fsrs_logit = SEEN, min(log(recall / (1 - recall)), 5.0)
        logit = 0.9 + 0.6 * fsrs_logit
    for pool in pools_of(state, layout, row):
        logit += state.pools[pool].level[kind]
    return Occasion(time, kind, days, fsrs_logit, logit)


@compiled_in_place
def observe(
    state: State, layout: Layout, row: int, time: float, rating: int, seconds: float, summary: bool
) -> None:
    """Takes in a review, which changes only the card, its pools and the learner.

    Without `summary`, `card.past` is left stale, which saves half of the work.
    """
    card, learner = state.cards[row], state.learner[0]
    pools, now = pools_of(state, layout, row), _occasion(state, layout, row, time)
    expected = 1 / (1 + exp(-now.logit))
    surprise, variance = (rating > AGAIN) - expected, expected * (1 - expected)
    pace, slowness = _time_answer(state, pools, now.kind, seconds)

    if now.time - learner.time > SITTING_GAP:
        learner.sitting_reviews = learner.sitting_surprise = learner.sitting_variance = 0.0
    if now.kind == UNSEEN:
        state.studied[learner.studied] = row
        learner.studied += 1
    _card_occasion(card, learner, now, pace, slowness, summary)
    _card_outcome(card, now, rating, surprise, variance)
    for place, pool in enumerate(pools):
        _pool_outcome(state.pools[pool], place, now, surprise, variance)

    # The share of each rating runs one review behind, so that it hides this outcome.
    step = 1 / min(learner.reviews + 5, 200.0)
    learner.hard += step * ((learner.rating == HARD) - learner.hard)
    learner.easy += step * ((learner.rating == EASY) - learner.easy)
    learner.slowness += 0.2 * (slowness - learner.slowness)
    learner.reviews += 1
    learner.sitting_reviews += 1
    learner.sitting_surprise += surprise
    learner.sitting_variance += variance
    learner.time, learner.rating, learner.kind = now.time, rating, now.kind


@compiled_in_place
def _time_answer(state: State, pools: Any, kind: int, seconds: float) -> tuple[float, float]:
    """Returns the pace and the slowness. An answer with no time counts as a usual one."""
    if isnan(seconds):
        return _USUAL_PACE + state.pools[pools[WHOLE]].pace[kind], 0.0
    pace = log(min(max(seconds, 0.5), 60.0))
    slowness = pace - _USUAL_PACE
    for place, head_start, memory in ((WHOLE, 0, 200), (DECK, 5, 100), (TEMPLATE, 5, 100)):
        pool = state.pools[pools[place]]
        pool.timed[kind] += 1
        pool.pace[kind] += (slowness - pool.pace[kind]) / min(pool.timed[kind] + head_start, memory)
        slowness -= pool.pace[kind]
    return pace, slowness


@compiled_in_place
def _card_occasion(
    card: Any, learner: Any, now: Occasion, pace: float, slowness: float, summary: bool
) -> None:
    gap = now.time - card.time if card.reviews else 0.0
    if now.kind == UNSEEN:
        card.first_time, card.first_slowness = now.time, slowness
    if now.kind != SAME_DAY:
        card.previous_day_failures = card.day_failures
        card.day_reviews = card.day_failures = 0.0
        card.day_gap, card.day_pace, card.day_slowness = now.days, pace, slowness
    card.mean_slowness += (slowness - card.mean_slowness) / min(card.reviews + 1, 6.0)
    if summary:
        _summarise(card, learner, now, gap, pace, slowness)
    later = card.later_reviews + (now.kind == SEEN)
    maturity = (later >= 1) + (later >= 2) + (later >= 3) + (later >= 5) + (later >= 8)
    shaky = card.day_failures > 0 or (now.kind == SEEN and card.previous_day_failures > 0)
    card.stage = 1 + 2 * maturity + shaky
    card.time, card.turn, card.gap, card.slowness = now.time, learner.reviews, gap, slowness


@compiled_in_place
def _summarise(
    card: Any, learner: Any, now: Occasion, gap: float, pace: float, slowness: float
) -> None:
    """Writes the card's history and this review, all but its outcome, into `card.past`."""
    memory = DEFAULT_PARAMETERS, card.stability, card.difficulty, now.days
    # fmt: off
    put(card.past, 0, (
        1.0 * (now.kind == UNSEEN), 1.0 * (now.kind == SAME_DAY), now.fsrs_logit, now.logit / 2,
        log1p(gap / 60) / 3, log1p(card.gap / 60) / 3, log1p(card.day_gap),
        log1p((now.time - card.first_time) / DAY_SECONDS), log1p(card.longest_pass),
        log1p(card.reviews), log1p(card.failures), log1p(card.later_reviews), log1p(card.lapses),
        log1p(card.streak), log1p(card.day_reviews), log1p(card.day_failures),
        log1p(card.previous_day_failures), log1p(card.first_day_failures),
        log(next_stability(*memory, GOOD)), log(next_stability(*memory, AGAIN)),
        card.difficulty / 3, 3 * card.hard, 3 * card.easy, 3 * card.recent_failures,
        1.0 * (card.rating == AGAIN),
        1.0 * (card.first_rating == AGAIN), 1.0 * (card.first_rating == EASY),
        pace, card.day_pace, slowness, slowness - learner.slowness, card.slowness,
        card.first_slowness, card.day_slowness, card.mean_slowness, card.pass_slowness,
        log1p(learner.sitting_reviews), learner.sitting_surprise / (learner.sitting_variance + 1),
    ))
    # fmt: on


@compiled_in_place
def _card_outcome(card: Any, now: Occasion, rating: int, surprise: float, variance: float) -> None:
    failed = rating == AGAIN
    w = DEFAULT_PARAMETERS
    card.stability = next_stability(w, card.stability, card.difficulty, now.days, rating)
    card.difficulty = next_difficulty(w, card.difficulty, rating)
    card.rating = rating
    card.reviews += 1
    card.day_reviews += 1
    card.failures += failed
    card.day_failures += failed
    card.hard += 0.3 * ((rating == HARD) - card.hard)
    card.easy += 0.3 * ((rating == EASY) - card.easy)
    if not failed:
        card.pass_slowness += 0.4 * (card.slowness - card.pass_slowness)
        card.longest_pass = max(card.longest_pass, now.days)
    if now.kind == UNSEEN:
        card.first_rating = rating
    if now.kind == SEEN:
        card.later_reviews += 1
        card.lapses += failed
        card.streak = 0.0 if failed else card.streak + 1
    if card.later_reviews == 0:
        card.first_day_failures += failed
    if now.kind != SAME_DAY:
        card.recent_failures += 0.4 * (failed - card.recent_failures)
        card.last_surprise = surprise
    for kind in (now.kind, ANY):
        card.surprise[kind] = 0.9 * card.surprise[kind] + surprise
        card.variance[kind] = 0.9 * card.variance[kind] + variance


@compiled_in_place
def _pool_outcome(pool: Any, place: int, now: Occasion, surprise: float, variance: float) -> None:
    """A pool's level moves like an Elo rating, by less the more is known of it."""
    information = pool.information[now.kind] = 0.995 * pool.information[now.kind] + variance
    pool.level[now.kind] += surprise / (_LEVEL_DAMPING[place] * information + _LEVEL_PRIOR[place])
    pool.time = now.time
    for kind in (now.kind, ANY):
        for index, rate in enumerate(FORM_RATES):
            pool.surprise[kind, index] = (1 - rate) * pool.surprise[kind, index] + surprise
            pool.variance[kind, index] = (1 - rate) * pool.variance[kind, index] + variance


@compiled_in_place
def put(row: Floats, start: int, values: Any) -> int:
    """Write values into a row, and say where the next ones go."""
    if start + len(values) > len(row):
        raise IndexError("more features than their row holds")
    for place in range(len(values)):
        row[start + place] = values[place]
    return start + len(values)
