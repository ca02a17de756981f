"""What the server holds of the collection, and the changes that bring it up to date."""

import time
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Protocol, TypeVar

from anki.collection import Collection

from ..karl_shared.anki_data.collection import (
    card_stamps,
    day_start,
    due_origin,
    ignored_before,
    read_cards,
    read_reviews,
)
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
_VERSIONS_PER_READ = 5000
_LATEST_DAYS = 14
_ROWS_PER_DAY_OVERHEAD = 50  # A day takes two queries, however few rows it has.

# This tells versions of a card apart without reading most notes' text. `notes.mod` counts whole
# seconds and an undo restores it, so for a note changed since Anki started, the text is read too.
# The schedule bears on the prior interval. Two long strings are read faster than many rows.
_VERSIONS_SQL = f"""select group_concat(id), group_concat(version) from (
    select c.id, fnvhash(c.id, nid, mid, ord, iif(odid, odid, did), octet_length(flds),
        cast(n.mod as int), cast(n.usn as int), cast(type as int), cast(ivl as int),
        cast(due as int), cast(reps as int)
    ) || iif(n.mod >= {int(time.time())}, hex(flds), '') as version
    from cards c cross join notes n on n.id = nid where c.id > ? order by c.id limit ?)"""


class Reader(Protocol):
    def __call__(self, job: Callable[[Collection], T], /) -> T:
        """Run `job` where the collection may be read, and wait for its result."""


