"""`mofacts`, as the catalogue names it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from msgspec import Meta

from karl.arrays import Floats, Ints
from karl.history.history import History
from karl.models.family import Setup
from karl.models.mofacts.equation import DEPLOYED, Parameters, blank_memory, chance, replay
from karl.models.mofacts.fitting import fit
from karl.models.mofacts.levels import LongTerm, Pool, card_rows, trials_of
from karl.models.mofacts.student import Student


@dataclass(frozen=True)
class Options:
    latest: Annotated[int, Meta(ge=0)] = 30_000  # Reviews fitted for each learner, or 0 for all.
    long_term: LongTerm = "item"  # As deployed. The paper's text says the answer.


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
        return chance(replay(np.array(self.parameters), memory, trials, asked, known))


class Family:
    def __init__(self, options: Options, setup: Setup) -> None:
        self._options = options

    def fit(self, histories: Sequence[History]) -> Fitted:
        long_term = self._options.long_term
        if not (studied := [history for history in histories if len(history.reviews)]):
            return Fitted(DEPLOYED, long_term)
        return Fitted(fit(Pool.of(studied, long_term), self._options.latest).parameters, long_term)
