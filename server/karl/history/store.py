"""One profile's cards, revlog and outcomes in SQLite."""

import logging
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, fields
from itertools import chain, starmap
from operator import attrgetter
from pathlib import Path

import numpy as np

from karl.arrays import Ints
from karl.history.damaged_stores import PAGE_BYTES, erase_text, move_aside
from karl.history.days import day_origin
from karl.history.history import Cards, History, Reviews
from karl.history.limits import check_counts
from karl.history.outcome_journal import append_outcomes, read_outcomes
from karl.history.store_file import (
    FORMAT_VERSION,
    DamagedStoreError,
    check_pages,
    explaining_errors,
    known_version,
    read_only,
    upgrade,
)
from karl_shared.anki_data.records import CardRecord
from karl_shared.api.messages import (
    REVIEW_DAY_MS,
    REVIEW_DAYS_SQL,
    Changes,
    Inventory,
    Outcome,
    ReviewDay,
)
from karl_shared.settings import ModelName

LAST_ID = 2**63 - 1
_JOURNAL = "outcomes.jsonl"
_EMPTIED = "emptied"  # Beside a store from when it is set aside until its next inventory.

_ADD_OUTCOME = "insert or ignore into outcomes values (?, ?, ?, ?, ?, ?, ?, ?)"
_REVLOG_COLUMNS = "id", "cid", "ease", "type", "factor", "time"
_card_row = attrgetter(*(column.name for column in fields(CardRecord)))
_TEXT = slice(5, 7)  # Of a card's row.
_outcome_row = attrgetter(*(column.name for column in fields(Outcome)))

_Row = tuple[object, ...]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Applied:
    """What a set of changes really changed."""

    cards_changed: bool  # A new start of day counts, and a new stamp alone does not.
    first_changed_review: int | None
    model_changed: bool = False


@dataclass(frozen=True)
class Records:
    """A whole collection, from its file or from a profile's store."""

    created: int
    day_origin: int
    cards: Sequence[CardRecord]
    revlog: Ints  # Rows of `ReviewRecord`.
    outcomes: Sequence[Outcome]  # Those of other reviews count for nothing.


