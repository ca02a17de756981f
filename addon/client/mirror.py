"""What the server holds of the collection, and the changes that bring it up to date."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Protocol, TypeVar

from anki.collection import Collection

from ..karl_shared.anki_data.collection import card_stamps, day_start, read_cards, read_reviews
from ..karl_shared.anki_data.decks import database
from ..karl_shared.anki_data.records import DAY_SECONDS
from ..karl_shared.api.messages import (
    LAST_REVIEW_DAY,
    REVIEW_CHECKSUM_SQL,
    REVIEW_DAY_MS,
    REVIEW_DAYS_SQL,
    Changes,
    Inventory,
    ReviewDay,
)
from ..karl_shared.card_text.sides import NoteType

T = TypeVar("T")
Checksums = dict[int, tuple[int, int]]  # By day: row count and checksum.

# Answers wait behind our reads, so each is kept to about ten milliseconds.
_STAMPS_PER_READ, _CARDS_PER_READ, _CHECKED_ROWS_PER_READ, _ROWS_PER_READ = 1000, 200, 20_000, 5000
_ROWS_PER_DAY_OVERHEAD = 50  # A day takes two queries, however few rows it has.

# This tells versions of a card apart without reading most notes' text. `notes.mod` counts whole
# seconds and an undo restores it, so for a note changed since Anki started, the text is read too.
_VERSIONS_SQL = f"""select c.id, n.mid, iif(n.mod >= {int(time.time())}, cast(flds as text), ''),
    fnvhash(nid, ord, iif(odid, odid, did), cast(n.mod as int), cast(n.usn as int),
        octet_length(flds))
    from cards c cross join notes n on n.id = nid where c.id > ? order by c.id limit ?"""


class Reader(Protocol):
    def __call__(self, job: Callable[[Collection], T], /) -> T:
        """Run `job` where the collection may be read, and wait for its result."""


class Mirror:
    """It counts a change as sent once it is made, so drop it after any failure to send."""

    def __init__(self, inventory: Inventory) -> None:
        self._stamps = dict(inventory.cards)
        self._days: Checksums = {day: (rows, total) for day, rows, total in inventory.review_days}
        self._placement: object = None  # A digest of the cards' decks when the last scan began.
        self._stamp_of_version: dict[int, int] = {}  # It spares the next scan from reading text.
        self._scanned_database: object = None
        self._day_start: int | None = None

    def cards_have_moved(self, col: Collection) -> bool:
        """Whether a card has come, gone or changed its deck since the last scan."""
        return _placement(col) != self._placement

    def recent_changes(self, col: Collection, now: float) -> Changes:
        """The days of reviews that an answer or an undo has changed, and any new start of day."""
        today = int(now // DAY_SECONDS)
        changes = self._take_days(self._changed_days(col, today - 2, today + 1), col)
        return replace(changes, day_start=self._take_day_start(col))

    def closing_part(self, col: Collection) -> Changes:
        """The update that tells the server that a scan has ended."""
        return Changes(col.crt, day_start=self._take_day_start(col))

    def scan_cards(self, read: Reader) -> Iterator[Changes | None]:
        """Yields after each short step: a part to send, or None if there is nothing yet."""
        self._placement = read(_placement)
        found: dict[int, int] = {}
        last_id = -(2**63)
        while stamps := read(partial(self._stamps_after, last_id)):
            found |= stamps
            last_id = max(stamps)
            yield None
        if gone := [card for card in self._stamps if card not in found]:
            self._stamps = {card: self._stamps[card] for card in self._stamps if card in found}
            yield read(lambda col: Changes(col.crt, deleted_cards=gone))
        changed = [card for card, stamp in found.items() if self._stamps.get(card) != stamp]
        for start in range(0, len(changed), _CARDS_PER_READ):
            yield read(partial(self._take_cards, changed[start : start + _CARDS_PER_READ]))

    def scan_reviews(self, read: Reader) -> Iterator[Changes | None]:
        """Yields as `scan_cards` does, for the days of reviews that differ."""
        first = 0
        while first <= LAST_REVIEW_DAY:
            last = read(partial(_day_of_row_after, first))
            changed = read(partial(self._changed_days, first=first, last=last))
            yield None
            for days in _batches(changed):
                yield read(partial(self._take_days, days))
            first = last + 1

    def _stamps_after(self, card_id: int, col: Collection) -> dict[int, int]:
        """The stamps of the cards after this id. Text is read only for versions not yet seen."""
        if col.db is not self._scanned_database:  # After a full sync, no version can be trusted.
            self._scanned_database, self._stamp_of_version = col.db, {}
        rows = database(col).all(_VERSIONS_SQL, card_id, _STAMPS_PER_READ)
        notetypes = {mid: NoteType.from_anki(col.models.get(mid)) for mid in {r[1] for r in rows}}
        versions = {row[0]: hash((*row, notetypes[row[1]].digest)) for row in rows}
        known = self._stamp_of_version
        if new := [card for card, version in versions.items() if version not in known]:
            known.update((versions[card], stamp) for card, stamp in card_stamps(col, new).items())
        return {card: known[version] for card, version in versions.items()}

    def _take_day_start(self, col: Collection) -> int | None:
        """The start of day, if it is new. Preferences, travel and daylight saving move it."""
        sent, self._day_start = self._day_start, day_start(col)
        return None if sent == self._day_start else self._day_start

    def _take_cards(self, card_ids: list[int], col: Collection) -> Changes:
        cards = read_cards(col, card_ids)
        self._stamps.update((card.id, card.stamp) for card in cards)
        return Changes(col.crt, cards=cards)

    def _changed_days(self, col: Collection, first: int, last: int) -> dict[int, int]:
        """The days from `first` to `last` that differ, each with its number of rows."""
        held = {day: sums for day, sums in self._days.items() if first <= day <= last}
        if _totals(col, first, last) == _totals_of(held):
            return {}
        found = _checksums(col, first, last)
        changed = sorted(day for day in found | held if found.get(day) != held.get(day))
        return {day: found.get(day, (0, 0))[0] for day in changed}

    def _take_days(self, days: Iterable[int], col: Collection) -> Changes:
        taken = []
        for day in days:
            self._days.pop(day, None)
            self._days |= _checksums(col, day, day)
            taken.append(ReviewDay(day, read_reviews(col, *_span(day, day))))
        return Changes(col.crt, review_days=taken)


def decks_with_cards(col: Collection) -> list[tuple[str, int]]:
    """The name and id of each deck under which the server's copy holds cards."""
    held = set(database(col).list("select distinct iif(odid, odid, did) from cards"))
    return [(deck.name, deck.id) for deck in col.decks.all_names_and_ids() if deck.id in held]


