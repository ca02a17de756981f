"""A learner's cards and graded reviews as arrays. A card is known by its row in `Cards`."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from karl.arrays import Bools, Floats, Ints
from karl_shared.anki_data.records import AGAIN, DAY_SECONDS, EASY, CardRecord, ReviewRecord

SIDE_BREAK = "\x1f"  # Between front and back. Anki separates fields with it, so none holds it.
_LEARNING, _FILTERED, _MANUAL = 0, 3, 4  # Revlog types.


@dataclass(frozen=True)
class Cards:
    """In order of id. `note`, `deck` and `template` number their groups from 0."""

    ids: Ints
    note: Ints
    deck: Ints
    template: Ints
    fronts: list[str]
    backs: list[str]

    @classmethod
    def from_records(cls, records: Iterable[CardRecord]) -> "Cards":
        ordered = sorted(records, key=lambda card: card.id)
        return cls(
            ids=np.array([card.id for card in ordered], np.int64),
            note=_numbered(card.note_id for card in ordered),
            deck=_numbered(card.deck_id for card in ordered),
            template=_numbered((card.notetype_id, card.ordinal) for card in ordered),
            fronts=[card.front for card in ordered],
            backs=[card.back for card in ordered],
        )

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def texts(self) -> list[str]:
        """What the encoder reads; empty for a card with no text."""
        sides = zip(self.fronts, self.backs, strict=True)
        return [front + SIDE_BREAK + back if front or back else "" for front, back in sides]

    def rows(self, card_ids: Sequence[int] | Ints) -> Ints:
        """The row of each card, or -1 where there is none."""
        wanted = np.asarray(card_ids, np.int64)
        if not len(self):
            return np.full(len(wanted), -1)
        rows = np.searchsorted(self.ids, wanted).clip(max=len(self) - 1)
        return np.where(self.ids[rows] == wanted, rows, -1)


@dataclass(frozen=True)
class Reviews:
    """Graded reviews in time order."""

    ids: Ints
    card: Ints
    time: Floats  # Seconds since the epoch.
    rating: Ints
    seconds: Floats  # Time taken, or NaN where it is not known.
    learning: Bools  # In a learning step, as a card's true first review is.
    after_reset: Bools  # The card's first graded review since it was reset.
    hint: Ints  # Syllables of the answer that were revealed.

    @classmethod
    def from_records(cls, records: Sequence[ReviewRecord] | Ints, cards: Cards) -> "Reviews":
        """Leaves out previews, reschedules and the reviews of deleted cards."""
        table = np.asarray(records, np.int64).reshape(-1, len(ReviewRecord._fields))
        ids, card_ids, ease, kind, factor, duration_ms = table.T[
            :, table[:, 0].argsort(kind="stable")
        ]
        card = cards.rows(card_ids)
        preview = (kind == _FILTERED) & (factor == 0)
        graded = (card >= 0) & (ease >= AGAIN) & (ease <= EASY) & ~preview
        reset = (kind == _MANUAL) & (ease == 0) & (factor == 0)

        events = np.flatnonzero((graded | reset) & np.isin(card, card[reset]))
        by_card = events[np.argsort(card[events], kind="stable")]
        earlier, later = by_card[:-1], by_card[1:]
        after_reset = np.zeros(len(ids), bool)
        after_reset[later] = reset[earlier] & (card[earlier] == card[later])

        seconds = np.where(duration_ms > 0, duration_ms / 1000, np.nan)
        learning, hint = kind == _LEARNING, np.zeros(len(ids), np.int8)
        return cls(ids, card, ids / 1000, ease, seconds, learning, after_reset, hint)[graded]

    def with_hints(self, hints: Mapping[int, int]) -> "Reviews":
        """`hints` are by review id. Anki's revlog has no place for them."""
        hint = self.hint.copy()
        hinted = np.flatnonzero(np.isin(self.ids, list(hints)))
        hint[hinted] = [hints[id_] for id_ in self.ids[hinted].tolist()]
        return replace(self, hint=hint)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, which: slice | Ints | Bools) -> "Reviews":
        return Reviews(*(getattr(self, column.name)[which] for column in fields(self)))

    def __add__(self, later: "Reviews") -> "Reviews":
        return Reviews.joined([self, later])

    @classmethod
    def joined(cls, parts: Sequence["Reviews"]) -> "Reviews":
        names = [column.name for column in fields(cls)]
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))

    @property
    def passed(self) -> Bools:
        return self.rating > AGAIN

    def previous(self) -> Ints:
        """For each review, the place of the same card's review before it, or -1."""
        by_card = np.argsort(self.card, kind="stable")
        earlier, later = by_card[:-1], by_card[1:]
        places = np.full(len(self), -1)
        places[later] = np.where(self.card[earlier] == self.card[later], earlier, -1)
        return places


@dataclass(frozen=True)
class History:
    cards: Cards
    reviews: Reviews
    day_origin: float  # A time at which the learner's day starts. See `karl.history.days`.
    feedback_seconds: Floats | None = None  # After each review, where a study log has it.
    known_as: str = ""  # An export brings its own fingerprint, as its card ids are re-keyed.

    @classmethod
    def from_records(
        cls, cards: Iterable[CardRecord], reviews: Sequence[ReviewRecord] | Ints, day_origin: float
    ) -> "History":
        table = Cards.from_records(cards)
        return cls(table, Reviews.from_records(reviews, table), float(day_origin))

    @property
    def fingerprint(self) -> str:
        """The learner's name in weights: by default, a hash of their first review."""
        reviews = self.reviews[:1]
        first = reviews.ids.tolist(), self.cards.ids[reviews.card].tolist()
        return self.known_as or hashlib.sha256(repr(first).encode()).hexdigest()[:12]

    def before(self, at: float) -> "History":
        return replace(self, reviews=self.reviews[: int(self.reviews.time.searchsorted(at))])

    @cached_property
    def days(self) -> Ints:
        """The day of each review."""
        return ((self.reviews.time - self.day_origin) // DAY_SECONDS).astype(np.int64)


def _numbered(keys: Iterable[object]) -> Ints:
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)
