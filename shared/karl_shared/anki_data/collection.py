"""An open collection's cards and reviews as plain records.

Nothing here writes. Every query starts with `select`, as any other SQL wipes Anki's undo history.
"""

import json
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import wraps
from hashlib import blake2b
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from ..card_text.sides import TEXT_FORMAT, NoteType
from .decks import database
from .records import DAY_SECONDS, GRADED_SQL, RESET_SQL, CardRecord, ReviewRecord

if TYPE_CHECKING:
    from anki.collection import Collection

_Lookup = Callable[["Collection"], dict[int, int]]

_STAMP_BYTES = 6  # Exact as a JSON number in any language.
_FIRST_TIMESTAMP = 1_000_000_000  # A `due` below this counts days.
_LONGEST_INTERVAL = 1_000_000
_MANY_CARDS = 200  # For this many, one pass over the revlog finds the Resets, and is remembered.

# It takes a JSON object that gives each card the revlog id from which its reviews count.
# The last column is empty for a card whose history is whole. Otherwise it holds an interval, and
# when that ended or will end. Cross joins fix the plan, as statistics from when the tables were
# small would lead to scans.
_CARDS_SQL = f"""select c.id, c.nid, iif(c.odid, c.odid, c.did), n.mid, c.ord, cast(n.flds as text),
    coalesce(
        (select iif(type = 0, '', format('%d %d', max(lastIvl, 0), id / 1000)) from revlog
            where cid = c.id and id >= chosen.value and {GRADED_SQL} order by id limit 1),
        iif(c.type in (2, 3),
            format('%d %d due', max(c.ivl, 1), iif(c.odid and c.odue, c.odue, c.due)), ''))
    from json_each(?) chosen cross join cards c on c.id = cast(chosen.key as int)
    cross join notes n on n.id = c.nid"""
_CHOSEN_SQL = "(select value from json_each(?))"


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
        card_id, note_id, deck_id, notetype_id, ordinal, fields, past = row
        notetype = notetypes[notetype_id]
        front, back = notetype.card_text(fields.split("\x1f"), ordinal)
        stamp = _stamp(row, notetype)
        records.append(
            CardRecord(card_id, note_id, deck_id, notetype_id, ordinal, front, back, stamp, *past)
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


def due_origin(col: "Collection") -> int:
    """When the day began from which `due` counts. A new zone or rollover hour moves it."""
    return col.sched.day_cutoff - (col.sched.today + 1) * DAY_SECONDS


def _until_next_write(read: _Lookup) -> _Lookup:
    """Remembers a result, since a large collection is read in hundreds of parts."""
    kept: WeakKeyDictionary[object, tuple[int, dict[int, int]]] = WeakKeyDictionary()

    @wraps(read)
    def remembering(col: "Collection") -> dict[int, int]:
        db = database(col)
        writes = db.scalar("select total_changes()")
        if db not in kept or kept[db][0] != writes:
            kept[db] = writes, read(col)
        return kept[db][1]

    return remembering


@_until_next_write
def ignored_before(col: "Collection") -> dict[int, int]:
    """By deck, the revlog id before which its preset ignores reviews, where it has such a date."""
    starts = {each["id"]: _date_as_id(each) for each in col.decks.all_config()}
    decks = col.decks.all() if any(starts.values()) else []
    return {deck["id"]: start for deck in decks if (start := starts.get(deck.get("conf")))}


def _date_as_id(preset: Any) -> int:
    """Anki reads the date as midnight UTC, whatever the learner's zone and start of day."""
    try:
        date = datetime.strptime(preset.get("ignoreRevlogsBeforeDate", ""), "%Y-%m-%d")
    except ValueError:
        return 0
    return max(0, int(date.replace(tzinfo=UTC).timestamp()) * 1000)


def _last_resets(col: "Collection", among: str = "", *values: str) -> dict[int, int]:
    """By card, the revlog id of its last Reset."""
    rows = database(col).all(f"select cid, id from revlog where {RESET_SQL} {among}", *values)
    return dict(sorted(map(tuple, rows)))


_all_last_resets = _until_next_write(_last_resets)


def _card_rows(col: "Collection", card_ids: Iterable[int]) -> list[Any]:
    """Each row holds a card's ids, its note's fields, and its record's last three numbers or ()."""
    db, ids, ignored = database(col), sorted({*map(int, card_ids)}), ignored_before(col)
    if len(ids) >= _MANY_CARDS:
        resets = _all_last_resets(col)
    else:
        resets = _last_resets(col, f"and cid in {_CHOSEN_SQL}", json.dumps(ids))
    starts = {card: resets.get(card, 0) for card in ids}
    if ignored:
        query = f"select id, iif(odid, odid, did) from cards where id in {_CHOSEN_SQL}"
        for card, deck in db.all(query, json.dumps(ids)):
            starts[card] = max(starts[card], ignored.get(deck, 0))
    origin = due_origin(col)
    rows: list[Any] = db.all(_CARDS_SQL, json.dumps(starts))
    for row in rows:
        start = ignored.get(row[2], 0)
        row[6] = (start, *_prior(row[6], origin)) if start or row[6] else ()
    return sorted(rows)


def _prior(text: str, origin: int) -> tuple[int, int]:
    if not text:
        return 0, 0
    days, end = map(int, text.split()[:2])
    if text.endswith("due") and end < _FIRST_TIMESTAMP:
        end = origin + max(end, -_LONGEST_INTERVAL) * DAY_SECONDS
    days = min(days, _LONGEST_INTERVAL)
    return days, end - days * DAY_SECONDS


def _notetypes(col: "Collection", rows: list[Any]) -> dict[int, NoteType]:
    return {mid: NoteType.from_anki(col.models.get(mid)) for mid in {row[3] for row in rows}}


def _stamp(row: list[Any], notetype: NoteType) -> int:
    """A digest of content: `notes.mod` counts whole seconds, and moves when a leech is tagged."""
    # Not the repr of the fields, which depends on the Unicode version of each Python.
    content = f"{TEXT_FORMAT} {notetype.digest} {row[:5]} {row[5]}{row[6] or ''}"
    return int.from_bytes(blake2b(content.encode(), digest_size=_STAMP_BYTES).digest())
