"""An open collection's cards and reviews as plain records.

Nothing here writes. Every query starts with `select`, as any other SQL wipes Anki's undo history.
"""

import json
from collections.abc import Iterable
from hashlib import blake2b
from typing import TYPE_CHECKING, Any

from ..card_text.sides import TEXT_FORMAT, NoteType
from .decks import database
from .records import DAY_SECONDS, CardRecord, ReviewRecord

if TYPE_CHECKING:
    from anki.collection import Collection

_STAMP_BYTES = 6  # Exact as a JSON number in any language.


def card_stamps(col: "Collection", card_ids: Iterable[int]) -> dict[int, int]:
    """The `CardRecord.stamp` of the given cards that exist, without making text."""
    rows = _card_rows(col, card_ids)
    notetypes = _notetypes(col, rows)
    return {row[0]: _stamp(row, notetypes[row[3]]) for row in rows}


def read_cards(col: "Collection", card_ids: Iterable[int]) -> list[CardRecord]:
    """In order of id. Cards that no longer exist are left out."""
    rows = _card_rows(col, card_ids)
    notetypes = _notetypes(col, rows)
    records = []
    for row in rows:
        card_id, note_id, deck_id, notetype_id, ordinal, fields = row
        notetype = notetypes[notetype_id]
        front, back = notetype.card_text(fields.split("\x1f"), ordinal)
        stamp = _stamp(row, notetype)
        records.append(
            CardRecord(card_id, note_id, deck_id, notetype_id, ordinal, front, back, stamp)
        )
    return records


def read_reviews(col: "Collection", first_id: int = 0, last_id: int = 2**62) -> list[ReviewRecord]:
    """Every revlog row between two ids, both included, in order of id."""
    # Other programs have left fractions in these columns.
    rows = database(col).all(
        """select id, cid, cast(ease as int), cast(type as int), cast(factor as int),
        cast(time as int) from revlog where id between ? and ? order by id""",
        first_id,
        last_id,
    )
    return list(map(ReviewRecord._make, rows))


def day_start(col: "Collection") -> int:
    """When Anki's day now rolls over, in seconds after midnight UTC."""
    return col.sched.day_cutoff % DAY_SECONDS


def _card_rows(col: "Collection", card_ids: Iterable[int]) -> list[Any]:
    # Cross joins fix the plan. Statistics from when the tables were small would lead to scans.
    rows = database(col).all(
        """select c.id, c.nid, iif(c.odid, c.odid, c.did), n.mid, c.ord, cast(n.flds as text)
        from json_each(?) chosen cross join cards c on c.id = chosen.value
        cross join notes n on n.id = c.nid""",
        json.dumps(sorted({*map(int, card_ids)})),
    )
    return sorted(rows)


def _notetypes(col: "Collection", rows: list[Any]) -> dict[int, NoteType]:
    return {mid: NoteType.from_anki(col.models.get(mid)) for mid in {row[3] for row in rows}}


def _stamp(row: list[Any], notetype: NoteType) -> int:
    """A digest of content: `notes.mod` counts whole seconds, and moves when a leech is tagged."""
    # Not the repr of the fields, which depends on the Unicode version of each Python.
    content = f"{TEXT_FORMAT} {notetype.digest} {row[:-1]} {row[-1]}"
    return int.from_bytes(blake2b(content.encode(), digest_size=_STAMP_BYTES).digest())
