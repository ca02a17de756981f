"""Whether a card may be shown right now. Anki's backend would accept an answer to any card."""

from collections import Counter
from functools import cached_property

from anki.collection import Collection

from ..karl_shared.anki_data.decks import DeckTree, RemainingLimits, database
from ..karl_shared.scheduling.candidates import DAY_LEARNING, LEARNING, NEW, REVIEW, Candidate
from ..karl_shared.scheduling.planning import new_card_room

_GATHER_ORDER = (LEARNING, DAY_LEARNING, REVIEW, NEW)


class Eligibility:
    """Valid for one pick. Like Anki, it gives the review limit to each queue in gather order."""

    def __init__(
        self,
        col: Collection,
        tree: DeckTree,
        *,
        new_first: bool = False,
        held_notes: frozenset[int] = frozenset(),
    ) -> None:
        """With `new_first`, due cards hold no room back from new ones. A session shares it out."""
        self._col, self.tree, self._new_first = col, tree, new_first
        self._held_notes = held_notes
        self._studied = set(tree.studied)
        self._day_learning_room = RemainingLimits(
            tree, {d.id: d.reviews_left for d in tree.decks.values()}
        )
        self._review_room = RemainingLimits(tree, dict(self._day_learning_room.left))
        self.day_learning_count = self._review_room.take(self._due_by_deck(DAY_LEARNING))
        self._open_decks: dict[int, set[int]] = {}

    def open_decks(self, queue: int) -> set[int]:
        """The decks whose limits have room for one more card of this queue."""
        if queue not in self._open_decks:
            room = self._room(queue)
            self._open_decks[queue] = {deck for deck in self._studied if not room or room.of(deck)}
        return self._open_decks[queue]

    def allows(self, card: Candidate) -> bool:
        if card.note_id in self._held_notes or card.deck_id not in self.open_decks(card.queue):
            return False
        rows = database(self._col).all(
            "select id, nid, did, queue, due from cards where nid = ?", card.note_id
        )
        note = list(map(Candidate._make, rows))
        return card in note and not any(self._holds_back(sibling, card) for sibling in note)

    def due_counts(self, off_decks: set[int]) -> tuple[int, int]:
        """The due cards of decks that are on, and of those that are off, within their limits."""
        due = self._due_by_deck(REVIEW) + self._due_by_deck(DAY_LEARNING)
        left = {deck.id: deck.reviews_left for deck in self.tree.decks.values()}
        # The limits that bind every card favour neither.
        left |= dict.fromkeys(self.tree.decks[self.tree.root].path, due.total())
        off = Counter({deck: count for deck, count in due.items() if deck in off_decks})
        return RemainingLimits(self.tree, dict(left)).take(due - off), RemainingLimits(
            self.tree, left
        ).take(off)

    def review_room(self) -> RemainingLimits:
        """A copy to draw on."""
        return RemainingLimits(self.tree, dict(self._review_room.left))

    def _room(self, queue: int) -> RemainingLimits | None:
        if queue == NEW:
            return new_card_room(self.tree, today=True) if self._new_first else self.new_room
        return {DAY_LEARNING: self._day_learning_room, REVIEW: self._review_room}.get(queue)

    @cached_property
    def new_room(self) -> RemainingLimits:
        left = {deck.id: deck.new_left for deck in self.tree.decks.values()}
        if self.tree.new_uses_review_limit:
            spare = self.review_room()
            spare.take(self._due_by_deck(REVIEW))
            left = {deck: min(new, spare.left[deck]) for deck, new in left.items()}
        return RemainingLimits(self.tree, left)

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
        if card.queue not in _GATHER_ORDER or sibling.deck_id not in self._studied:
            return False
        if sibling.queue not in _GATHER_ORDER[: _GATHER_ORDER.index(card.queue)]:
            return False
        last_due = self._col.sched.day_cutoff if sibling.queue == LEARNING else self.tree.day
        deck = self.tree.decks[sibling.deck_id]
        if deck.filtered:
            deck = self.tree.decks[card.deck_id]
        buries = {
            DAY_LEARNING: deck.buries_day_learning,
            REVIEW: deck.buries_reviews,
            NEW: deck.buries_new,
        }
        return buries[card.queue] and sibling.due <= last_due
