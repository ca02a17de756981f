"""A card's state is a row of numbers that a rule updates at each answer."""

from typing import NamedTuple, Protocol

import numpy as np

from karl.arrays import Floats, Ints
from karl.history.history import Reviews
from karl_shared.anki_data.records import AGAIN, GOOD

_SESSION_SECONDS = 600


class UpdateRule(Protocol):
    @property
    def width(self) -> int:
        """How many numbers a state has. They are all zero for a card never studied."""

    def answered(self, states: Floats, reviews: Reviews) -> Floats:
        """Returns each row of `states` after the review in the same place."""


class Totals(NamedTuple):
    """Totals over all of a learner's cards. Each holds one number, or one for each prediction."""

    reviews: Floats
    passes: Floats
    seconds: Floats
    latest: Floats  # The time of the last review.

    def shown_at(self, at: Floats | float) -> Floats:
        """A review is dated by its answer, so within a session its time would give away its
        duration, and with that its outcome. The card was shown at the answer before."""
        return np.where(at - self.latest < _SESSION_SECONDS, self.latest, at)

    def running(self, reviews: Reviews) -> "Totals":
        """Returns the totals after none of the reviews, after one, and so on."""
        gains = np.ones(len(reviews)), reviews.passed, np.nan_to_num(reviews.seconds)
        sums = (np.append(start, gain).cumsum() for start, gain in zip(self, gains, strict=False))
        return Totals._make([*sums, np.append(self.latest, reviews.time)])

    def take(self, which: Ints | slice) -> "Totals":
        return Totals._make(column[which] for column in self)

    def after(self, reviews: Reviews) -> "Totals":
        return self.running(reviews).take(np.array([-1]))


NO_TOTALS = Totals(*np.zeros((4, 1)))


def supposed(cards: Ints, at: float, *, passed: bool) -> Reviews:
    """Makes up an answer to each card, of which only the outcome is known."""
    facts = int(at * 1000), float(at), GOOD if passed else AGAIN, np.nan, False, False, 0
    ids, *others = (np.full(len(cards), fact) for fact in facts)
    return Reviews(ids, np.asarray(cards, np.int64), *others)


class PastStates:
    """Looks up the states and the totals as they were after any count of reviews."""

    def __init__(self, rule: UpdateRule, cards: int, reviews: Reviews) -> None:
        after = replay(rule, np.zeros((cards, rule.width)), reviews)
        by_card = np.argsort(reviews.card, kind="stable")
        self._stride = len(reviews) + 1
        self._keys = reviews.card[by_card] * self._stride + by_card
        self._states = np.vstack([np.zeros(rule.width), after[by_card]])
        self.totals = NO_TOTALS.running(reviews)

    def states(self, cards: Ints, known: Ints) -> Floats:
        """Returns each card's state after `known` reviews. Card -1 counts as never studied."""
        first, stop = (np.searchsorted(self._keys, cards * self._stride + n) for n in (0, known))
        return self._states[np.where(first < stop, stop, 0)]


def replay(rule: UpdateRule, states: Floats, reviews: Reviews) -> Floats:
    """Updates `states`, and returns the state after each review. All nth reviews go at once."""
    by_card = np.argsort(reviews.card, kind="stable")
    cards = reviews.card[by_card]
    turns = np.arange(len(cards)) - np.searchsorted(cards, cards)
    after = np.empty((len(reviews), rule.width))
    in_turn = by_card[np.argsort(turns, kind="stable")]
    for places in np.split(in_turn, np.bincount(turns).cumsum()[:-1]):
        part = reviews[places]
        after[places] = states[part.card] = rule.answered(states[part.card], part)
    return after
