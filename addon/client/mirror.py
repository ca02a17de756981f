"""What the server holds of the collection, and the changes that bring it up to date."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Protocol, TypeVar

from anki.collection import Collection

from ..karl_shared.anki_data.collection import card_stamps, day_start, read_cards, read_reviews
from ..karl_shared.anki_data.decks import database
from ..karl_shared.anki_data.records import DAY_SECONDS
from ..karl_shared.api.messages import REVIEW_DAY_MS, REVIEW_DAYS_SQL, Changes, Inventory, ReviewDay

T = TypeVar("T")
Checksums = dict[int, tuple[int, int]]  # By day: row count and checksum.

# Answers wait behind our reads, so each is kept to about ten milliseconds.
_STAMPS_PER_READ, _CARDS_PER_READ, _CHECKED_ROWS_PER_READ, _ROWS_PER_READ = 1000, 200, 20_000, 5000
_ROWS_PER_DAY_OVERHEAD = 50  # A day takes two queries, however few rows it has.
_LAST_DAY = 2**53 // REVIEW_DAY_MS


class Reader(Protocol):
    def __call__(self, job: Callable[[Collection], T], /) -> T:
        """Run `job` where the collection may be read, and wait for its result."""


class Mirror:
    """It counts a change as sent once it is made, so drop it after any failure to send."""

    def __init__(self, inventory: Inventory) -> None:
        self._stamps = dict(inventory.cards)
        self._days: Checksums = {day: (rows, total) for day, rows, total in inventory.review_days}
        self._placement: object = None  # As the last scan of the cards began.
        self._day_start: int | None = None

    def cards_have_moved(self, col: Collection) -> bool:
        """Whether any has come, gone or changed its deck since the last scan. Text is not read."""
        return _placement(col) != self._placement

    def recent_changes(self, col: Collection, now: float) -> Changes:
        """The days of reviews that an answer or an undo has changed, and any new start of day."""
        today = int(now // DAY_SECONDS)
        days = self._take_days(col, self._changed_days(col, today - 2, today + 1))
        return Changes(col.crt, review_days=days, day_start=self._take_day_start(col))

    def is_news(self, recent: Changes) -> bool:
        """Whether the result of `recent_changes` holds anything that the server lacks."""
        return bool(recent.review_days) or recent.day_start is not None

    def closing_part(self, col: Collection) -> Changes:
        """The update that tells the server that a scan has ended."""
        return Changes(col.crt, day_start=self._take_day_start(col))

    def scan_cards(self, read: Reader) -> Iterator[Changes | None]:
        """Yields after each short step: a part to send, or None if there is nothing yet."""
        self._placement = read(_placement)
        found: dict[int, int] = {}
        last_id = -(2**63)
        while card_ids := read(partial(_card_ids_after, last_id)):
            found |= read(partial(card_stamps, card_ids=card_ids))
            last_id = card_ids[-1]
            yield None
        if gone := [card for card in self._stamps if card not in found]:
            self._stamps = {card: self._stamps[card] for card in self._stamps if card in found}
            yield read(lambda col: Changes(col.crt, deleted_cards=gone))
        changed = [card for card, stamp in found.items() if self._stamps.get(card) != stamp]
        for start in range(0, len(changed), _CARDS_PER_READ):
            yield read(partial(self._take_cards, changed[start : start + _CARDS_PER_READ]))

    def scan_reviews(self, read: Reader) -> Iterator[Changes | None]:
        """Like `scan_cards`."""
        first = 0
        while first <= _LAST_DAY:
            last = read(partial(_day_of_row_after, first))
            changed = read(partial(self._changed_days, first=first, last=last))
            yield None
            for days in _batches(changed):
                yield read(partial(self._take_batch, days))
            first = last + 1

    def _take_day_start(self, col: Collection) -> int | None:
        """None if the server has it. It moves with preferences, travel and daylight saving."""
        sent, self._day_start = self._day_start, day_start(col)
        return None if sent == self._day_start else self._day_start

    def _take_cards(self, card_ids: list[int], col: Collection) -> Changes:
        cards = read_cards(col, card_ids)
        self._stamps.update((card.id, card.stamp) for card in cards)
        return Changes(col.crt, cards=cards)

    def _changed_days(self, col: Collection, first: int, last: int) -> dict[int, int]:
        """Each with its number of rows."""
        found = _checksums(col, first, last)
        span = range(first, last + 1)
        fewer = span if len(span) < len(self._days) else self._days
        days = found.keys() | {day for day in fewer if day in span and day in self._days}
        changed = sorted(day for day in days if found.get(day) != self._days.get(day))
        return {day: found.get(day, (0, 0))[0] for day in changed}

    def _take_batch(self, days: list[int], col: Collection) -> Changes:
        return Changes(col.crt, review_days=self._take_days(col, days))

    def _take_days(self, col: Collection, days: Iterable[int]) -> list[ReviewDay]:
        taken = []
        for day in days:
            self._days.pop(day, None)
            self._days |= _checksums(col, day, day)
            taken.append(ReviewDay(day, read_reviews(col, *_span(day, day))))
        return taken


def _span(first_day: int, last_day: int) -> tuple[int, int]:
    return first_day * REVIEW_DAY_MS, (last_day + 1) * REVIEW_DAY_MS - 1


def _checksums(col: Collection, first: int, last: int) -> Checksums:
    rows = database(col).all(REVIEW_DAYS_SQL, *_span(first, last))
    return {day: (count, total) for day, count, total in rows}


def _placement(col: Collection) -> object:
    query = (
        "select count(), sum(fnvhash(id, nid, ord, iif(odid, odid, did)) % 4294967291) from cards"
    )
    return database(col).all(query)


def _card_ids_after(card_id: int, col: Collection) -> list[int]:
    query = "select id from cards where id > ? order by id limit ?"
    return database(col).list(query, card_id, _STAMPS_PER_READ)


def _day_of_row_after(first_day: int, col: Collection) -> int:
    """The day on which one read's worth of rows ends."""
    query = "select id from revlog where id >= ? order by id limit 1 offset ?"
    row = database(col).scalar(query, first_day * REVIEW_DAY_MS, _CHECKED_ROWS_PER_READ)
    return _LAST_DAY if row is None else min(row // REVIEW_DAY_MS, _LAST_DAY)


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
