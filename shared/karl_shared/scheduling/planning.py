"""How a study of limited time is shared out, and whether unseen cards fit before an exam."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

from ..anki_data.decks import DeckTree, RemainingLimits

# A new card nearly always gains most, as it starts from nothing. Left to that, a short study
# would hold no reviews at all.
NEW_CARDS_TIME_SHARE = 0.5
_EXAM_DAYS_SHARE = 0.8  # The rest are for going over the last new cards again.


def new_card_quota(
    seconds: float, costs: Sequence[float], unseen_in_exam: int = 0, days_left: int = 1
) -> int:
    """How many of today's new cards, which take `costs`, come before any review."""
    usual = sum(spent <= seconds * NEW_CARDS_TIME_SHARE for spent in accumulate(costs))
    needed = math.ceil(unseen_in_exam / max(1, days_left * _EXAM_DAYS_SHARE))
    return min(len(costs), max(usual, needed))


def beyond_limits(tree: DeckTree, unseen_by_deck: Counter[int], days: int) -> int:
    """How many unseen cards the daily limits keep out over so many days, today included."""
    waiting = Counter(unseen_by_deck)
    for day in range(days):
        if not waiting.total():
            break
        room = new_card_room(tree, today=day == 0)
        for deck in waiting:
            waiting[deck] -= room.take(Counter({deck: waiting[deck]}))
    return waiting.total()


def new_card_room(tree: DeckTree, *, today: bool) -> RemainingLimits:
    """Where new cards have the first claim on the review limit."""
    left = {}
    for deck in tree.decks.values():
        new = deck.new_left if today else deck.new_per_day
        reviews = deck.reviews_left if today else deck.reviews_per_day
        left[deck.id] = min(new, reviews) if tree.new_uses_review_limit else new
    return RemainingLimits(tree, left)
