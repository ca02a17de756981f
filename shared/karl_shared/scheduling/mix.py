"""Anki's mix of reviews, day-long learning steps and new cards.

Anki spreads them evenly when it builds a queue. Each of our answers makes it build a new one,
which always opens with the most plentiful kind, so going by its top card would hold the new cards
back until the reviews were nearly over. This follows the first queue instead.
"""

from typing import Any, NamedTuple

from ..anki_data.decks import DAY_LEARNING, NEW, REVIEW

_AFTER_REVIEWS, _BEFORE_REVIEWS = 1, 2


class Counts(NamedTuple):
    reviews: int = 0
    day_learning: int = 0
    new: int = 0


class Mix:
    """Remembers how many cards of each kind a sitting began with."""

    def __init__(self) -> None:
        self._start = Counts()
        self._due_at_start = 0, 0

    def is_off_decks_turn(self, on_left: int, off_left: int) -> bool:
        """Decks that are switched off get their share of the due picks, evenly spread."""
        on, off = self._due_at_start = (
            max(self._due_at_start[0], on_left),
            max(self._due_at_start[1], off_left),
        )
        return _second_is_next((on, on_left), (off, off_left), None)

    def next_queue(self, left: Counts, preset: dict[str, Any]) -> int:
        start = self._start = Counts(*map(max, self._start, left))
        due = (start.reviews + start.day_learning, left.reviews + left.day_learning)
        if _second_is_next(due, (start.new, left.new), preset.get("newMix")):
            return NEW
        steps = (start.day_learning, left.day_learning)
        if _second_is_next((start.reviews, left.reviews), steps, preset.get("interdayLearningMix")):
            return DAY_LEARNING
        return REVIEW


def _second_is_next(first: tuple[int, int], second: tuple[int, int], mode: int | None) -> bool:
    """Whether the second kind has its turn. Each is its count at the start and its count now."""
    (first_total, first_left), (second_total, second_left) = first, second
    if not first_left or not second_left:
        return bool(second_left)
    if mode in (_AFTER_REVIEWS, _BEFORE_REVIEWS):
        return mode == _BEFORE_REVIEWS
    first_turn, second_turn = first_total - first_left + 1, second_total - second_left + 1
    return second_turn * (first_total + 1) < first_turn * (second_total + 1)
