"""Look-alike cards that the learner keeps failing."""

from collections import Counter

import numpy as np

from karl.arrays import Floats, Ints
from karl.history.history import History
from karl.models.protocol import SEEN, review_kinds
from karl.policies.scores import LEAST_SIMILARITY
from karl.retrieval.search import nearest
from karl.service.insight.cards import LATEST_DAYS

_FEWEST_LAPSES = 3  # Of the two together. Each must have one.
_MOST_CARDS, _NEIGHBOURS, _MOST_PAIRS, _PAIRS_A_NOTE = 5000, 8, 50, 2


def failed_pairs(history: History, vectors: Floats) -> list[tuple[int, int]]:
    """Returns card ids, the worst pair first. Siblings are alike by design, and are left out."""
    cards, lapses = history.cards, _recent_lapses(history)
    rows = np.argsort(-lapses, kind="stable")[:_MOST_CARDS]
    rows = rows[lapses[rows] > 0]
    if not len(rows):
        return []
    similarity, places = nearest(vectors[rows], vectors[rows], _NEIGHBOURS)
    first, second = np.broadcast_arrays(rows[:, None], rows[places])
    kept = (similarity >= LEAST_SIMILARITY) & (cards.note[first] != cards.note[second])
    kept &= lapses[first] + lapses[second] >= _FEWEST_LAPSES
    trouble = (similarity**2 * np.sqrt(lapses[first] * lapses[second]))[kept]
    pairs: dict[frozenset[int], tuple[int, int]] = {}
    uses: Counter[int] = Counter()
    for pair in np.stack([first[kept], second[kept]], 1)[np.argsort(-trouble, kind="stable")]:
        notes = frozenset(cards.note[pair].tolist())
        if notes not in pairs and all(uses[note] < _PAIRS_A_NOTE for note in notes):
            pairs[notes] = tuple(cards.ids[pair].tolist())
            uses.update(notes)
    return list(pairs.values())[:_MOST_PAIRS]


def _recent_lapses(history: History) -> Ints:
    """Counts each card's lapses on its latest days of study. A first answer is never a lapse."""
    spaced = history.reviews[review_kinds(history) == SEEN]
    by_card = spaced[np.argsort(spaced.card, kind="stable")]
    from_end = np.searchsorted(by_card.card, by_card.card, "right") - np.arange(len(by_card))
    failed = by_card.card[~by_card.passed & (from_end <= LATEST_DAYS)]
    return np.bincount(failed, minlength=len(history.cards))
