"""A simulated learner, and what Anki's FSRS believes of them.

True memory follows FSRS-6, but time runs faster for a card of high hidden difficulty, and recent
study of related cards shifts the log-odds of recall. An unseen card counts as unknown.
"""

from math import exp, log
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from karl.arrays import Bools, Floats, Ints
from karl.compiled import compiled
from karl.history.history import History, Reviews
from karl.models.fsrs_dynamics import next_difficulty, next_stability, retrievability
from karl.research.simulation.relations import Exposure, Relations
from karl_shared.anki_data.records import AGAIN, DAY_SECONDS, EASY, GOOD, HARD


class AnswerBehaviour(NamedTuple):
    """How long a learner takes over an answer, and which grades they give."""

    first_seconds: float  # The mean time of a card's first answer.
    pass_seconds: float  # These two are on a later day than the card's last answer.
    failure_seconds: float
    step_pass_seconds: float  # These two are on the same day.
    step_failure_seconds: float
    time_slope: float  # How a pass's log time rises with the chance of failing.
    card_time_spread: float  # Standard deviations of log time, between cards and within one.
    answer_time_spread: float
    first_pass_rate: float
    step_pass_rate: float
    hard_share: float  # These two are shares of the passes.
    easy_share: float


class CardEffects(NamedTuple):
    """How much cards differ in difficulty, and what related cards share."""

    difficulty_spread: float  # The standard deviation of hidden difficulty, in log-odds.
    note_share: float = 0.0  # These two are shares of its variance.
    topic_share: float = 0.0
    note_transfer: float = 0.0  # Log-odds of recall for each unit of exposure.
    topic_transfer: float = 0.0


# `estimation.py` computes these two from real collections.
ANSWER_BEHAVIOUR = AnswerBehaviour(
    15.18, 11.24, 19.74, 12.74, 19.92, 0.8, 0.36, 0.73, 0.71, 0.9, 0.09, 0.03
)
CARD_EFFECTS = CardEffects(1.08, 0.28, 0.07, 0.38, -0.05)
LEARNERS = {"fsrs": CardEffects(CARD_EFFECTS.difficulty_spread), "topics": CARD_EFFECTS}


CARD = np.dtype(
    [
        ("hidden", float),  # The log of how much faster its time runs.
        ("slowness", float),  # The log of its answer time over the usual one.
        ("true_stability", float),
        ("stability", float),  # As Anki estimates it. It is 0 for an unseen card.
        ("difficulty", float),
        ("last_day", np.int64),
        ("fuzz", float),  # Anki's random stretch of the interval.
        ("days_studied", np.int64),
    ]
)
_ANSWER = np.dtype([("card", np.int64), ("rating", np.int64), ("seconds", float), ("step", bool)])
_MOST_ANSWERS = 8  # A card is answered at most this often in a day.
_STUDY_HOUR = 12
_USUAL_FAILURE_RATE = 0.1


class Start(NamedTuple):
    """What all of a simulation's learners start from."""

    history: History
    relations: Relations
    parameters: Floats  # FSRS's parameters, for both the learner's memory and Anki's scheduling.
    behaviour: AnswerBehaviour


class SimulatedLearner:
    """A card's nth study draws the same random numbers under every queue, to lessen noise."""

    def __init__(self, start: Start, effects: CardEffects, seed: int) -> None:
        history, relations, parameters, behaviour = start
        self.parameters, self.day_origin = parameters, history.day_origin
        self._behaviour, self._seed = behaviour, seed
        self._transfer_weights = np.array([effects.note_transfer, effects.topic_transfer])
        self._exposure = Exposure(relations)
        rng, count = np.random.default_rng(seed), len(history.cards)
        self.cards = np.zeros(count, CARD)
        self.cards["slowness"] = rng.normal(0, behaviour.card_time_spread, count)
        shares = effects.note_share, effects.topic_share
        groups = np.arange(count), *relations
        for share, group in zip((1 - sum(shares), *shares), groups, strict=True):
            spread = effects.difficulty_spread * share**0.5
            self.cards["hidden"] += rng.normal(0, spread, group.max() + 1)[group]
        _replay(self.cards, parameters, history.reviews.card, history.days, history.reviews.rating)
        self.day = int(history.days[-1]) + 1 if len(history.reviews) else 0

    @property
    def seen(self) -> Bools:
        return self.cards["stability"] > 0

    @property
    def now(self) -> float:
        """When today's study starts."""
        return self.day_origin + self.day * DAY_SECONDS + _STUDY_HOUR * 3600

    def true_recall(self) -> Floats:
        cards = self.cards
        elapsed = (self.day - cards["last_day"]) * np.exp(cards["hidden"])
        recall = self._recall(cards["true_stability"], elapsed)
        return np.where(self.seen, expit(logit(recall) + self._transfer()), 0)

    def anki_recall(self) -> Floats:
        return self._recall(self.cards["stability"], self.day - self.cards["last_day"])

    def due_days(self, retention: float) -> Ints:
        """Returns the days that Anki sets for a desired retention. Unseen cards' mean nothing."""
        power = -1 / self.parameters[20]
        interval = self.cards["stability"] * (retention**power - 1) / (0.9**power - 1)
        days = (interval * (1 + self.cards["fuzz"])).round().clip(min=1)
        return self.cards["last_day"] + days.astype(np.int64)

    def study_day(self, order: Ints, seconds: float) -> Reviews:
        """Answers cards, each through its learning steps, until the time is up. The day ends."""
        answers = np.zeros(_MOST_ANSWERS * len(order), _ANSWER)
        state = self.cards, self.parameters, self._behaviour, self._transfer(), self._seed
        answers = answers[: _study(*state, self.day, order, seconds, answers)]
        # However long the study, it is logged within its day.
        spent = answers["seconds"].cumsum()
        times = self.now + spent * min(1, DAY_SECONDS / 3 / spent.max(initial=1))
        card, rating, taken, step = (answers[name].copy() for name in _ANSWER.names or ())
        self._exposure.end_day(card)
        self.day += 1
        ids = (times * 1000).astype(np.int64)
        reset, hint = np.zeros(len(card), bool), np.zeros(len(card), np.int8)
        return Reviews(ids, card, times, rating, taken, step, reset, hint)

    def rest(self, days: int) -> None:
        self._exposure.wait(days)
        self.day += days

    def _transfer(self) -> Floats:
        if not self._transfer_weights.any():
            return np.zeros(len(self.cards))
        return self._exposure.levels() @ self._transfer_weights

    def _recall(self, stability: Floats, elapsed: Floats) -> Floats:
        curve: Any = retrievability.py_func  # Uncompiled, it takes whole arrays.
        return curve(self.parameters, stability.clip(min=1e-3), elapsed)


