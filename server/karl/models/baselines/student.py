"""Student models that keep their memory in a table, and the base classes of the baselines."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

import numpy as np

from karl.arrays import Floats, Ints
from karl.history.history import History, Reviews
from karl.models.baselines.states import NO_TOTALS, PastStates, Totals, UpdateRule, replay, supposed
from karl.models.family import Setup
from karl.models.interface import UNDO_DEPTH, Forecast


class TableStudent(ABC):
    """A student model in which a review changes a few rows of a table, so it is cheap to undo."""

    def __init__(self, blank_row: Floats, rows: int) -> None:
        self._blank_row, self._table = blank_row, np.tile(blank_row, (rows, 1))
        self._totals = NO_TOTALS
        self._undo: deque[tuple[Totals, Ints, Floats]] = deque(maxlen=UNDO_DEPTH)

    @property
    def _count(self) -> int:
        return int(self._totals.reviews[0])

    def observe(self, reviews: Reviews) -> None:
        if not len(reviews):
            return
        if self._count:  # The blank table needs no saving.
            rows = np.unique(self._changed_rows(reviews))
            self._undo.append((self._totals, rows, self._table[rows]))
        self._apply(reviews)
        self._totals = self._totals.after(reviews)

    def rewind(self, count: int) -> int:
        while self._count > count and self._undo:
            self._totals, rows, values = self._undo.pop()
            self._table[rows] = values
        if self._count > count:
            self._table[:], self._totals = self._blank_row, NO_TOTALS
        return self._count

    @contextmanager
    def supposing(self, card: int, at: float, *, passed: bool) -> Iterator[None]:
        count = self._count
        self.observe(supposed(np.array([card]), at, passed=passed))
        try:
            yield
        finally:
            self.rewind(count)

    def _changed_rows(self, reviews: Reviews) -> Ints:
        return reviews.card

    @abstractmethod
    def _apply(self, reviews: Reviews) -> None:
        """Updates the table with these reviews."""


class RuleStudent(TableStudent):
    """A `LiveModel` whose table holds each card's state under a rule."""

    def __init__(self, rule: UpdateRule, cards: int) -> None:
        super().__init__(np.zeros(rule.width), cards)
        self._rule = rule

    def recall(self, cards: Ints, at: float) -> Floats:
        rows, times = np.asarray(cards, np.int64), np.array([at], float)
        return self._curves(rows, [(self._table[rows], self._totals)], times)[0, :, 0]

    def forecast(self, cards: Ints, now: float, times: Floats) -> Forecast:
        rows = np.asarray(cards, np.int64)
        states, totals = self._table[rows], self._totals
        answers = (supposed(rows, now, passed=passed) for passed in (True, False))
        answered = [(self._rule.answered(states, a), totals.after(a[:1])) for a in answers]
        cases = [(states, totals), *answered]
        return Forecast.of(*self._curves(rows, cases, np.array([now, *times], float)))

    def _apply(self, reviews: Reviews) -> None:
        replay(self._rule, self._table, reviews)

    @abstractmethod
    def _curves(self, cards: Ints, cases: list[tuple[Floats, Totals]], times: Floats) -> Floats:
        """Returns recall as [case, card, time]. A case gives the cards' states and the totals."""


class FittedCurve(UpdateRule):
    """A `Fitted` that predicts from a card's own state, and says nothing of unseen cards."""

    @abstractmethod
    def recall(self, states: Floats, totals: Totals, at: Floats) -> Floats:
        """Returns the recall of studied cards. `at` is one time, or one for each."""

    def for_learner(self, history: History) -> Self:
        return self

    def student(self, history: History) -> "CurveStudent":
        return CurveStudent(self.for_learner(history), len(history.cards))

    def past_recall(self, history: History, asked: Ints, known: Ints) -> Floats:
        curve, reviews = self.for_learner(history), history.reviews
        past = PastStates(curve, len(history.cards), reviews)
        states = past.states(reviews.card[asked], known)
        studied, recall = states.any(axis=1), np.full(len(asked), np.nan)
        totals, times = past.totals.take(known[studied]), reviews.time[asked[studied]]
        recall[studied] = curve.recall(states[studied], totals, times)
        return recall


class CurveStudent(RuleStudent):
    _rule: FittedCurve

    def _curves(self, cards: Ints, cases: list[tuple[Floats, Totals]], times: Floats) -> Floats:
        recall = np.zeros((len(cases), len(cards), len(times)))
        for case, (states, totals) in enumerate(cases):
            studied = states.any(axis=1)
            for place, at in enumerate(times[:, None]):
                recall[case, studied, place] = self._rule.recall(states[studied], totals, at)
        return recall


@dataclass(frozen=True)
class Options:
    """No baseline has anything to set."""


@dataclass(frozen=True)
class Baseline:
    """Gives a baseline's `Family` the constructor that the catalogue calls."""

    options: Options
    setup: Setup
