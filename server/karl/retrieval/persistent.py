"""Neighbour lists that outlive the process, since finding them is most of a large start-up."""

import hashlib
import logging
from contextlib import suppress
from pathlib import Path

import numpy as np

from karl.arrays import Floats, Ints
from karl.retrieval.neighbours import NEIGHBOURS, StudiedIndex
from karl.retrieval.projection import Vectors
from karl_shared.atomic import replacing

_WORTH_SAVING = 50_000_000  # Comparisons, which take about a tenth of a second.

log = logging.getLogger(__name__)


class PersistentIndex(StudiedIndex):
    """Saves its lists as they stood at its first search, since the next replay starts there."""

    def __init__(self, vectors: Vectors, device: str, path: Path) -> None:
        super().__init__(vectors, device)
        self._path = path
        self._digest = hashlib.sha256(self.vectors.data).hexdigest()
        self._base: Ints | None = None  # The cards studied by the first search.
        self._known = np.zeros(len(self.vectors), bool)
        self._base_cards = np.zeros((len(self.vectors), NEIGHBOURS), np.int32)
        self._base_similarity = np.zeros((len(self.vectors), NEIGHBOURS), np.float32)
        self._unsaved = 0
        self._updated = False
        self._load()

    def update(self, rows: Ints, vectors: Floats) -> None:
        """Nothing is saved after this, because the file's digest names the original vectors."""
        self._updated = True
        super().update(rows, vectors)

    def _catch_up(self, cards: Ints, count: int) -> None:
        if not self._updated:
            self._keep_base_lists(cards, count)
        super()._catch_up(cards, count)

    def _keep_base_lists(self, cards: Ints, count: int) -> None:
        if self._base is None:
            self._base = self._studied[:count].copy()
            self._settle(np.flatnonzero(self._compared))
        if np.array_equal(self._studied[:count][: len(self._base)], self._base):
            self._settle(cards[~self._known[cards] & self._has_text[cards]])

    def _settle(self, cards: Ints) -> None:
        """Brings these lists up to the base, copies them, and saves once that is worth it."""
        assert self._base is not None
        count = len(self._base)
        cards = np.unique(cards[self._compared[cards] <= count])
        self._unsaved += int((count - self._compared[cards]).sum())
        super()._catch_up(cards, count)
        self._known[cards] = True
        self._base_cards[cards] = self._cards[cards]
        self._base_similarity[cards] = self._similarity[cards]
        if self._unsaved >= _WORTH_SAVING:
            self._unsaved = 0
            try:
                self._save(self._base, np.flatnonzero(self._known))
            except OSError as error:
                log.warning("The neighbours could not be saved: %s", error)

    def _save(self, base: Ints, rows: Ints) -> None:
        lists = self._base_cards[rows], self._base_similarity[rows]
        with replacing(self._path) as file:
            np.savez(file, self._digest, base, rows, *lists)

    def _load(self) -> None:
        """Reads the saved lists. Removes drafts, and a file that is damaged or of other text."""
        unwanted = set(self._path.parent.glob(f"{self._path.name}*"))
        with suppress(Exception), np.load(self._path) as saved:  # Its format has checksums.
            digest, base, rows, cards, similarity = saved.values()
            if digest == self._digest:
                self._cards[rows], self._similarity[rows] = cards, similarity
                self._studied, self._compared[rows] = base, len(base)
                unwanted.remove(self._path)
        for path in unwanted:
            path.unlink(missing_ok=True)