@compiled
def _study(
    cards: np.ndarray,
    w: Floats,
    behaviour: AnswerBehaviour,
    transfer: Floats,
    seed: int,
    day: int,
    order: Ints,
    seconds: float,
    answers: np.ndarray,
) -> int:
    count = 0
    time_variance = behaviour.card_time_spread**2 + behaviour.answer_time_spread**2
    for row in order:
        if seconds <= 0:
            break
        card = cards[row]
        rng = np.array([(seed * 1_000_003 + row) * 100_003 + card.days_studied], np.uint64)
        card.days_studied += 1
        card.fuzz = 0.2 * _uniform(rng) - 0.1
        unseen = card.stability == 0
        if unseen:
            recall = _shifted(behaviour.first_pass_rate, transfer[row] - card.hidden)
        else:
            elapsed = (day - card.last_day) * exp(card.hidden)
            recall = _shifted(retrievability(w, card.true_stability, elapsed), transfer[row])
        steps = 2 if unseen else 1  # Anki has two learning steps and one relearning step.
        passes_needed = steps
        for turn in range(_MOST_ANSWERS):
            passed, grade = _uniform(rng) < recall, _uniform(rng)
            rating = GOOD if passed else AGAIN
            if turn:
                usual = behaviour.step_pass_seconds if passed else behaviour.step_failure_seconds
            else:
                if passed and grade < behaviour.hard_share + behaviour.easy_share:
                    rating = HARD if grade < behaviour.hard_share else EASY
                slower = exp(behaviour.time_slope * (1 - recall - _USUAL_FAILURE_RATE))
                usual = behaviour.pass_seconds * slower if passed else behaviour.failure_seconds
                usual = behaviour.first_seconds if unseen else usual
            normal = (-2 * log(_uniform(rng))) ** 0.5 * np.cos(2 * np.pi * _uniform(rng))
            taken = usual * exp(
                card.slowness + behaviour.answer_time_spread * normal - time_variance / 2
            )
            answer = answers[count]
            answer.card, answer.rating, answer.seconds = row, rating, taken
            answer.step = unseen or turn > 0
            count, seconds = count + 1, seconds - taken
            _update_memory(card, w, day, rating)
            passes_needed = passes_needed - 1 if passed else steps
            if passes_needed == 0 or rating == EASY:
                break
            recall = _shifted(behaviour.step_pass_rate, -card.hidden)
    return count


@compiled
def _replay(cards: np.ndarray, w: Floats, rows: Ints, days: Ints, ratings: Ints) -> None:
    for place, row in enumerate(rows):
        _update_memory(cards[row], w, days[place], ratings[place])


@compiled
def _update_memory(card: np.record, w: Floats, day: int, rating: int) -> None:
    elapsed = float(day - card.last_day)
    true_elapsed = elapsed * exp(card.hidden)
    card.true_stability = next_stability(
        w, card.true_stability, card.difficulty, true_elapsed, rating
    )
    card.stability = next_stability(w, card.stability, card.difficulty, elapsed, rating)
    card.difficulty = next_difficulty(w, card.difficulty, rating)
    card.last_day = day


@compiled
def _shifted(chance: float, log_odds: float) -> float:
    return chance / (chance + (1 - chance) * exp(-log_odds))


@compiled
def _uniform(state: Ints) -> float:
    """SplitMix64, which unlike numpy's generators costs nothing to seed for each study."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    z = state[0]
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (((z ^ (z >> np.uint64(31))) >> np.uint64(12)) + 0.5) / 2.0**52
