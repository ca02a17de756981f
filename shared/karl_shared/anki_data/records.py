"""A collection's cards and reviews as plain records."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

from ..typed_json import Range

DAY_SECONDS = 86_400
AGAIN, HARD, GOOD, EASY = 1, 2, 3, 4
MOST_HINT_SYLLABLES = 2
# Conditions on a revlog row. Type 3 with no factor is a preview, and type 4 is a manual change.
GRADED_SQL = "ease between 1 and 4 and not (type = 3 and factor = 0)"
RESET_SQL = "type = 4 and ease = 0 and factor = 0"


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
    counts_from: int = 0  # The revlog id of the preset's "Ignore cards reviewed before" date.
    # For a card whose early history is missing: the interval in days that it had before its first
    # review that counts, and when that interval began, in seconds since the epoch.
    prior_interval: Annotated[int, Range(0, 2**42)] = 0
    prior_at: int = 0


class ReviewRecord(NamedTuple):
    """A row of Anki's revlog, graded or not."""

    id: int  # Milliseconds since the epoch.
    card_id: int
    # The API's limits keep the checksum of a day of rows within SQLite's integers.
    ease: Annotated[int, Range(-255, 255)]
    type: Annotated[int, Range(-255, 255)]
    factor: Annotated[int, Range(-(2**42), 2**42)]
    duration_ms: Annotated[int, Range(-(2**42), 2**42)]
