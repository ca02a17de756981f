"""The student model of any baseline that predicts from a card's own state."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

import numpy as np

from karl.arrays import Floats, Ints
from karl.history.history import History, Reviews
from karl.models.baselines.states import Ledger, Rule, Tally, Trail, supposed
from karl.models.interface import Forecast


class Curve(Rule, Protocol):
    def recall(self, states: Floats, tally: Tally, at: Floats) -> Floats:
        """Of studied cards. `at` is one time, or one for each."""


class LedgerStudent(ABC):
    """A `LiveModel`, once it is given a `forecast` and a `recall`."""

    def __init__(self, rule: Rule, cards: int) -> None:
        self._ledger = Ledger(rule, cards)

    def observe(self, reviews: Reviews) -> None:
        self._ledger.observe(reviews)

    def rewind(self, count: int) -> int:
        return self._ledger.rewind(count)

    def recall(self, cards: Ints, at: float) -> Floats:
        rows = np.asarray(cards, np.int64)
        present = self._ledger.states[rows], self._ledger.tally
        return self._curves(rows, [present], np.array([at], float))[0, :, 0]

    def forecast(self, cards: Ints, now: float, times: Floats) -> Forecast:
        rows = np.asarray(cards, np.int64)
        outcomes = self._ledger.outcomes(rows, now)
        return Forecast.of(*self._curves(rows, outcomes, np.array([now, *times], float)))

    @contextmanager
    def supposing(self, card: int, at: float, *, passed: bool) -> Iterator[None]:
        count = len(self._ledger)
        self.observe(supposed(np.array([card]), at, passed=passed))
        try:
            yield
        finally:
            self.rewind(count)

    @abstractmethod
    def _curves(self, cards: Ints, cases: list[tuple[Floats, Tally]], times: Floats) -> Floats:
        """Recall as [case, card, time]. A case gives the cards' states and the tally."""


class CurveStudent(LedgerStudent):
    def __init__(self, curve: Curve, cards: int) -> None:
        super().__init__(curve, cards)
        self._curve = curve

    def _curves(self, cards: Ints, cases: list[tuple[Floats, Tally]], times: Floats) -> Floats:
        recall = np.empty((len(cases), len(cards), len(times)))
        for case, (states, tally) in enumerate(cases):
            studied = states.any(axis=1)
            recall[case, ~studied] = 0
            for place, at in enumerate(times[:, None]):
                recall[case, studied, place] = self._curve.recall(states[studied], tally, at)
        return recall


class FittedCurve(ABC):
    """A `Fitted` that has nothing to say of unseen cards."""

    @abstractmethod
    def curve(self, history: History) -> Curve: ...

    def student(self, history: History) -> CurveStudent:
        return CurveStudent(self.curve(history), len(history.cards))

    def past_recall(self, history: History, asked: Ints, known: Ints) -> Floats:
        curve, reviews = self.curve(history), history.reviews
        trail = Trail(curve, len(history.cards), reviews)
        states = trail.states(reviews.card[asked], known)
        studied, recall = states.any(axis=1), np.full(len(asked), np.nan)
        tallies, times = trail.tallies.take(known[studied]), reviews.time[asked[studied]]
        recall[studied] = curve.recall(states[studied], tallies, times)
        return recall
