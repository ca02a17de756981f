"""Equation 1. The student, each answer and each item have a row in one table, the memory."""

from typing import Literal, NamedTuple

import numpy as np

from karl.arrays import Bools, Floats, Ints
from karl.compiled import compiled
from karl.history.history import Cards, Reviews
from karl_shared.anki_data.records import MOST_HINT_SYLLABLES


class Parameters(NamedTuple):
    """The defaults were deployed in spring 2021. The first `TERMS` are the terms' weights."""

    student_performance: float = 0.721
    answer_performance: float = 0.268
    item_recency: float = 10.4
    answer_recency: float = 0.943
    practice_difficulty: float = 1.40
    failures: float = -0.178
    no_hint: float = -0.563
    one_syllable: float = 0.261
    two_syllables: float = 0.496
    student_performance_decay: float = 0.955
    answer_performance_decay: float = 0.794
    item_recency_decay: float = 0.519
    answer_recency_decay: float = 0.049


DEPLOYED = Parameters()
TERMS, DECAYS = 6, 9  # Where the intercepts begin, and the decays.

LongTerm = Literal["item", "answer"]  # Where practice difficulty and failures are counted.
# The columns of `Trials.rows`. The long-term terms come from the answer's row or the item's.
STUDENT, ANSWER, ITEM, LONG_TERM = range(4)
_PASSES, _FAILURES, _SHOWN, _ANSWERED, _DIFFICULTY, _FAILURE_COUNT = range(6)
BLANK_ROW = np.array([1, 1, -np.inf, -np.inf, 0, 0])  # One pass and failure are assumed.
_LONGEST_ANSWER_SECONDS = 120.0
_LEAST_COUNT = 1e-12  # Without it, a long run of one outcome decays the other's count to 0.
_USUAL_SECONDS = 8.0  # Stands in for an answer's unknown duration.
_MOST_LOGIT = 30.0


class Trials(NamedTuple):
    rows: Ints  # [trial, level]
    shown: Floats
    answered: Floats
    passed: Bools
    hint: Ints

    def take(self, which: slice | Ints | Bools) -> "Trials":
        return Trials._make(column[which] for column in self)


def card_rows(cards: Cards, long_term: LongTerm) -> Ints:
    """Returns memory rows as [card, level]. Row 0 is the student; items and answers follow."""
    items = np.arange(1, len(cards) + 1)
    numbers: dict[str | int, int] = {}
    # A card with no back shares its answer with none.
    keys = (" ".join(back.casefold().split()) or row for row, back in enumerate(cards.backs))
    answers = np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)
    answers += len(cards) + 1
    counted = items if long_term == "item" else answers
    return np.stack([np.zeros_like(items), answers, items, counted], axis=1)


def shown_at(reviews: Reviews) -> Floats:
    return reviews.time - np.nan_to_num(reviews.seconds, nan=_USUAL_SECONDS)


def trials_of(reviews: Reviews, rows: Ints) -> Trials:
    hint = reviews.hint.clip(0, MOST_HINT_SYLLABLES).astype(np.int64)
    answered = np.array(reviews.time, np.float64)
    return Trials(rows[reviews.card], shown_at(reviews), answered, reviews.passed, hint)


def blank_memory(rows: int) -> Floats:
    return np.tile(BLANK_ROW, (rows, 1))


@compiled
def _recency(seconds: float, decay: float) -> float:
    return (1 + max(seconds, 0.0)) ** -decay if seconds < np.inf else 0.0


@compiled
def _logit(
    parameters: Floats, memory: Floats, rows: Ints, at: float, hint: int, terms: Floats
) -> float:
    """Returns the log-odds of a pass, and writes the terms' values into `terms`."""
    student, answer, item = rows[STUDENT], rows[ANSWER], rows[ITEM]
    # `at` is the time of the answer, and would give away how long it took. So a card counts as
    # shown when the card before it was answered.
    shown = max(memory[student, _ANSWERED], at - _LONGEST_ANSWER_SECONDS)
    terms[0] = np.log(memory[student, _PASSES] / memory[student, _FAILURES])
    terms[1] = np.log(memory[answer, _PASSES] / memory[answer, _FAILURES])
    terms[2] = _recency(shown - memory[item, _SHOWN], parameters[DECAYS + ITEM])
    terms[3] = _recency(shown - memory[answer, _SHOWN], parameters[DECAYS + ITEM + 1])
    terms[4] = memory[rows[LONG_TERM], _DIFFICULTY]
    terms[5] = memory[rows[LONG_TERM], _FAILURE_COUNT]
    logit = parameters[TERMS + hint]
    for term in range(TERMS):
        logit += parameters[term] * terms[term]
    return min(max(logit, -_MOST_LOGIT), _MOST_LOGIT)


@compiled
def apply_trials(parameters: Floats, memory: Floats, trials: Trials) -> tuple[Floats, Floats]:
    """Changes `memory`. Returns each trial's log-odds and terms, from the trials before it."""
    rows, shown, answered, passed, hint = trials
    logits, terms = np.empty(len(rows)), np.empty((len(rows), TERMS))
    for n in range(len(rows)):
        logits[n] = _logit(parameters, memory, rows[n], answered[n], hint[n], terms[n])
        p = 1 / (1 + np.exp(-logits[n]))
        for level in (STUDENT, ANSWER, ITEM):
            row = rows[n, level]
            if level != ITEM:
                decay = parameters[DECAYS + level]
                passes, failures = decay * memory[row, _PASSES], decay * memory[row, _FAILURES]
                memory[row, _PASSES] = max(passes + passed[n], _LEAST_COUNT)
                memory[row, _FAILURES] = max(failures + (not passed[n]), _LEAST_COUNT)
            memory[row, _SHOWN], memory[row, _ANSWERED] = shown[n], answered[n]
            memory[row, _DIFFICULTY] += p * (1 - p) * passed[n]
            memory[row, _FAILURE_COUNT] += not passed[n]
    return logits, terms


@compiled
def predict(parameters: Floats, memory: Floats, rows: Ints, times: Floats, hint: int) -> Floats:
    """Returns the log-odds as [card, time]."""
    logits, terms = np.empty((len(rows), len(times))), np.empty(TERMS)
    for card in range(len(rows)):
        for place, at in enumerate(times):
            logits[card, place] = _logit(parameters, memory, rows[card], at, hint, terms)
    return logits


@compiled
def replay(parameters: Floats, memory: Floats, trials: Trials, asked: Ints, known: Ints) -> Floats:
    """Returns the log-odds of trial `asked[i]`, after the first `known[i]` trials."""
    rows, shown, answered, passed, hint = trials
    logits, terms, done = np.empty(len(asked)), np.empty(TERMS), 0
    for place, n in enumerate(asked):
        new = slice(done, known[place])
        part = Trials(rows[new], shown[new], answered[new], passed[new], hint[new])
        apply_trials(parameters, memory, part)
        logits[place] = _logit(parameters, memory, rows[n], answered[n], hint[n], terms)
        done = known[place]
    return logits


def sigmoid(logits: Floats) -> Floats:
    return 1 / (1 + np.exp(-logits))
