"""Neighbour lists that outlive the process, since finding them is most of a large start-up."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from karl.arrays import Floats, Ints, load_arrays, save_arrays
from karl.retrieval.neighbours import NEIGHBOURS, StudiedIndex
from karl.retrieval.projection import Vectors

_WORTH_SAVING = 50_000_000  # Comparisons, which take about a tenth of a second.


class PersistentIndex(StudiedIndex):
    """Saves its lists as they stood at its first search, since the next replay starts there."""

    def __init__(self, vectors: Vectors, device: str, path: Path) -> None:
        super().__init__(vectors, device)
        self._path = path
        self._digest = hashlib.sha256(self.vectors.data).hexdigest()
        self._base: Ints | None = None  # The cards that had been studied at the first search.
        self._copied = np.zeros(len(self.vectors), bool)  # Whose base list is kept.
        self._base_cards = np.zeros((len(self.vectors), NEIGHBOURS), np.int32)
        self._base_similarity = np.zeros((len(self.vectors), NEIGHBOURS), np.float32)
        self._unsaved = 0  # Comparisons since lists were last set aside for saving.
        self._to_save: list[NDArray[Any]] = []
        self._updated = False
        if saved := load_arrays(path, self._digest, remove_stale=True):
            self._studied, rows, cards, similarity = saved
            self._cards[rows], self._similarity[rows] = cards, similarity
            self._compared[rows] = len(self._studied)

    def save(self) -> None:
        """Writes any lists that are worth saving. Another thread may search meanwhile."""
        arrays, self._to_save = self._to_save, []
        if arrays:
            save_arrays(self._path, self._digest, *arrays)

    def update(self, rows: Ints, vectors: Floats) -> None:
        """Later lists are never saved, because the file's digest names the original vectors."""
        self._updated = True
        super().update(rows, vectors)

    def _catch_up(self, cards: Ints, count: int) -> None:
        if not self._updated:
            self._keep_base_lists(cards, count)
        super()._catch_up(cards, count)

    def _keep_base_lists(self, cards: Ints, count: int) -> None:
        if self._base is None:
            self._base = self._studied[:count].copy()
            self._copy_base_lists(np.flatnonzero(self._compared))
        if np.array_equal(self._studied[:count][: len(self._base)], self._base):
            self._copy_base_lists(cards[~self._copied[cards] & self._has_text[cards]])

    def _copy_base_lists(self, cards: Ints) -> None:
        """Finds these cards' neighbours among the base cards, and keeps a copy for `save`."""
        assert self._base is not None
        count = len(self._base)
        cards = np.unique(cards[self._compared[cards] <= count])
        self._unsaved += int((count - self._compared[cards]).sum())
        super()._catch_up(cards, count)
        self._copied[cards] = True
        self._base_cards[cards] = self._cards[cards]
        self._base_similarity[cards] = self._similarity[cards]
        if self._unsaved >= _WORTH_SAVING:
            self._unsaved, rows = 0, np.flatnonzero(self._copied)
            lists = self._base_cards[rows], self._base_similarity[rows]
            self._to_save = [self._base, rows, *lists]
