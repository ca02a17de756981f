"""How long new cards have been passed over, so that none comes later than its window allows."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from .candidates import Candidate

# How many new cards a day the learner studies within the limits that two decks share.
Pace = Callable[[int, int], int]


@dataclass(frozen=True)
class Waits:
    # Delays are kept by note, since with burying on a card also delays the siblings behind it.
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

    def after(
        self, shown: Candidate, ahead: Sequence[Candidate], kept_notes: Collection[int], pace: Pace
    ) -> "Waits":
        """Charges the cards that were `ahead` of the one shown with the part of a day it took."""
        days, overtaken = dict(self.days_by_note), dict(self.overtaken)
        for card in ahead:
            if card.note_id in kept_notes:
                overtaken[card.id] = overtaken.get(card.id, 0) + 1
            else:
                delay = 1 / pace(card.deck_id, shown.deck_id)
                days[card.note_id] = self.days_by_note.get(card.note_id, 0) + delay
        return Waits(days, overtaken)


@dataclass(frozen=True)
class Progress:
    """What the ordering rules remember from one day to the next."""

    due_picks: int = 0
    waits: Waits = field(default_factory=Waits)
