"""One learner under equation 1, live."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from karl.arrays import Floats, Ints
from karl.history.history import Reviews
from karl.models.interface import UNDO_DEPTH, Forecast
from karl.models.mofacts.equation import (
    Parameters,
    Trials,
    blank_memory,
    chance,
    predict,
    take_in,
)
from karl.models.mofacts.levels import USUAL_SECONDS, trials_of


class _Checkpoint(NamedTuple):
    taken_in: int
    rows: Ints
    values: Floats


class Student:
    """A `LiveModel`. `rows` are those of `card_rows`."""

    def __init__(self, parameters: Parameters, rows: Ints) -> None:
        self._parameters, self._rows = np.array(parameters), rows
        self._memory = blank_memory(rows.max(initial=0) + 1)
        self._count = 0
        self._checkpoints: deque[_Checkpoint] = deque(maxlen=UNDO_DEPTH)

    def observe(self, reviews: Reviews) -> None:
        if not len(reviews):
            return
        trials = trials_of(reviews, self._rows)
        if self._count:
            self._checkpoints.append(self._checkpoint(trials))
        take_in(self._parameters, self._memory, trials)
        self._count += len(reviews)

    def rewind(self, count: int) -> int:
        while self._count > count and self._checkpoints:
            self._restore(self._checkpoints.pop())
        if self._count > count:
            self._count, self._memory = 0, blank_memory(len(self._memory))
        return self._count

    def recall(self, cards: Ints, at: float) -> Floats:
        return self._curves(self._memory, self._rows[cards], np.array([at]))[:, 0]

    def forecast(self, cards: Ints, now: float, times: Floats) -> Forecast:
        rows, times = self._rows[cards], np.array([now, *times])
        # Each card is answered in a copy of its own rows, the student's included.
        own = np.arange(len(rows))[:, None] * 3 + (rows[:, :, None] == rows[:, None]).argmax(2)

        def after(passed: bool) -> Floats:
            memory = self._memory[rows[:, :3].ravel()]
            take_in(self._parameters, memory, _supposed(own, now, passed))
            return self._curves(memory, own, times)

        return Forecast.of(self._curves(self._memory, rows, times), after(True), after(False))

    @contextmanager
    def supposing(self, card: int, at: float, *, passed: bool) -> Iterator[None]:
        trials = _supposed(self._rows[[card]], at, passed)
        checkpoint = self._checkpoint(trials)
        take_in(self._parameters, self._memory, trials)
        try:
            yield
        finally:
            self._restore(checkpoint)

    def _curves(self, memory: Floats, rows: Ints, times: Floats) -> Floats:
        return chance(predict(self._parameters, memory, rows, np.array(times, np.float64), 0))

    def _checkpoint(self, trials: Trials) -> _Checkpoint:
        rows = np.unique(trials.rows)
        return _Checkpoint(self._count, rows, self._memory[rows])

    def _restore(self, checkpoint: _Checkpoint) -> None:
        self._count, self._memory[checkpoint.rows] = checkpoint.taken_in, checkpoint.values


def _supposed(rows: Ints, at: float, passed: bool) -> Trials:
    answered, hint = np.full(len(rows), float(at)), np.zeros(len(rows), np.int64)
    return Trials(rows, answered - USUAL_SECONDS, answered, np.full(len(rows), passed), hint)
