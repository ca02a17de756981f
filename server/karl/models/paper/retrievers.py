"""Retrieves k other studied cards for a card: the most similar, or the latest reviewed.

A retriever's `observe` takes the cards of further reviews. Its `retrieve` returns [card, k], best
first, as of the first `known[i]` reviews. `known` never falls, and -1 stands for no card.
"""

import numpy as np

from karl.arrays import Bools, Floats, Ints
from karl.history.history import Cards
from karl.models.paper.design import Design
from karl.models.paper.similarity import Bm25Index, InnerProductIndex
from karl.retrieval.neighbours import NeighbourIndex


class MostSimilar:
    def __init__(self, index: NeighbourIndex, has_text: Bools) -> None:
        self._index, self._has_text = index, has_text
        self._reviews = 0
        self._studied = np.empty(0, np.int64)  # The cards with text, in order of first review.
        self._first_review = np.empty(0, np.int64)

    def observe(self, cards: Ints) -> None:
        distinct, firsts = np.unique(cards, return_index=True)
        firsts = np.sort(firsts[self._has_text[distinct] & ~np.isin(distinct, self._studied)])
        self._studied = np.append(self._studied, cards[firsts])
        self._first_review = np.append(self._first_review, self._reviews + firsts)
        self._reviews += len(cards)

    def rewind(self, count: int) -> None:
        self._reviews, kept = count, self._first_review < count
        self._studied, self._first_review = self._studied[kept], self._first_review[kept]

    def retrieve(self, cards: Ints, known: Ints) -> Ints:
        return self._index.search(
            cards, self._studied, self._first_review.searchsorted(known)
        ).cards


class Latest:
    """The past-k retrieval of appendix A.5."""

    def __init__(self, k: int) -> None:
        self._reviews = 0
        self._latest = np.full((1, k + 1), -1, np.int32)  # A row for each count of reviews.

    def observe(self, cards: Ints) -> None:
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
        latest = self._latest[known]  # Its spare column makes up for leaving out the card itself.
        from_own = (latest == cards[:, None]).cumsum(axis=1)[:, :-1] > 0
        return np.where(from_own, latest[:, 1:], latest[:, :-1])


def retriever_of(design: Design, cards: Cards, vectors: Floats) -> MostSimilar | Latest:
    if design.retrieval == "past" or not design.k:
        return Latest(design.k)
    has_text = np.array(list(map(bool, cards.fronts)), bool)
    if design.retrieval == "bm25":
        return MostSimilar(Bm25Index(cards.fronts, has_text, design.k), has_text)
    return MostSimilar(InnerProductIndex(vectors, has_text, design.k), has_text)
