"""Reading an Anki file through a temporary copy, since Anki upgrades what it opens in place."""

import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO

import zstandard
from anki.collection import Collection
from anki.errors import BackendError

from karl.history.history import History
from karl_shared.collection import read_cards, read_reviews
from karl_shared.errors import KarlError

MAX_UNPACKED_BYTES = 8 * 2**30  # AnkiWeb syncs no collection above 300 MB.
NEWEST_SCHEMA = 18

# Newest first. Beside a newer one, collection.anki2 holds only a note that says to update Anki.
_PACKAGED_NAMES = ("collection.anki21b", "collection.anki21", "collection.anki2")
_NEWEST_PACKAGE_META = b"\x08\x03"  # A protobuf message that holds the package's version, 3.
_SQLITE_MAGIC, _ZIP_MAGIC = b"SQLite format 3\0", b"PK"
_FOREIGN = "it is not an Anki collection or package"
_TOO_NEW = "it was saved by a newer Anki; update KAR³L"
_DAMAGE = (sqlite3.DatabaseError, zipfile.BadZipFile, zlib.error, zstandard.ZstdError, EOFError)
_CARDS_AT_ONCE = 5000


class _UnreadableError(Exception):
    """The cause alone; `open_copy` adds the file's name."""


@contextmanager
def open_copy(path: Path | str) -> Iterator[Collection]:
    """A copy of an .anki2, .anki21, .apkg or .colpkg file, on the v3 scheduler, without media."""
    with tempfile.TemporaryDirectory(prefix="karl-") as folder:
        copy = Path(folder) / "collection.anki2"
        try:
            _copy_collection(Path(path), copy)
            _check_database(copy)
            col = _open_upgraded(copy)
        except (_UnreadableError, OSError, BackendError, *_DAMAGE) as error:
            raise KarlError(f"Cannot read {path}: {_cause(error)}") from error
        with closing(col):
            yield col


def read_history(col: Collection) -> History:
    assert col.db
    ids = col.db.list("select id from cards")
    starts = range(0, len(ids), _CARDS_AT_ONCE)
    cards = [card for i in starts for card in read_cards(col, ids[i : i + _CARDS_AT_ONCE])]
    return History.from_records(cards, read_reviews(col), col.crt)


def load_history(path: Path | str) -> History:
    with open_copy(path) as col:
        return read_history(col)


def _cause(error: Exception) -> str:
    if isinstance(error, _UnreadableError):
        return str(error)
    if isinstance(error, OSError):
        return (error.strerror or str(error)).lower()
    return f"it is corrupt ({' '.join(str(error).split())[:120]})"


def _copy_collection(path: Path, copy: Path) -> None:
    if path.is_dir():
        raise _UnreadableError("it is a folder; name the collection.anki2 or package inside it")
    with path.open("rb") as file:
        start = file.read(len(_SQLITE_MAGIC))
    if not start:
        raise _UnreadableError("the file is empty")
    if start.startswith(_ZIP_MAGIC):
        _unpack(path, copy)
    elif start == _SQLITE_MAGIC:
        _copy_database(path.resolve(), copy)
    else:
        raise _UnreadableError(_FOREIGN)


def _copy_database(path: Path, copy: Path) -> None:
    shutil.copyfile(path, copy)
    # After a crash, SQLite needs these to reach the last committed state.
    for suffix in ("-wal", "-journal"):
        if Path(f"{path}{suffix}").exists():
            shutil.copyfile(f"{path}{suffix}", f"{copy}{suffix}")


def _unpack(path: Path, copy: Path) -> None:
    with zipfile.ZipFile(path) as package:
        names = set(package.namelist())
        name = next((name for name in _PACKAGED_NAMES if name in names), None)
        if name is None:
            raise _UnreadableError(_FOREIGN)
        with package.open(name) as packed:
            compressed = name.endswith("b")
            _write_capped(zstandard.open(packed, "rb") if compressed else packed, copy)


def _write_capped(source: IO[bytes], copy: Path) -> None:
    with copy.open("wb") as target:
        while block := source.read(2**20):
            target.write(block)
            if target.tell() > MAX_UNPACKED_BYTES:
                raise _UnreadableError(f"it unpacks to over {MAX_UNPACKED_BYTES / 2**30:g} GB")


def _check_database(copy: Path) -> None:
    with closing(sqlite3.connect(copy)) as db:
        tables = {name for (name,) in db.execute("select name from sqlite_master")}
        if not tables >= {"col", "notes", "cards", "revlog"}:
            raise _UnreadableError(_FOREIGN)
        if db.execute("select 1 from col where ver > ?", [NEWEST_SCHEMA]).fetchone():
            raise _UnreadableError(_TOO_NEW)


def _open_upgraded(copy: Path) -> Collection:
    col = Collection(str(copy))
    assert col.db
    if col.sched_ver() == 1:
        # Exports misreport the version. Only v2 and v3 have a fourth button in a learning step.
        if col.db.scalar("select 1 from revlog where type in (0, 2) and ease = 4"):
            col.set_config("schedVer", 2)
        else:
            col.upgrade_to_v2_scheduler()
    col.set_v3_scheduler(True)
    return col
