"""Other learners' answers to the same cards, for features 7.5 to 7.7 and 7.12."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from karl.arrays import Floats, Ints
from karl.history.history import Cards, History

_SPAN = 2**44  # This many milliseconds last until the year 2527.


class OthersAnswers(NamedTuple):
    """Other learners' answers to one learner's cards."""

    keys: Ints  # Each answer's card and time in one number, sorted.
    passes: Ints  # How many of the first n answers passed.

    def counts(self, cards: Ints, before: Floats) -> tuple[Ints, Ints]:
        """Counts each card's passes, and all its answers, before a time."""
        if not len(self.keys):
            return self.passes, self.passes
        first, stop = (np.searchsorted(self.keys, _keys(cards, at)) for at in (np.zeros(1), before))
        return self.passes[stop] - self.passes[first], stop - first


class Crowd:
    """Learners share a card if it has the same text on both sides, and none of their other cards
    has. Ids would not do, as private collections and logs number their cards for themselves."""

    def __init__(self, histories: Sequence[History] = ()) -> None:
        self._numbers: dict[str, int] = {}
        self._learners: dict[str, int] = {}
        parts = [np.empty((4, 0))]
        for history in histories:
            if (name := history.fingerprint) in self._learners:
                continue
            learner = self._learners[name] = len(self._learners)
            numbers, reviews = np.full(len(history.cards), -1), history.reviews
            for text, row in _rows_by_text(history.cards).items():
                numbers[row] = self._numbers.setdefault(text, len(self._numbers))
            who = np.full(len(reviews), learner)
            parts.append(np.stack([numbers[reviews.card], who, reviews.time, reviews.passed]))
        answers = np.concatenate(parts, axis=1)
        self._answers = answers[:, answers[0] >= 0]

    def others(self, history: History) -> OthersAnswers:
        rows = np.full(len(self._numbers), -1)
        if self._numbers:
            for text, row in _rows_by_text(history.cards).items():
                if text in self._numbers:
                    rows[self._numbers[text]] = row
        number, learner, time, passed = self._answers
        cards = rows[number.astype(int)]
        shared = (cards >= 0) & (learner != self._learners.get(history.fingerprint, -1))
        keys = _keys(cards[shared], time[shared])
        order = np.argsort(keys)
        return OthersAnswers(keys[order], np.append(0, passed[shared][order].astype(int).cumsum()))


def _rows_by_text(cards: Cards) -> dict[str, int]:
    uses = Counter(cards.texts)
    return {text: row for row, text in enumerate(cards.texts) if text and uses[text] == 1}


def _keys(cards: Ints, times: Floats) -> Ints:
    return cards * _SPAN + np.rint(times * 1000).clip(0, _SPAN - 1).astype(np.int64)
