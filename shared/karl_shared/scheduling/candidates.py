"""The cards that a queue may choose among: due ones, a window of new ones, and early ones."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

EARLY_SHARE = 0.3  # This share of its interval must pass before a card is brought forward.
FIRST_PACE = 20  # Anki's default limit, which stands in until the learner has a pace.


class Candidate(NamedTuple):
    id: int
    note_id: int
    deck_id: int
    queue: int
    due: int


@dataclass
class Candidates:
    # Learning steps that are due and cards in filtered decks, which Anki orders itself.
    left_to_anki: list[Candidate] = field(default_factory=list)
    due: list[Candidate] = field(default_factory=list)  # Longest overdue first.
    new: list[Candidate] = field(default_factory=list)  # In the user's own order.
    fixed_decks: set[int] = field(default_factory=set)  # Their new cards keep that order.
    early: list[Candidate] = field(default_factory=list)  # Not due yet.
    off_decks: set[int] = field(default_factory=set)  # Switched off, with their subdecks.
    off_due: list[Candidate] = field(default_factory=list)  # Their due cards, in Anki's order.
    pace: int = FIRST_PACE  # The new cards that the learner usually studies in a day.
    window_days: int | None = None  # The days of new cards that `new` holds, or None for all.
    # Those that today's limits allow beyond the window, which a long timed sitting may reach.
    later_new: list[Candidate] = field(default_factory=list)

    @cached_property
    def due_by_id(self) -> dict[int, Candidate]:
        return {card.id: card for card in self.due}

    @cached_property
    def early_by_id(self) -> dict[int, Candidate]:
        return {card.id: card for card in self.early}

    @property
    def card_ids(self) -> list[int]:
        kinds = self.left_to_anki, self.off_due, self.due, self.new, self.later_new, self.early
        return [card.id for cards in kinds for card in cards]
