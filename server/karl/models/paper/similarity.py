"""How alike two cards are, as whole numbers that no order of arithmetic can change.

A pair's rank is its score and then its key's place, so that of equals the first studied wins.
"""

import re
from collections.abc import Sequence
from typing import Any, Protocol, Self

import numpy as np

from karl.arrays import Floats, Ints
from karl.retrieval.search import nearest

NONE = np.iinfo(np.int64).min  # The rank of a card that is not to be retrieved.
_PLACES = 2**24
_GRID = 128  # On it, float32 sums are exact for vectors up to 32 long. BERT's are about 15.
_BM25_K1, _BM25_B = 1.5, 0.75
_PAIRS_AT_ONCE = 2**22


def places_of(ranks: Ints) -> Ints:
    return np.where(ranks == NONE, -1, -ranks % _PLACES)


def best(ranks: Ints, count: int) -> Ints:
    """The greatest of each row, in no order. There may be fewer."""
    return np.partition(ranks, -count, axis=1)[:, -count:] if ranks.shape[1] > count else ranks


def _ranks(scores: Floats, places: Ints) -> Ints:
    return np.rint(scores).astype(np.int64) * _PLACES - places


class Shared:
    """Holds nothing that study changes, so a student's copies need no copy of it."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


class Similarity(Protocol):
    """`keys` are cards at the places from `first` on."""

    def ranks(self, cards: Ints, keys: Ints, first: int) -> Ints:
        """As [card, key]."""

    def search(self, cards: Ints, keys: Ints, first: int, count: int) -> Ints:
        """The `best` of those."""


class Exhaustive(Shared):
    def search(self: Similarity, cards: Ints, keys: Ints, first: int, count: int) -> Ints:
        parts = np.array_split(cards, len(cards) * len(keys) // _PAIRS_AT_ONCE + 1)
        return np.vstack([best(self.ranks(part, keys, first), count) for part in parts])


class InnerProduct(Exhaustive):
    """Section 4.1."""

    def __init__(self, vectors: Floats) -> None:
        self._vectors = np.rint(vectors * _GRID)

    def ranks(self, cards: Ints, keys: Ints, first: int) -> Ints:
        return _ranks(self._vectors[cards] @ self._vectors[keys].T, first + np.arange(len(keys)))

    def search(self, cards: Ints, keys: Ints, first: int, count: int) -> Ints:
        if len(keys) <= count:
            return self.ranks(cards, keys, first)
        products, rows = nearest(self._vectors[cards], self._vectors[keys], count + 1)
        found = _ranks(products, first + rows)[:, :count]
        # Many cards share a front, and FAISS's choice among equals depends on its other keys.
        if (tied := products[:, -1] == products[:, -2]).any():
            found[tied] = super().search(cards[tied], keys, first, count)
        return found


class Bm25(Exhaustive):
    """Appendix A.7. Word frequencies are those of all of the learner's fronts."""

    def __init__(self, fronts: Sequence[str]) -> None:
        from scipy import sparse  # The server in Anki has no SciPy, and no use for BM25.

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

    def ranks(self, cards: Ints, keys: Ints, first: int) -> Ints:
        scores = (self._counts[cards] @ self._weights[keys].T).toarray()
        return np.where(scores > 0, _ranks(scores, first + np.arange(len(keys))), NONE)
