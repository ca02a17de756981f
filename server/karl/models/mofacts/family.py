"""`mofacts` in the catalogue: its options, its fitted parameters and its live student."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from msgspec import Meta

from karl.arrays import Floats, Ints
from karl.history.history import History, Reviews
from karl.models.baselines.states import supposed
from karl.models.baselines.student import TableStudent
from karl.models.family import Setup
from karl.models.interface import Forecast
from karl.models.mofacts.equation import (
    BLANK_ROW,
    DEPLOYED,
    LongTerm,
    Parameters,
    apply_trials,
    blank_memory,
    card_rows,
    predict,
    replay,
    sigmoid,
    trials_of,
)
from karl.models.mofacts.fitting import Pool, fit


@dataclass(frozen=True)
class Options:
    latest: Annotated[int, Meta(ge=0)] = 30_000  # Reviews fitted for each learner, or 0 for all.
    long_term: LongTerm = "item"  # As deployed. The paper's text says the answer.


class Student(TableStudent):
    """A `LiveModel` of one learner. `rows` are those of `card_rows`."""

    def __init__(self, parameters: Parameters, rows: Ints) -> None:
        super().__init__(BLANK_ROW, rows.max(initial=0) + 1)
        self._parameters, self._rows = np.array(parameters), rows

    def recall(self, cards: Ints, at: float) -> Floats:
        return self._curves(self._table, self._rows[cards], np.array([at]))[:, 0]

    def forecast(self, cards: Ints, now: float, times: Floats) -> Forecast:
        rows, times = self._rows[cards], np.array([now, *times])
        # Each card is answered in a copy of its own rows, the student's included.
        own = np.arange(len(rows))[:, None] * 3 + (rows[:, :, None] == rows[:, None]).argmax(2)

        def after(passed: bool) -> Floats:
            memory = self._table[rows[:, :3].ravel()]
            answers = supposed(np.arange(len(own)), now, passed=passed)
            apply_trials(self._parameters, memory, trials_of(answers, own))
            return self._curves(memory, own, times)

        return Forecast.of(self._curves(self._table, rows, times), after(True), after(False))

    def _changed_rows(self, reviews: Reviews) -> Ints:
        return self._rows[reviews.card]

    def _apply(self, reviews: Reviews) -> None:
        apply_trials(self._parameters, self._table, trials_of(reviews, self._rows))

    def _curves(self, memory: Floats, rows: Ints, times: Floats) -> Floats:
        return sigmoid(predict(self._parameters, memory, rows, np.array(times, np.float64), 0))


@dataclass(frozen=True)
class Fitted:
    parameters: Parameters
    long_term: LongTerm

    def student(self, history: History) -> Student:
        return Student(self.parameters, card_rows(history.cards, self.long_term))

    def past_recall(self, history: History, asked: Ints, known: Ints) -> Floats:
        rows = card_rows(history.cards, self.long_term)
        memory, trials = blank_memory(rows.max(initial=0) + 1), trials_of(history.reviews, rows)
        asked, known = np.array(asked, np.int64), np.array(known, np.int64)
        return sigmoid(replay(np.array(self.parameters), memory, trials, asked, known))


class Family:
    def __init__(self, options: Options, setup: Setup) -> None:
        self._options = options

    def fit(self, histories: Sequence[History]) -> Fitted:
        long_term = self._options.long_term
        if not (studied := [history for history in histories if len(history.reviews)]):
            return Fitted(DEPLOYED, long_term)
        return Fitted(fit(Pool.of(studied, long_term), self._options.latest).parameters, long_term)
