"""Which cards one of the last few answers may have given away."""

import numpy as np

from karl.arrays import Ints
from karl.retrieval.neighbours import Neighbours

# In real collections, a card typically has one or two others this close to it.
LEAST_SIMILARITY = 0.5


def answers_since_alike(cards: Ints, near: Neighbours, notes: Ints, recent: Ints) -> Ints:
    """For each card, how many answers ago its latest look-alike was, or 0. `recent` ends last."""
    ago = np.zeros(len(cards), np.int64)
    owners, places = np.nonzero(near.similarity >= LEAST_SIMILARITY)
    close, own_notes = near.cards[owners, places], notes[cards]
    for place, other in enumerate(recent):
        alike = own_notes == notes[other]
        alike[owners[close == other]] = True
        ago[alike & (cards != other)] = len(recent) - place
    return ago
