"""An open collection's cards and reviews as plain records.

Nothing here writes. Every query starts with `select`, as any other SQL wipes Anki's undo history.
"""

import json
from collections.abc import Iterable
from datetime import UTC, datetime
from hashlib import blake2b
from typing import TYPE_CHECKING, Any

from ..card_text.sides import TEXT_FORMAT, NoteType
from .decks import database
from .records import DAY_SECONDS, CardRecord, ReviewRecord

if TYPE_CHECKING:
    from anki.collection import Collection

_STAMP_BYTES = 6  # Exact as a JSON number in any language.
_FIRST_TIMESTAMP = 1_000_000_000  # A `due` below this counts days.
_LONGEST_INTERVAL = 1_000_000

_RESET_SQL = "type = 4 and ease = 0 and factor = 0"
_GRADED_SQL = "ease between 1 and 4 and not (type = 3 and factor = 0)"
# The last column is empty for a card whose history is whole. Otherwise it holds an interval, and
# when that ended or will end. Cross joins fix the plan, as statistics from when the tables were
# small would lead to scans.
_CARDS_SQL = f"""select c.id, c.nid, iif(c.odid, c.odid, c.did), n.mid, c.ord, cast(n.flds as text),
    coalesce(
        (select iif(type = 0, '', format('%d %d', max(lastIvl, 0), id / 1000))
            from revlog where cid = c.id and {_GRADED_SQL} and id >= max(
                coalesce(?2 ->> cast(iif(c.odid, c.odid, c.did) as text), 0),
                coalesce((select max(id) from revlog where cid = c.id and {_RESET_SQL}), 0))
            order by id limit 1),
        iif(c.type in (2, 3),
            format('%d %d due', max(c.ivl, 1), iif(c.odid and c.odue, c.odue, c.due)), ''))
    from json_each(?1) chosen cross join cards c on c.id = chosen.value
    cross join notes n on n.id = c.nid"""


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
        card_id, note_id, deck_id, notetype_id, ordinal, past, fields = row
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


def ignored_before(col: "Collection") -> dict[int, int]:
    """By deck, the revlog id before which its preset ignores reviews, where it has such a date."""
    starts = {each["id"]: _date_as_id(each) for each in col.decks.all_config()}
    decks = col.decks.all() if any(starts.values()) else []
    return {deck["id"]: start for deck in decks if (start := starts.get(deck.get("conf")))}


def _date_as_id(preset: dict[str, Any]) -> int:
    """Anki reads the date as midnight UTC, whatever the learner's zone and start of day."""
    try:
        date = datetime.strptime(preset.get("ignoreRevlogsBeforeDate", ""), "%Y-%m-%d")
    except ValueError:
        return 0
    return max(0, int(date.replace(tzinfo=UTC).timestamp()) * 1000)


def _card_rows(col: "Collection", card_ids: Iterable[int]) -> list[Any]:
    """Each row holds a card's ids, the last three numbers of its record, and its note's fields."""
    starts, day_zero = (
        ignored_before(col),
        col.sched.day_cutoff - (col.sched.today + 1) * DAY_SECONDS,
    )
    chosen = json.dumps(sorted({*map(int, card_ids)}))
    rows = database(col).all(_CARDS_SQL, chosen, json.dumps(starts))
    for row in rows:
        row[5:] = (starts.get(row[2], 0), *_prior(row[6], day_zero)), row[5]
    return sorted(rows)


def _prior(text: str, day_zero: int) -> tuple[int, int]:
    if not text:
        return 0, 0
    days, end = map(int, text.split()[:2])
    if text.endswith("due") and end < _FIRST_TIMESTAMP:
        end = day_zero + end * DAY_SECONDS
    days = min(days, _LONGEST_INTERVAL)
    return days, end - days * DAY_SECONDS


def _notetypes(col: "Collection", rows: list[Any]) -> dict[int, NoteType]:
    return {mid: NoteType.from_anki(col.models.get(mid)) for mid in {row[3] for row in rows}}


def _stamp(row: list[Any], notetype: NoteType) -> int:
    """A digest of content: `notes.mod` counts whole seconds, and moves when a leech is tagged."""
    # Not the repr of the fields, which depends on the Unicode version of each Python.
    content = f"{TEXT_FORMAT} {notetype.digest} {row[:5]} {row[6]}"
    if any(row[5]):  # Other cards keep the stamps that earlier releases gave them.
        content += f"\x1f{row[5]}"
    return int.from_bytes(blake2b(content.encode(), digest_size=_STAMP_BYTES).digest())
