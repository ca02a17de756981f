"""Whether a card may be shown right now. Anki's backend would accept an answer to any card."""

from collections import Counter
from functools import cache, cached_property

from anki.collection import Collection

from ..karl_shared.anki_data.decks import (
    DAY_LEARNING,
    LEARNING,
    NEW,
    REVIEW,
    database,
    fsrs_is_on,
    read_tree,
)
from ..karl_shared.scheduling.candidates import Candidate
from ..karl_shared.scheduling.limits import DailyLimits

_GATHER_ORDER = (LEARNING, DAY_LEARNING, REVIEW, NEW)


class Eligibility:
    """Checks cards against the collection as it is now, so it is valid for one pick."""

    def __init__(
        self,
        col: Collection,
        deck_id: int | None = None,
        *,
        new_first: bool = False,
        held_notes: frozenset[int] = frozenset(),
    ) -> None:
        self._col, self.tree, self._held_notes = col, read_tree(col, deck_id), held_notes
        self.limits = DailyLimits(self.tree, cache(self._due_by_deck), new_first=new_first)

    def allows(self, card: Candidate) -> bool:
        if card.note_id in self._held_notes or not self.limits.allow(card.deck_id, card.queue):
            return False
        if card.queue == REVIEW and card.due > self.tree.day and not self._takes_early_reviews:
            return False
        rows = database(self._col).all(
            "select id, nid, did, queue, due from cards where nid = ?", card.note_id
        )
        note = list(map(Candidate._make, rows))
        return card in note and not any(self._holds_back(sibling, card) for sibling in note)

    @cached_property
    def _takes_early_reviews(self) -> bool:
        return fsrs_is_on(self._col)

    def _due_by_deck(self, queue: int) -> Counter[int]:
        rows = database(self._col).all(
            f"""select did, count() from cards where did in {self.tree.sql_ids}
            and queue = ? and due <= ? group by did""",
            queue,
            self.tree.day,
        )
        return Counter({row[0]: row[1] for row in rows})

    def _holds_back(self, sibling: Candidate, card: Candidate) -> bool:
        """Answering a card buries no sibling from an earlier queue, so that one must go first."""
        if card.queue not in _GATHER_ORDER or sibling.deck_id not in self.tree.studied:
            return False
        if sibling.queue not in _GATHER_ORDER[: _GATHER_ORDER.index(card.queue)]:
            return False
        last_due = self._col.sched.day_cutoff if sibling.queue == LEARNING else self.tree.day
        deck = self.tree.decks[sibling.deck_id]
        if deck.filtered:
            deck = self.tree.decks[card.deck_id]
        return card.queue in deck.buried_queues and sibling.due <= last_due
