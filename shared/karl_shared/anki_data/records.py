"""A collection's cards and reviews as plain records."""

from dataclasses import dataclass
from typing import NamedTuple

DAY_SECONDS = 86_400
AGAIN, HARD, GOOD, EASY = 1, 2, 3, 4
MOST_HINT_SYLLABLES = 2


@dataclass(frozen=True, slots=True)
class CardRecord:
    """A card as the learner sees it."""

    id: int
    note_id: int
    deck_id: int  # The home deck, even while the card is in a filtered one.
    notetype_id: int
    ordinal: int  # Which template, or which cloze deletion.
    front: str
    back: str  # Only what the answer side adds to the front.
    stamp: int  # Changes whenever any other field may have; below 2**53.


class ReviewRecord(NamedTuple):
    """A row of Anki's revlog, graded or not."""

    id: int  # Milliseconds since the epoch.
    card_id: int
    ease: int
    type: int
    factor: int
    duration_ms: int
