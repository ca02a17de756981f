"""Retrieves k other studied cards for a card: the most similar, or the latest reviewed.

A retriever's `observe` takes the cards of further reviews. Its `retrieve` returns [card, k], best
first, as of the first `known[i]` reviews. `known` never falls, and -1 stands for no card.
"""

import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np

from karl.arrays import Bools, Floats, Ints
from karl.history.history import Cards
from karl.models.paper.design import Design
from karl.retrieval.neighbours import Candidates, NeighbourIndex, Neighbours, merge
from karl.retrieval.search import nearest

_GRID = 128  # On it, float32 sums are exact for vectors up to 32 long. BERT's are about 15.
_BM25_K1, _BM25_B = 1.5, 0.75
_PAIRS_AT_ONCE = 2**22


class MostSimilar:
    """Retrieves by an index. Of equally similar cards, the one studied first is taken."""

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


class ExactIndex(NeighbourIndex):
    """Scores every pair of cards, and offers keys in the order in which they were studied.

    Scores are whole numbers, so that no order of arithmetic can change them.
    """

    def __init__(self, has_text: Bools, k: int) -> None:
        super().__init__(has_text, k, np.float64(-np.inf))

    @abstractmethod
    def _scores(self, cards: Ints, keys: Ints) -> Floats:
        """Returns the similarities as [card, key]."""

    def _candidates(self, cards: Ints, keys: Ints) -> Iterator[Candidates]:
        for part in np.array_split(cards, len(cards) * len(keys) // _PAIRS_AT_ONCE + 1):
            yield part, self._scores(part, keys), np.tile(np.arange(len(keys)), (len(part), 1))

    def _add_recent(self, lists: Neighbours, cards: Ints, keys: Ints, counts: Ints) -> None:
        keys, (distinct, which) = keys[: counts[-1]], np.unique(cards, return_inverse=True)
        scores = self._scores(distinct, keys)[which]
        scores[(np.arange(len(keys)) >= counts[:, None]) | ~self._has_text[cards, None]] = -np.inf
        merge(*lists, np.arange(len(cards)), cards, np.tile(keys, (len(cards), 1)), scores)

    def _search_starts(self, compared: Ints, count: int) -> Ints:
        """Rounds each lag up to a power of two, so that a long replay makes few searches."""
        return (count - 2 ** np.ceil(np.log2(count - compared))).clip(min=0).astype(int)


class InnerProductIndex(ExactIndex):
    """The retrieval of section 4.1, by the inner product of BERT's vectors."""

    def __init__(self, vectors: Floats, has_text: Bools, k: int) -> None:
        super().__init__(has_text, k)
        self._vectors = np.rint(vectors * _GRID)

    def _scores(self, cards: Ints, keys: Ints) -> Floats:
        return self._vectors[cards] @ self._vectors[keys].T

    def _candidates(self, cards: Ints, keys: Ints) -> Iterator[Candidates]:
        if len(keys) > self._k + 1:
            scores, places = nearest(self._vectors[cards], self._vectors[keys], self._k + 2)
            # Many cards share a front, and FAISS's choice among equals depends on its other keys.
            tied = scores[:, -1] == scores[:, -2]
            order = np.flatnonzero(~tied)[:, None], places[~tied].argsort(axis=1)
            yield cards[~tied], scores[order], places[order]
            cards = cards[tied]
        if len(cards):
            yield from super()._candidates(cards, keys)


class Bm25Index(ExactIndex):
    """The BM25 of appendix A.7, with word frequencies from all of the learner's fronts."""

    def __init__(self, fronts: Sequence[str], has_text: Bools, k: int) -> None:
        from scipy import sparse  # The server in Anki has no SciPy, and no use for BM25.

        super().__init__(has_text, k)
        words = [re.findall(r"\w+", front.casefold()) for front in fronts]
        lengths = np.array([len(some) for some in words], int)
        numbers: dict[str, int] = {}
        columns = [numbers.setdefault(word, len(numbers)) for some in words for word in some]
        pairs = np.repeat(np.arange(len(fronts)), lengths), np.array(columns, int)
        self._counts = sparse.csr_array((np.ones(len(columns)), pairs), (len(fronts), len(numbers)))
        held = self._counts.tocoo()
        uses = np.bincount(held.col)[held.col]
        rarity = np.log1p((len(fronts) - uses + 0.5) / (uses + 0.5))
        length = lengths[held.row] * len(fronts) / max(len(columns), 1)
        damping = _BM25_K1 * (1 - _BM25_B + _BM25_B * length)
        weights = np.ceil(_GRID**2 * rarity * held.data * (_BM25_K1 + 1) / (held.data + damping))
        self._weights = sparse.csr_array((weights, held.coords), held.shape)

    def _scores(self, cards: Ints, keys: Ints) -> Floats:
        scores = (self._counts[cards] @ self._weights[keys].T).toarray()
        return np.where(scores > 0, scores, -np.inf)


def retriever_of(design: Design, cards: Cards, vectors: Floats) -> MostSimilar | Latest:
    if design.retrieval == "past" or not design.k:
        return Latest(design.k)
    has_text = np.array(list(map(bool, cards.fronts)), bool)
    if design.retrieval == "bm25":
        return MostSimilar(Bm25Index(cards.fronts, has_text, design.k), has_text)
    return MostSimilar(InnerProductIndex(vectors, has_text, design.k), has_text)
