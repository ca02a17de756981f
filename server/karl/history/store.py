"""One profile's cards, revlog and outcomes in SQLite."""

import logging
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, fields
from itertools import chain
from operator import attrgetter
from pathlib import Path

import numpy as np

from karl.arrays import Ints
from karl.history.history import History
from karl_shared.errors import KarlError
from karl_shared.messages import (
    REVIEW_DAY_MS,
    REVIEW_DAYS_SQL,
    Changes,
    Inventory,
    Outcome,
    ReviewDay,
)
from karl_shared.records import CardRecord, ReviewRecord

FORMAT_VERSION = 1
LAST_ID = 2**63 - 1

# Columns follow the fields of the records. `revlog` has Anki's names, for REVIEW_DAYS_SQL.
_SCHEMA = f"""
begin immediate;
create table profile (created integer, reviews integer not null, trained_on integer not null);
insert into profile values (null, 0, 0);
create table cards (id integer primary key, note_id integer, deck_id integer,
    notetype_id integer, ordinal integer, front text, back text, stamp integer);
create table revlog (id integer primary key, cid integer, ease integer, type integer,
    factor integer, time integer);
create index revlog_by_card on revlog (cid);
create table outcomes (review_id integer primary key, card_id integer, ease integer,
    policy text, recall real, score real);
pragma user_version = {FORMAT_VERSION};
commit;
"""
_ADD_OUTCOME = "insert or ignore into outcomes values (?, ?, ?, ?, ?, ?)"
_card_row = attrgetter(*(column.name for column in fields(CardRecord)))
_outcome_row = attrgetter(*(column.name for column in fields(Outcome)))

log = logging.getLogger(__name__)


class DamagedStoreError(KarlError):
    pass


@dataclass(frozen=True)
class Applied:
    """What a set of changes really changed."""

    cards_changed: bool  # A new stamp alone does not count.
    first_changed_review: int | None


class Store:
    """Any thread may use it, one at a time. Other processes may open the same file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.exists():  # Closing a file would drop this process's SQLite locks on it.
            path.touch(mode=0o600)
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
                store._check()
        except DamagedStoreError:
            cls.set_aside(path)
        return cls(path)

    @classmethod
    def set_aside(cls, path: Path) -> None:
        """Replaces a damaged store with one that holds only its readable outcomes."""
        aside = Path(tempfile.mkdtemp(prefix="damaged-", dir=path.parent))
        for part in list(path.parent.glob(f"{path.name}*")):
            part.rename(aside / part.name)
        log.warning("A damaged store was moved to %s", aside)
        with closing(cls(path)) as store, store._transaction("immediate"):
            store._db.executemany(_ADD_OUTCOME, _readable_outcomes(aside / path.name))

    def close(self) -> None:
        self._db.close()

    def apply(self, changes: Changes) -> Applied:
        """All or nothing, and on the disk when it returns."""
        with self._transaction("immediate"):
            recreated = self._db.execute(
                "update profile set created = ?1 where created is not ?1", (changes.created,)
            ).rowcount
            edited = [self._put_card(card) for card in changes.cards]
            deleted = self._db.executemany(
                "delete from cards where id = ?", [(id_,) for id_ in changes.deleted_cards]
            ).rowcount
            changed = [id_ for day in changes.review_days for id_ in self._replace_day(day)]
            self._db.executemany(_ADD_OUTCOME, map(_outcome_row, changes.outcomes))
        cards_changed = bool(recreated or any(edited) or deleted > 0)
        if cards_changed:
            # The write-ahead log holds old text. Failing to empty it loses nothing.
            with suppress(sqlite3.OperationalError):
                self._db.execute("pragma wal_checkpoint(truncate)")
        return Applied(cards_changed, min(changed, default=None))

    def created(self) -> int | None:
        """The collection's creation time, or None until a client has sent anything."""
        with self._transaction():
            return self._db.execute("select created from profile").fetchone()[0]

    def inventory(self) -> Inventory:
        with self._transaction():
            cards = self._db.execute("select id, stamp from cards").fetchall()
            days = self._db.execute(REVIEW_DAYS_SQL, (0, LAST_ID)).fetchall()
        return Inventory(self.created(), cards, days)

    def history(self) -> History:
        with self._transaction():
            (created,) = self._db.execute("select coalesce(created, 0) from profile").fetchone()
            cards = [CardRecord(*row) for row in self._db.execute("select * from cards")]
            reviews = _table(self._db.execute("select * from revlog"))
        return History.from_records(cards, reviews, created)

    def held(self, card_ids: Sequence[int]) -> list[int]:
        query = "select 1 from cards where id = ?"
        with self._transaction():
            return [id_ for id_ in card_ids if self._db.execute(query, (id_,)).fetchone()]

    def revlog_of_cards_reviewed(self, after: int, until: int) -> Ints:
        """Every row up to `until` of the cards that have a row in (`after`, `until`]."""
        query = """select * from revlog where +id <= ?2
            and cid in (select cid from revlog where id > ?1 and id <= ?2)"""
        with self._transaction():
            return _table(self._db.execute(query, (after, until)))

    def revlog_of_cards(self, card_ids: Sequence[int]) -> Ints:
        query = f"select * from revlog where cid in ({', '.join('?' * len(card_ids))})"
        with self._transaction():
            return _table(self._db.execute(query, card_ids))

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

    def _prepare(self) -> None:
        with self._explaining_errors():
            (version,) = self._db.execute("pragma user_version").fetchone()
            if version > FORMAT_VERSION:
                raise KarlError(f"{self.path} was written by a newer KAR³L: update KAR³L")
            self._db.execute("pragma journal_mode = wal")
            self._db.execute("pragma synchronous = full")
            self._db.execute("pragma secure_delete = on")
            if version < FORMAT_VERSION:
                self._db.executescript(_SCHEMA)

    def _check(self) -> None:
        with self._transaction():
            sound = self._db.execute("pragma quick_check(1)").fetchone() == ("ok",)
            if not (sound and self._db.execute("select created from profile").fetchone()):
                raise DamagedStoreError(f"{self.path} is damaged")

    def _put_card(self, card: CardRecord) -> bool:
        row = _card_row(card)
        old = self._db.execute("select * from cards where id = ?", (card.id,)).fetchone()
        if row != old:
            self._db.execute("replace into cards values (?, ?, ?, ?, ?, ?, ?, ?)", row)
        return old is None or row[:-1] != old[:-1]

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
        with self._explaining_errors(), self._db:
            self._db.execute(f"begin {kind}")
            yield

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if _means_damage(error):
                raise DamagedStoreError(f"{self.path} is damaged") from None
            raise KarlError(f"Cannot use {self.path}: {error}") from None


def _means_damage(error: sqlite3.DatabaseError) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    unreadable = str(error).startswith(("no such ", "Could not decode"))  # These have no own code.
    return unreadable or code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _readable_outcomes(path: Path) -> Iterator[tuple[object, ...]]:
    with (
        suppress(sqlite3.DatabaseError),
        closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as db,
    ):
        yield from db.execute("select * from outcomes")


def _table(revlog: sqlite3.Cursor) -> Ints:
    return np.fromiter(chain.from_iterable(revlog), np.int64).reshape(-1, len(ReviewRecord._fields))
