"""Finds the Anki profiles that were deleted, and has the server remove their cards."""

import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from .files import FOLDER, PLACE_NOTES, id_in, read_or_empty, save_place
from .karl_shared.api.connection import LinkError
from .karl_shared.atomic import replace_file
from .karl_shared.home import PLACES, read_places
from .karl_shared.stored_profiles import ProfileStorage
from .runtime.choices import Choices

_THIS_COMPUTER = "this computer"
_NO_BASE = -1


@dataclass(frozen=True)
class AnkiBase:
    """The base folder of the Anki that is running."""

    path: Path
    names: list[str]  # The profiles that Anki lists.
    id: int  # Anki draws one for each base folder that it makes.
    created: float


@dataclass
class _Note:
    """What is remembered of a profile between checks."""

    base: int | None = None  # The id of the base folder in which the profile was last seen.
    removed_from: list[str] = field(default_factory=list)  # Servers that removed its cards.


def deleted_profiles(home: Path, base: AnkiBase) -> list[str]:
    """Returns the ids of this base folder's deleted profiles, and notes where the others are.

    Call it on the thread on which Anki renames profiles. Raises `OSError` if it cannot tell.
    """
    path, deleted = base.path.resolve(), []
    holders = _holders(path)
    listed = {name.casefold() for name in base.names}
    for id_, place in read_places(home).items():
        if place.parent.parent != path:  # In another base folder, or linked to another drive.
            continue
        if id_ in holders:
            if id_in(place) != id_:  # It was renamed, or a copy of it remains.
                save_place(home, id_, holders[id_])
            # With its drive unplugged, a mount point would look like a new profile of that name.
            is_mounted = os.path.ismount(holders[id_].parent)
            _save_note(home, id_, _Note(_NO_BASE if is_mounted else base.id))
            continue
        # A folder that is moved away by hand stays in Anki's list.
        gone = place.parent.name.casefold() not in listed and not os.path.lexists(place.parent)
        name_reused = id_in(place) is not None
        if (gone or name_reused) and _belonged_to(base, home, id_):
            deleted.append(id_)
    return deleted


def remove_cards(home: Path, profile_ids: list[str]) -> bool:
    """Removes them from this computer and the user's own server. False means to try again."""
    choices, done = Choices.read(home), True
    for server in (_THIS_COMPUTER, choices.url) if choices.own_server else (_THIS_COMPUTER,):
        try:
            for id_ in profile_ids:
                if server not in (note := _read_note(home, id_)).removed_from:
                    address = None if server == _THIS_COMPUTER else choices.address(home)
                    ProfileStorage(home, address).remove(id_, cards_only=True)
                    _save_note(home, id_, _Note(note.base, [*note.removed_from, server]))
        except (LinkError, OSError):
            done = False
    return done


def _holders(base: Path) -> dict[str, Path]:
    """Returns the add-on's folder in each profile, by the id that it holds."""
    folders = (profile / FOLDER for profile in sorted(base.iterdir()))
    return {id_: folder.resolve() for folder in folders if (id_ := id_in(folder))}


def _belonged_to(base: AnkiBase, home: Path, id_: str) -> bool:
    """Another base folder may have had this path, and have been moved or unplugged since."""
    if (known := _read_note(home, id_).base) is not None:
        return known == base.id
    return (home / PLACES / id_).stat().st_mtime >= base.created


def _read_note(home: Path, id_: str) -> _Note:
    with suppress(ValueError, TypeError, KeyError):
        stored = json.loads(read_or_empty(home / PLACE_NOTES / id_))
        return _Note(stored["base"], list(stored["removed_from"]))
    return _Note()


def _save_note(home: Path, id_: str, note: _Note) -> None:
    if note != _read_note(home, id_):
        with suppress(OSError):  # Without it, the removal is repeated.
            (home / PLACE_NOTES).mkdir(mode=0o700, exist_ok=True)
            replace_file(home / PLACE_NOTES / id_, json.dumps(asdict(note)))