def count_reviews(col: Collection) -> int:
    """How many revlog rows the server holds once its copy is complete."""
    return database(col).scalar("select count() from revlog where id between 0 and ?", 2**53)


def _span(first_day: int, last_day: int) -> tuple[int, int]:
    return first_day * REVIEW_DAY_MS, (last_day + 1) * REVIEW_DAY_MS - 1


def _checksums(col: Collection, first: int, last: int) -> Checksums:
    rows = database(col).all(REVIEW_DAYS_SQL, *_span(first, last))
    return {day: (count, total) for day, count, total in rows}


def _totals(col: Collection, first: int, last: int) -> list[int]:
    """Sums over a span of days, which take under half as long as sums for each day."""
    query = f"""select count(), sum(id / {REVIEW_DAY_MS}), {REVIEW_CHECKSUM_SQL}
        from revlog where id between ? and ?"""
    return [total or 0 for total in database(col).all(query, *_span(first, last))[0]]


def _totals_of(days: Checksums) -> list[int]:
    sums = [(rows, rows * day, checksum) for day, (rows, checksum) in days.items()]
    return [sum(column) for column in zip((0, 0, 0), *sums, strict=True)]


def _placement(col: Collection) -> object:
    query = (
        "select count(), sum(fnvhash(id, nid, ord, iif(odid, odid, did)) % 4294967291) from cards"
    )
    return database(col).all(query)


def _day_of_row_after(first_day: int, col: Collection) -> int:
    """The day on which one read's worth of rows ends."""
    query = "select id from revlog where id >= ? order by id limit 1 offset ?"
    row = database(col).scalar(query, first_day * REVIEW_DAY_MS, _CHECKED_ROWS_PER_READ)
    return LAST_REVIEW_DAY if row is None else min(row // REVIEW_DAY_MS, LAST_REVIEW_DAY)


def _batches(rows_by_day: dict[int, int]) -> Iterator[list[int]]:
    days, rows = [], 0
    for day, count in rows_by_day.items():
        days.append(day)
        rows += count + _ROWS_PER_DAY_OVERHEAD
        if rows >= _ROWS_PER_READ:
            yield days
            days, rows = [], 0
    if days:
        yield days