class Store:
    """Any thread may use it, one at a time. Other processes may open the same file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.exists():  # Closing a file would drop this process's SQLite locks on it.
            path.touch(mode=0o600)
        self._file = path.stat().st_ino
        if Path(f"{path}-wal").exists():  # Closing a writer would fold the log into the store.
            with explaining_errors(self.path), closing(read_only(path)) as db:
                known_version(db, path)
        self._db = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    @classmethod
    def recovering(cls, path: Path) -> "Store":
        """Opens a store after checking every page, and starts afresh if it is damaged."""
        try:
            with closing(cls(path)) as store:
                with store._transaction():
                    check_pages(store._db, path)
                if store.created() is None and path.with_name(_JOURNAL).exists():
                    path.with_name(_EMPTIED).touch(mode=0o600)  # It was deleted or cut to nothing.
                    store._restore_outcomes()
        except DamagedStoreError:
            cls.set_aside(path)
        return cls(path)

    @classmethod
    def set_aside(cls, path: Path) -> None:
        """Replaces a damaged store with one that holds only the outcomes."""
        path.with_name(_EMPTIED).touch(mode=0o600)
        log.warning("A damaged store was moved to %s", move_aside(path).parent)
        with closing(cls(path)) as store:
            store._restore_outcomes()

    @staticmethod
    def was_emptied(path: Path) -> bool:
        """Whether a client may believe that it has sent what the store no longer holds."""
        return path.with_name(_EMPTIED).exists()

    def close(self) -> None:
        self._db.close()

    def apply(self, changes: Changes) -> Applied:
        """All or nothing, and on the disk when it returns."""
        with self._transaction("immediate"):
            redated = self._db.execute(
                """update profile set created = ?1, day_start = coalesce(?2, day_start)
                where created is not ?1 or day_start is not coalesce(?2, day_start)""",
                (changes.created, changes.day_start),
            ).rowcount
            replaced = [pair for card in changes.cards if (pair := self._put_card(card))]
            deleted = self._db.executemany(
                "delete from cards where id = ?", [(id_,) for id_ in changes.deleted_cards]
            ).rowcount
            changed = [id_ for day in changes.review_days for id_ in self._replace_day(day)]
            self._check_counts(of_cards=any(old is None for old, _ in replaced))
            added = self._add_outcomes(changes.outcomes)
            changed += [outcome.review_id for outcome in added if outcome.hint]
            switched = self._db.execute(
                "update profile set model = ?1 where model != ?1", (changes.model,)
            ).rowcount
        cards_changed = bool(redated or replaced or deleted > 0)
        if cards_changed:
            # The write-ahead log holds old text. Failing to empty it loses nothing.
            with suppress(sqlite3.DatabaseError):
                self._db.execute("pragma wal_checkpoint(truncate)")
        if deleted > 0 or any(old and old[_TEXT] != new[_TEXT] for old, new in replaced):
            with suppress(OSError):  # The next removal tries again.
                erase_text(self.path)
        return Applied(cards_changed, min(changed, default=None), bool(switched))

    def created(self) -> int | None:
        """The collection's creation time, or None until a client has sent anything."""
        with self._transaction():
            return self._db.execute("select created from profile").fetchone()[0]

    def day_origin(self) -> int:
        query = "select coalesce(created, 0), coalesce(day_start, created, 0) from profile"
        with self._transaction():
            return day_origin(*self._db.execute(query).fetchone())

    def model(self) -> ModelName:
        with self._transaction():
            return self._db.execute("select model from profile").fetchone()[0]

    def inventory(self) -> Inventory:
        with self._transaction():
            cards = self._db.execute("select id, stamp from cards").fetchall()
            days = self._db.execute(REVIEW_DAYS_SQL, (0, LAST_ID)).fetchall()
        self.path.with_name(_EMPTIED).unlink(missing_ok=True)
        return Inventory(self.created(), cards, days)

    def history(self) -> History:
        with self._transaction():
            cards, revlog = Cards.from_records(self._cards()), _revlog(self._db)
        reviews = Reviews.from_records(revlog, cards).with_hints(self.hints())
        return History(cards, reviews, self.day_origin())

    def cards(self) -> Cards:
        with self._transaction():
            return Cards.from_records(self._cards())

    def records(self) -> Records:
        with self._transaction():
            cards, revlog = list(self._cards()), _revlog(self._db)
        return Records(self.created() or 0, self.day_origin(), cards, revlog, self.outcomes())

    def hints(self, after: int = -1) -> dict[int, int]:
        """The syllables revealed, by review id."""
        query = "select review_id, hint from outcomes where review_id > ? and hint"
        with self._transaction():
            return dict(self._db.execute(query, (after,)))

    def held(self, card_ids: Sequence[int]) -> list[int]:
        query = "select 1 from cards where id = ?"
        with self._transaction():
            return [id_ for id_ in card_ids if self._db.execute(query, (id_,)).fetchone()]

    def revlog_of_cards_reviewed(self, after: int, until: int) -> Ints:
        """Every row up to `until` of the cards that have a row in (`after`, `until`]."""
        condition = "+id <= ?2 and cid in (select cid from revlog where id > ?1 and id <= ?2)"
        with self._transaction():
            return _revlog(self._db, condition, after, until)

    def revlog_of_cards(self, card_ids: Sequence[int]) -> Ints:
        with self._transaction():
            return _revlog(self._db, f"cid in ({', '.join(str(int(n)) for n in card_ids)})")

    def outcomes(self) -> list[Outcome]:
        with self._transaction():
            return [Outcome(*row) for row in self._db.execute("select * from outcomes")]

    def review_counts(self) -> tuple[int, int]:
        """Revlog rows now, and when fine-tuning was last tried."""
        with self._transaction():
            return self._db.execute("select reviews, trained_on from profile").fetchone()

    def record_training(self, review_count: int) -> None:
        with self._transaction("immediate"):
            self._db.execute("update profile set trained_on = ?", (review_count,))

    def _cards(self) -> Iterator[CardRecord]:
        return starmap(CardRecord, self._db.execute("select * from cards"))

    def _prepare(self) -> None:
        with explaining_errors(self.path):
            version = known_version(self._db, self.path)
            self._db.execute(f"pragma page_size = {PAGE_BYTES}")
            self._db.execute("pragma journal_mode = wal")
            self._db.execute("pragma synchronous = full")
            self._db.execute("pragma secure_delete = on")
        if version < FORMAT_VERSION:
            with self._transaction("immediate"):
                upgrade(self._db, self.path)

    def _check_counts(self, *, of_cards: bool) -> None:
        check_counts(reviews=self._db.execute("select reviews from profile").fetchone()[0])
        if of_cards:
            check_counts(cards=self._db.execute("select count() from cards").fetchone()[0])

    def _add_outcomes(self, outcomes: Sequence[Outcome]) -> list[Outcome]:
        add = self._db.execute
        if new := [each for each in outcomes if add(_ADD_OUTCOME, _outcome_row(each)).rowcount]:
            append_outcomes(self.path.with_name(_JOURNAL), new)
        return new

    def _restore_outcomes(self) -> None:
        """From the journal, and whatever that lacks from the stores that were set aside."""
        with self._transaction("immediate"):
            journal = read_outcomes(self.path.with_name(_JOURNAL))
            self._db.executemany(_ADD_OUTCOME, map(_outcome_row, journal))
            for aside in self.path.parent.glob(f"damaged-*/{self.path.name}"):
                self._db.executemany(_ADD_OUTCOME, _readable_outcomes(aside))

    def _put_card(self, card: CardRecord) -> tuple[_Row | None, _Row] | None:
        """Returns the old row and the new, if they differ in more than the stamp."""
        row = _card_row(card)
        old = self._db.execute("select * from cards where id = ?", (card.id,)).fetchone()
        if row != old:
            self._db.execute("replace into cards values (?, ?, ?, ?, ?, ?, ?, ?)", row)
        return (old, row) if old is None or row[:-1] != old[:-1] else None

    def _replace_day(self, day: ReviewDay) -> list[int]:
        """Returns the ids of the rows that came, went or changed."""
        span = (day.day * REVIEW_DAY_MS, (day.day + 1) * REVIEW_DAY_MS - 1)
        old = set(self._db.execute("select * from revlog where id between ? and ?", span))
        gone, added = old.difference(day.reviews), set(day.reviews) - old
        self._db.executemany("delete from revlog where id = ?", [row[:1] for row in gone])
        self._db.executemany("insert into revlog values (?, ?, ?, ?, ?, ?)", sorted(added))
        self._db.execute("update profile set reviews = reviews + ?", (len(added) - len(gone),))
        return [row[0] for row in chain(gone, added)]

    @contextmanager
    def _transaction(self, kind: str = "deferred") -> Iterator[None]:
        # SQLite would go on writing to a file that has been deleted or replaced.
        if not self.path.exists() or self.path.stat().st_ino != self._file:
            raise DamagedStoreError(f"{self.path} is damaged")
        with explaining_errors(self.path), self._db:
            self._db.execute(f"begin {kind}")
            yield


def _readable_outcomes(path: Path) -> Iterator[_Row]:
    """Of any format. A damaged schema may give rows of any length."""
    unreadable = sqlite3.DatabaseError, UnicodeDecodeError, TypeError
    with suppress(*unreadable), closing(read_only(path)) as db:
        yield from (_outcome_row(Outcome(*row)) for row in db.execute("select * from outcomes"))


def _revlog(db: sqlite3.Connection, condition: str = "true", *values: int) -> Ints:
    """Whole columns come as text, as Python would make an object of each number in a row."""
    joined = ", ".join(f"group_concat({name})" for name in _REVLOG_COLUMNS)
    columns = db.execute(f"select {joined} from revlog where {condition}", values).fetchone()
    try:
        return np.stack([np.fromstring(text or "", np.int64, sep=",") for text in columns]).T
    except ValueError:
        raise DamagedStoreError("The store's reviews are damaged") from None
