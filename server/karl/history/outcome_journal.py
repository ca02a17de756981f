"""A second copy of the outcomes, as JSON lines. They alone cannot be had from Anki again."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

import msgspec

from karl.history.store_file import DamagedStoreError, explaining_errors, read_only
from karl_shared.api.messages import Outcome


def append_outcomes(path: Path, outcomes: Sequence[Outcome]) -> None:
    """Adds outcomes to the journal, and returns once they are on the disk."""
    with open(path, "ab", opener=partial(os.open, mode=0o600)) as file:
        # The break comes first, so that a line cut short by a crash cannot spoil the next.
        file.write(b"".join(b"\n" + msgspec.json.encode(outcome) for outcome in outcomes))
        file.flush()
        os.fsync(file.fileno())


def read_outcomes(path: Path) -> Iterator[Outcome]:
    """Yields the outcome of every line that is whole."""
    decoder = msgspec.json.Decoder(Outcome)
    with suppress(FileNotFoundError), path.open("rb") as file:
        for line in file:
            with suppress(ValueError, msgspec.DecodeError):
                yield decoder.decode(line)


def salvage_outcomes(store: Path, journal: Path) -> None:
    """Adds to the journal those of a damaged store's outcomes that it lacks and that can be read.

    Any fault other than damage is raised, as the store may then hold more than was read.
    """
    found: dict[int, Outcome] = {}
    for order in ("asc", "desc") if store.exists() else ():  # Each reads up to a damaged page.
        with (
            suppress(DamagedStoreError, TypeError),  # A damaged schema may give rows of any length.
            explaining_errors(store),
            closing(read_only(store)) as db,
        ):
            for row in db.execute(f"select * from outcomes order by review_id {order}"):
                found[row[0]] = Outcome(*row)
    for known in read_outcomes(journal):
        found.pop(known.review_id, None)
    append_outcomes(journal, list(found.values()))
    with suppress(OSError), ExitStack() as stack:  # Not every system can sync a folder.
        stack.callback(os.close, folder := os.open(journal.parent, os.O_RDONLY))
        os.fsync(folder)  # A new journal's name must be on the disk before the store is deleted.
