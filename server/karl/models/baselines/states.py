"""A row of numbers for each card, changed by a rule at each answer: live, or over a whole past."""

from collections import deque
from typing import NamedTuple, Protocol

import numpy as np

from karl.arrays import Floats, Ints
from karl.history.history import Reviews
from karl.models.interface import UNDO_DEPTH
from karl_shared.anki_data.records import AGAIN, GOOD

_SITTING_SECONDS = 600


class Rule(Protocol):
    @property
    def width(self) -> int:
        """Of a state. That of a card never studied is all zeros."""

    def answered(self, states: Floats, reviews: Reviews) -> Floats:
        """Each row of `states` after the review in the same place."""


class Tally(NamedTuple):
    """Over all of a learner's cards. Each is one number, or one for each prediction."""

    reviews: Floats
    passes: Floats
    seconds: Floats
    latest: Floats

    def shown_at(self, at: Floats | float) -> Floats:
        """A review is dated by its answer, so within a sitting its time would give away its
        duration, and with that its outcome. The card was shown at the answer before."""
        return np.where(at - self.latest < _SITTING_SECONDS, self.latest, at)

    def running(self, reviews: Reviews) -> "Tally":
        """After none of the reviews, after one, and so on."""
        gains = np.ones(len(reviews)), reviews.passed, np.nan_to_num(reviews.seconds)
        sums = (np.append(start, gain).cumsum() for start, gain in zip(self, gains, strict=False))
        return Tally._make([*sums, np.append(self.latest, reviews.time)])

    def take(self, which: Ints | slice) -> "Tally":
        return Tally._make(column[which] for column in self)

    def after(self, reviews: Reviews) -> "Tally":
        return self.running(reviews).take(np.array([-1]))


def _no_tally() -> Tally:
    return Tally(*np.zeros((4, 1)))


def supposed(cards: Ints, at: float, *, passed: bool) -> Reviews:
    """An answer to each card, of which only the outcome is known."""
    facts = int(at * 1000), float(at), GOOD if passed else AGAIN, np.nan, False, False, 0
    ids, *others = (np.full(len(cards), fact) for fact in facts)
    return Reviews(ids, np.asarray(cards, np.int64), *others)


class Ledger:
    """The present states, with a way back."""

    def __init__(self, rule: Rule, cards: int) -> None:
        self._rule = rule
        self.states = np.zeros((cards, rule.width))
        self.tally = _no_tally()
        self._undo: deque[tuple[Tally, Ints, Floats]] = deque(maxlen=UNDO_DEPTH)

    def __len__(self) -> int:
        return int(self.tally.reviews[0])

    def observe(self, reviews: Reviews) -> None:
        if len(reviews):
            cards = np.unique(reviews.card)
            self._undo.append((self.tally, cards, self.states[cards]))
            _replay(self._rule, self.states, reviews)
            self.tally = self.tally.after(reviews)

    def rewind(self, count: int) -> int:
        while len(self) > count and self._undo:
            self.tally, cards, states = self._undo.pop()
            self.states[cards] = states
        if len(self) > count:
            self.states[:], self.tally = 0, _no_tally()
        return len(self)

    def outcomes(self, cards: Ints, now: float) -> list[tuple[Floats, Tally]]:
        """The cards' states and the tally, if each card alone were left, passed or failed."""
        states = self.states[cards]
        answers = (supposed(cards, now, passed=passed) for passed in (True, False))
        answered = [(self._rule.answered(states, a), self.tally.after(a[:1])) for a in answers]
        return [(states, self.tally), *answered]


class Trail:
    """The states as they were after any count of reviews."""

    def __init__(self, rule: Rule, cards: int, reviews: Reviews) -> None:
        after = _replay(rule, np.zeros((cards, rule.width)), reviews)
        by_card = np.argsort(reviews.card, kind="stable")
        self._stride = len(reviews) + 1
        self._keys = reviews.card[by_card] * self._stride + by_card
        self._states = np.vstack([np.zeros(rule.width), after[by_card]])
        self.tallies = _no_tally().running(reviews)

    def states(self, cards: Ints, known: Ints) -> Floats:
        """A card of -1 was never studied."""
        first, stop = (np.searchsorted(self._keys, cards * self._stride + n) for n in (0, known))
        return self._states[np.where(first < stop, stop, 0)]


def _replay(rule: Rule, states: Floats, reviews: Reviews) -> Floats:
    """Updates `states`, and returns that after each review. All cards take their nth at once."""
    by_card = np.argsort(reviews.card, kind="stable")
    cards = reviews.card[by_card]
    turns = np.arange(len(cards)) - np.searchsorted(cards, cards)
    after = np.empty((len(reviews), rule.width))
    in_turn = by_card[np.argsort(turns, kind="stable")]
    for places in np.split(in_turn, np.bincount(turns).cumsum()[:-1]):
        part = reviews[places]
        after[places] = states[part.card] = rule.answered(states[part.card], part)
    return after
