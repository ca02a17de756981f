"""Which k studied cards go with a card: the most alike, or the latest. Never the card itself."""

from typing import Protocol

import numpy as np

from karl.arrays import Bools, Ints
from karl.models.paper.similarity import NONE, Similarity, best, places_of

_BLOCK = 64  # Newly studied cards between two searches, when a past is replayed.


class Retriever(Protocol):
    def take_in(self, cards: Ints) -> None:
        """The cards of further reviews."""

    def rewind(self, count: int) -> None: ...

    def retrieve(self, cards: Ints, known: Ints) -> Ints:
        """As [card, k], best first, after `known` reviews, which never falls. -1 is no card."""


class MostAlike:
    """Each card's best are kept, so it meets each studied card about once."""

    def __init__(self, similarity: Similarity, has_text: Bools, k: int) -> None:
        self._similarity, self._has_text, self._k = similarity, has_text, k
        self._reviews = 0
        self._studied = np.empty(0, np.int64)  # In order of first review, which gives a place.
        self._first_review = np.empty(0, np.int64)
        self._waiting = has_text.copy()
        self._best = np.full((len(has_text), k + 1), NONE)  # One spare, for the card itself.
        self._searched = np.zeros(len(has_text), np.int64)  # How many places `_best` covers.

    def take_in(self, cards: Ints) -> None:
        distinct, firsts = np.unique(cards, return_index=True)
        if len(firsts := np.sort(firsts[self._waiting[distinct]])):
            self._studied = np.append(self._studied, cards[firsts])
            self._first_review = np.append(self._first_review, self._reviews + firsts)
            self._waiting[distinct] = False
        self._reviews += len(cards)

    def rewind(self, count: int) -> None:
        self._reviews = count
        kept = int(np.searchsorted(self._first_review, count))
        if kept < len(self._studied):
            self._waiting[self._studied[kept:]] = True
            self._studied, self._first_review = self._studied[:kept], self._first_review[:kept]
            ahead = np.flatnonzero(self._searched > kept)
            spoilt = (places_of(self._best[ahead]) >= kept).any(axis=1)
            self._searched[ahead] = np.where(spoilt, 0, kept)

    def retrieve(self, cards: Ints, known: Ints) -> Ints:
        found = np.full((len(cards), self._k + 1), -1)
        counts = np.searchsorted(self._first_review, known)
        asking = np.flatnonzero(self._has_text[cards] & (counts > 0))
        for part in np.split(asking, np.flatnonzero(np.diff(counts[asking] // _BLOCK)) + 1):
            if len(part):
                places = places_of(self._ranked(cards[part], counts[part]))
                found[part] = np.where(places < 0, -1, self._studied[places])
        return _without_own(found, cards)

    def _ranked(self, cards: Ints, counts: Ints) -> Ints:
        """Each card's best among the first `counts` places, which differ by less than a block."""
        first, last = int(counts[0]), int(counts[-1])
        distinct, which = np.unique(cards, return_inverse=True)
        self._search(distinct, first)
        ranks = self._best[cards]
        if first < last:
            newer = self._similarity.ranks(distinct, self._studied[first:last], first)[which]
            newer[np.arange(first, last) >= counts[:, None]] = NONE
            ranks = best(np.hstack([ranks, newer]), self._k + 1)
        return np.sort(ranks, axis=1)[:, ::-1]

    def _search(self, cards: Ints, count: int) -> None:
        """Cards that lag about equally far are searched for together."""
        behind = cards[self._searched[cards] < count]
        lags = np.log2(count - self._searched[behind]).astype(int)
        for lag in np.unique(lags):
            some = behind[lags == lag]
            first = int(self._searched[some].min())
            held = np.where(places_of(self._best[some]) < first, self._best[some], NONE)
            found = self._similarity.search(some, self._studied[first:count], first, self._k + 1)
            self._best[some] = best(np.hstack([held, found]), self._k + 1)
            self._searched[some] = count


class Latest:
    """The past-k of appendix A.5."""

    def __init__(self, k: int) -> None:
        self._reviews = 0
        self._latest = np.full((1, k + 1), -1, np.int32)  # After each count of reviews.

    def take_in(self, cards: Ints) -> None:
        stop, width = self._reviews + len(cards) + 1, self._latest.shape[1]
        if stop > len(self._latest):
            self._latest = np.resize(self._latest, (2 * stop, width))
        latest = self._latest[self._reviews].tolist()
        for card in cards.tolist():
            latest = [card, *(other for other in latest if other != card)][:width]
            self._reviews += 1
            self._latest[self._reviews] = latest

    def rewind(self, count: int) -> None:
        self._reviews = count

    def retrieve(self, cards: Ints, known: Ints) -> Ints:
        return _without_own(self._latest[known].astype(np.int64), cards)


def _without_own(found: Ints, cards: Ints) -> Ints:
    """One column fewer."""
    from_own = (found == cards[:, None]).cumsum(axis=1)[:, :-1] > 0
    return np.where(from_own, found[:, 1:], found[:, :-1])
