"""Fits MoFaCTS's parameters by damped Fisher scoring, as offsets from the deployed ones."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from karl.arrays import Bools, Floats, Ints
from karl.history.history import History
from karl.models.mofacts.equation import (
    DECAYS,
    DEPLOYED,
    TERMS,
    LongTerm,
    Parameters,
    Trials,
    apply_trials,
    blank_memory,
    card_rows,
    sigmoid,
    trials_of,
)
from karl_shared.anki_data.records import DAY_SECONDS

_COUNT = len(DEPLOYED)
_RECENCIES, _HINTS = slice(2, 4), slice(TERMS + 1, DECAYS)
_PRIOR_SD, _INTERCEPT_PRIOR_SD = 0.3, 1.0  # Of the normal prior on the offsets.
_EPSILON = 1e-6  # The step of the finite differences.
_TOLERANCE = 0.01  # Fitting stops at a smaller gain in log-likelihood.
_MOST_STEPS = 40
_ROUNDS = 3  # The older trials are replayed this often, and each round has a share of the steps.
_SEMESTER_SECONDS = 182 * DAY_SECONDS
_MOST_SEMESTERS = 20


class Pool(NamedTuple):
    """The trials of many learners, each of whom has separate rows in the memory table."""

    trials: Trials
    later: Ints  # How many of its learner's trials follow each.
    semester: Ints  # Half-years before its learner's last trial.

    @classmethod
    def of(cls, histories: Sequence[History], long_term: LongTerm) -> "Pool":
        """Every history must have a review."""
        parts, first_row = [], 0
        for history in histories:
            rows, time = card_rows(history.cards, long_term) + first_row, history.reviews.time
            semester = ((time[-1] - time) // _SEMESTER_SECONDS).clip(0, _MOST_SEMESTERS)
            later = np.arange(len(time))[::-1]
            parts.append((*trials_of(history.reviews, rows), later, semester.astype(np.int64)))
            first_row = rows.max() + 1
        *columns, later, semester = map(np.concatenate, zip(*parts, strict=True))
        return cls(Trials(*columns), later, semester)


class Fit(NamedTuple):
    parameters: Parameters
    semesters: Floats  # The intercepts of prior semesters, latest first. Predictions use none.


def fit(pool: Pool, latest: int) -> Fit:
    """Fits each learner's `latest` trials, or all for 0. Older ones still shape the terms."""
    used = pool.later < (latest or len(pool.later))
    older, trials, semester = pool.trials.take(~used), pool.trials.take(used), pool.semester[used]
    offsets = np.zeros(_COUNT + semester.max())
    rounds = 1 if used.all() else _ROUNDS
    for _ in range(rounds):
        memory = blank_memory(pool.trials.rows.max() + 1)
        apply_trials(_parameters(offsets), memory, older)
        offsets = _maximise(offsets, memory, trials, semester, _MOST_STEPS // rounds)
    return Fit(Parameters(*_parameters(offsets).tolist()), offsets[_COUNT:])


def log_likelihood(passed: Bools, logits: Floats) -> float:
    return float(-np.logaddexp(0, np.where(passed, -logits, logits)).sum())


def _parameters(offsets: Floats) -> Floats:
    """Whatever the offsets, recall falls with time and decays lie between 0 and 1."""
    deployed = np.array(DEPLOYED)
    values = deployed + offsets[:_COUNT]
    values[_RECENCIES] = deployed[_RECENCIES] * np.exp(offsets[_RECENCIES])
    values[_HINTS] += offsets[TERMS]  # Hint intercepts move with the plain one, even if unused.
    values[DECAYS:] = sigmoid(offsets[DECAYS:_COUNT] - np.log(1 / deployed[DECAYS:] - 1))
    return values


def _maximise(
    offsets: Floats, memory: Floats, trials: Trials, semester: Ints, steps: int
) -> Floats:
    in_use, rows = np.unique(trials.rows, return_inverse=True)
    memory, trials = memory[in_use], trials._replace(rows=rows)
    precision = np.full(len(offsets), _PRIOR_SD**-2)
    precision[TERMS] = _INTERCEPT_PRIOR_SD**-2

    def logits_at(offsets: Floats) -> Floats:
        logits, _ = apply_trials(_parameters(offsets), memory.copy(), trials)
        return logits + np.append(0, offsets[_COUNT:])[semester]

    def objective(offsets: Floats) -> float:
        return log_likelihood(trials.passed, logits_at(offsets)) - precision @ offsets**2 / 2

    indicators = semester == np.arange(1, len(offsets) - _COUNT + 1)[:, None]
    for _ in range(steps):
        # Practice difficulty feeds predictions back in, so each slope takes a replay of its own.
        logits, shifts = logits_at(offsets), _EPSILON * np.eye(_COUNT, len(offsets))
        slopes = np.vstack(
            [*((logits_at(offsets + n) - logits) / _EPSILON for n in shifts), indicators]
        )
        p = sigmoid(logits)
        information = (slopes * (p * (1 - p))) @ slopes.T + np.diag(precision)
        gradient = slopes @ (trials.passed - p) - precision * offsets
        offsets, gain = _step(objective, offsets, gradient, information)
        if gain < _TOLERANCE:
            break
    return offsets


def _step(
    objective: Callable[[Floats], float], offsets: Floats, gradient: Floats, information: Floats
) -> tuple[Floats, float]:
    """Takes the least damped step that gains, and returns the new offsets and the gain."""
    before = objective(offsets)
    for damping in (0, *4.0 ** np.arange(12)):
        step = np.linalg.solve(information + damping * np.eye(len(offsets)), gradient)
        if np.abs(step).max() < 3 and (gain := objective(offsets + step) - before) > 0:
            return offsets + step, gain
    return offsets, 0
