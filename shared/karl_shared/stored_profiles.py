"""Lists and removes the profiles that a server stores, whether or not it is running."""

import shutil
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from .api.connection import Address, Connection, ServerAbsentError
from .api.messages import Removed, StoredProfile
from .card_text.fields import printable_line
from .home import EMPTIED, JOURNAL, PRIOR, PROFILE_GLOB, STORE, read_places

_SAMPLE_CHARACTERS = 60
_SUMMARY = f"""select (select count() from cards), (select count() from revlog),
    (select max(id) / 1000 from revlog), substr(coalesce(
        (select front from revlog cross join cards on cards.id = cid where front != ''
            order by revlog.id desc limit 1),
        (select front from cards where front != '' limit 1), ''), 1, {_SAMPLE_CHARACTERS})"""

COLUMNS = "ID", "Anki profile", "Size", "Cards", "Reviews", "Last review", "Latest card"


class ProfileStorage:
    """Asks the server at `address`, or else the one on `home`. If none runs, it uses the files."""

    def __init__(self, home: Path, address: Address | None = None) -> None:
        self._home, self._address = home, address

    def profiles(self) -> list[StoredProfile]:
        """Raises `LinkError` if the server at `address` does not answer."""
        if not self._address:
            return describe_profiles(self._home)
        with closing(Connection(self._address)) as server:
            server.check()
            return server.call("profiles")

    def remove(self, profile_id: str, *, cards_only: bool = False) -> None:
        """Raises `LinkError` or `OSError`. A running server must be asked, as it has files open."""
        try:
            address = self._address or Address.announced(self._home)
            with closing(Connection(address, profile_id)) as server:
                server.check()
                server.call("remove-cards" if cards_only else "remove")
        except ServerAbsentError:
            if self._address:
                raise
            erase_profile(self._home / "profiles" / profile_id, cards_only=cards_only)

    def rows(self, profiles: list[StoredProfile]) -> list[tuple[str, ...]]:
        """Text for each of `COLUMNS`. Only this computer's Anki profiles have a known name."""
        names = {id_: place.parent.name for id_, place in read_places(self._home).items()}
        return [_row(profile, names.get(profile.id, "")) for profile in profiles]


def describe_profiles(home: Path) -> list[StoredProfile]:
    """The profile with the latest review comes first."""
    folders = sorted(home.glob(f"profiles/{PROFILE_GLOB}/"))
    profiles = [_describe(folder, size) for folder in folders if (size := _size(folder))]
    return sorted(profiles, key=lambda profile: -(profile.last_review or 0))


def erase_profile(folder: Path, *, cards_only: bool) -> Removed:
    """`cards_only` keeps the files that hold no text and that Anki could not supply again."""
    if not folder.is_dir():
        return Removed(found=False)
    found, kept = bool(_size(folder)), [EMPTIED, JOURNAL, PRIOR] if cards_only else [EMPTIED]
    (folder / EMPTIED).touch(mode=0o600)
    for path in sorted(folder.iterdir(), reverse=True):  # SQLite's log goes before its store.
        if path.is_dir():
            shutil.rmtree(path)
        elif path.name not in kept:
            path.unlink(missing_ok=True)
    return Removed(found)


def _describe(folder: Path, size: int) -> StoredProfile:
    store = (folder / STORE).resolve()
    if not store.exists():
        return StoredProfile(folder.name, size, cards=0, reviews=0)
    try:
        with closing(sqlite3.connect(f"{store.as_uri()}?mode=ro", uri=True)) as db:
            return StoredProfile(folder.name, size, *db.execute(_SUMMARY).fetchone())
    except (sqlite3.DatabaseError, UnicodeDecodeError):
        return StoredProfile(folder.name, size)


def _size(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with suppress(OSError):  # A running server's files come and go.
            total += path.stat().st_size if path.is_file() else 0
    return total


def _row(profile: StoredProfile, name: str) -> tuple[str, ...]:
    counts = ("?" if count is None else f"{count:,}" for count in (profile.cards, profile.reviews))
    day = ""
    with suppress(OverflowError, OSError, ValueError):  # A review may have an impossible date.
        if profile.last_review:
            day = time.strftime("%Y-%m-%d", time.localtime(profile.last_review))
    size = f"{max(profile.size / 1e6, 0.1):,.1f} MB"
    return tuple(map(printable_line, (profile.id[:8], name, size, *counts, day, profile.sample)))
