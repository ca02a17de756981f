"""What the ordering rules remember from one day to the next."""

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

from .candidates import Candidate

# How many new cards a day the learner studies within the limits that two decks share.
Pace = Callable[[int, int], int]
_FORMAT = 1


@dataclass(frozen=True)
class Progress:
    due_picks: int = 0  # Every tenth is the longest overdue card.
    # How long new cards have been passed over, so that none comes later than its window allows.
    # It is kept by note, since with burying on a card also delays the siblings behind it.
    days_by_note: dict[int, float] = field(default_factory=dict)
    # For each card that keeps its place, how many cards from behind it have been shown.
    overtaken: dict[int, int] = field(default_factory=dict)

    def late_notes(
        self, window: Sequence[Candidate], kept_notes: Collection[int], pace: Pace, days: int
    ) -> set[int]:
        """Notes that one more pick from behind them would put a whole window late."""
        late = set()
        kept_behind = 0  # These will overtake whatever else is picked, to stay in their place.
        for card in reversed(window):
            if card.note_id in kept_notes:
                kept_behind += 1
                continue
            threat = (1 + kept_behind) / pace(card.deck_id, card.deck_id)
            if self.days_by_note.get(card.note_id, 0) + threat > days - 1e-9:
                late.add(card.note_id)
        return late

    def after_new(
        self, shown: Candidate, ahead: Sequence[Candidate], kept_notes: Collection[int], pace: Pace
    ) -> "Progress":
        """Charges the cards that were `ahead` of the one shown with the part of a day it took."""
        days, overtaken = dict(self.days_by_note), dict(self.overtaken)
        for card in ahead:
            if card.note_id in kept_notes:
                overtaken[card.id] = overtaken.get(card.id, 0) + 1
            else:
                delay = 1 / pace(card.deck_id, shown.deck_id)
                days[card.note_id] = self.days_by_note.get(card.note_id, 0) + delay
        return replace(self, days_by_note=days, overtaken=overtaken)

    def to_json(self) -> str:
        return json.dumps({"format": _FORMAT, **vars(self)})

    @classmethod
    def from_json(cls, data: bytes) -> "Progress":
        """Unreadable progress starts afresh: at worst, some new cards wait one window more."""
        try:
            stored = json.loads(data)
            days = {int(note): float(days) for note, days in stored["days_by_note"].items()}
            overtaken = {int(card): int(times) for card, times in stored["overtaken"].items()}
            return cls(int(stored["due_picks"]), days, overtaken)
        except (ValueError, TypeError, KeyError, AttributeError, OverflowError):
            return cls()
