"""The paper's measures of similarity, as whole numbers that no order of arithmetic can change.

Of equally similar cards, the one that was studied first is retrieved.
"""

import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np

from karl.arrays import Bools, Floats, Ints
from karl.retrieval.neighbours import Candidates, NeighbourIndex, Neighbours, merge
from karl.retrieval.search import nearest

_GRID = 128  # On it, float32 sums are exact for vectors up to 32 long. BERT's are about 15.
_BM25_K1, _BM25_B = 1.5, 0.75
_PAIRS_AT_ONCE = 2**22


class ExactIndex(NeighbourIndex):
    """Scores every pair of cards, and offers keys in the order in which they were studied."""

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