class Mirror:
    """It counts a change as sent once it is made, so drop it after any failure to send."""

    def __init__(self, inventory: Inventory) -> None:
        self._stamps = dict(inventory.cards)
        self._days: Checksums = {day: (rows, total) for day, rows, total in inventory.review_days}
        self._placement: object = None  # A digest of the cards' decks when the last scan began.
        self._versions: dict[int, int] = {}  # By card. They spare the next scan from reading text.
        self._database: object = None
        self._due_origin = 0  # As it was when the last scan began.
        self._context: object = None  # All else that the stamps depend on.
        self._recent_rows: set[tuple[int, ...]] = set()  # Their ids and their cards' ids.
        self.needs_scan = False  # Whether more cards may have changed than one read can take.
        self._day_start: int | None = None

    def cards_have_moved(self, col: Collection) -> bool:
        """Whether a card has come, gone or changed its deck or ignore date since the last scan."""
        return _placement(col) != self._placement

    def recent_changes(self, col: Collection, now: float) -> Changes:
        """What an answer, a Reset, Set Due Date or an undo has changed, and any new day start."""
        changes = self._take_days(self._changed_days(col, *_recent_days(now)), col)
        touched = self._touched_cards(col, now) if changes.review_days else set()
        if len(touched) > _CARDS_PER_READ or due_origin(col) != self._due_origin:
            self.needs_scan = True
        elif touched and (changed := self._differing(touched, col)):
            changes = replace(changes, cards=self._take_cards(changed, col).cards)
        return replace(changes, day_start=self._take_day_start(col))

    def closing_part(self, col: Collection) -> Changes:
        """The update that tells the server that a scan has ended."""
        return Changes(col.crt, day_start=self._take_day_start(col))

    def scan(self, read: Reader, now: float, *, thorough: bool) -> Iterator[Changes | None]:
        """Yields after each short step: a part to send, or None if there is nothing yet.

        A sync or an import only adds reviews. So unless the scan is `thorough`, it looks at the
        latest days and then at all, each only if the number of reviews still differs.
        """
        thorough |= read(partial(self._begin_scan, now))
        found: dict[int, int] = {}
        last_id = -(2**63)
        while versions := read(partial(_versions_after, last_id)):
            found |= versions
            last_id = max(versions)
            yield None
        if gone := sorted(self._stamps.keys() - found.keys()):
            self._stamps = {card: self._stamps[card] for card in self._stamps if card in found}
            yield read(lambda col: Changes(col.crt, deleted_cards=gone))
        changed = [card for card, version in found.items() if self._versions.get(card) != version]
        self._versions = found
        yield from self._compare_cards(read, changed)
        for first_day in [0] if thorough else [int(now // DAY_SECONDS) - _LATEST_DAYS, 0]:
            if thorough or read(self._review_count_differs):
                reviewed = yield from self._scan_reviews(read, first_day)
                yield from self._compare_cards(read, sorted(reviewed.difference(changed)))

    def _review_count_differs(self, col: Collection) -> bool:
        held = sum(rows for rows, _ in self._days.values())
        return database(col).scalar("select count() from revlog") != held

    def _compare_cards(self, read: Reader, card_ids: list[int]) -> Iterator[Changes | None]:
        # A card that the server lacks is sent whatever its stamp.
        differing = [card for card in card_ids if card not in self._stamps]
        held = [card for card in card_ids if card in self._stamps]
        for start in range(0, len(held), _STAMPS_PER_READ):
            differing += read(partial(self._differing, held[start : start + _STAMPS_PER_READ]))
            yield None
        for start in range(0, len(differing), _CARDS_PER_READ):
            yield read(partial(self._take_cards, differing[start : start + _CARDS_PER_READ]))

    def _scan_reviews(self, read: Reader, first: int) -> Generator[Changes | None, None, set[int]]:
        """Yields the days of reviews that differ, and returns the cards that they may concern."""
        cards, lost_rows = set[int](), False
        while first <= LAST_REVIEW_DAY:
            last = read(partial(_day_of_row_after, first))
            changed = read(partial(self._changed_days, first=first, last=last))
            lost_rows |= any(
                rows <= self._days.get(day, (0, 0))[0] for day, rows in changed.items()
            )
            yield None
            for days in _batches(changed):
                part = read(partial(self._take_days, days))
                cards.update(row.card_id for day in part.review_days for row in day.reviews)
                yield part
            first = last + 1
        return set(self._versions) if lost_rows else cards & self._versions.keys()

    def _begin_scan(self, now: float, col: Collection) -> bool:
        """Returns whether the database is another, as after a full sync, so that all may differ."""
        self._placement, self.needs_scan = _placement(col), False
        self._due_origin = due_origin(col)
        self._touched_cards(col, now)
        used = database(col).list("select distinct mid from notes")
        digests = {mid: NoteType.from_anki(col.models.get(mid)).digest for mid in used}
        context = digests, ignored_before(col), self._due_origin
        replaced = col.db is not self._database
        if replaced or context != self._context:
            self._database, self._context, self._versions = col.db, context, {}
        return replaced

    def _touched_cards(self, col: Collection, now: float) -> set[int]:
        """The cards that have gained or lost a recent revlog row since the last call."""
        query = "select id, cid from revlog where id between ? and ?"
        rows = set(map(tuple, database(col).all(query, *_span(*_recent_days(now)))))
        before, self._recent_rows = self._recent_rows, rows
        return {card for _, card in before ^ rows}

    def _differing(self, card_ids: Iterable[int], col: Collection) -> list[int]:
        stamps = card_stamps(col, card_ids)
        return [card for card, stamp in stamps.items() if self._stamps.get(card) != stamp]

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


def _recent_days(now: float) -> tuple[int, int]:
    today = int(now // DAY_SECONDS)
    return today - 2, today + 1


def _versions_after(card_id: int, col: Collection) -> dict[int, int]:
    [(ids, versions)] = database(col).all(_VERSIONS_SQL, card_id, _VERSIONS_PER_READ)
    if not ids:
        return {}
    return dict(zip(map(int, ids.split(",")), map(hash, versions.split(",")), strict=True))


def _placement(col: Collection) -> object:
    query = (
        "select count(), sum(fnvhash(id, nid, ord, iif(odid, odid, did)) % 4294967291) from cards"
    )
    return database(col).all(query), ignored_before(col)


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
