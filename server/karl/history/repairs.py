"""Brings the copy of an Anki file to the state in which its learner's Anki would use it."""

import json
import sqlite3
from contextlib import suppress
from typing import Any

import numpy as np
from anki.collection import Collection
from anki.decks import DeckId
from anki.errors import FilteredDeckError
from anki.utils import ids2str

from karl.arrays import Floats
from karl.history.days import HOUR_SECONDS, day_origin, shortest_shift, study_by_hour, usual_night
from karl_shared.anki_data.decks import database

Config = dict[str, Any]

_DEFAULT_ROLLOVER = 4
_HALF_NIGHT = 4 * HOUR_SECONDS
_DAYS_FOR_A_HABIT = 14


def stated_config(db: sqlite3.Connection) -> Config:
    """The settings that the file itself holds. Anki fills in others as it opens the file."""
    if not (row := db.execute("select ver, conf from col").fetchone()):
        raise sqlite3.DatabaseError("it has no settings")
    version, config = row
    if version < 14:
        return dict(json.loads(config or "{}"))
    keys = "'schedVer', 'sched2021', 'fsrs', 'rollover', 'localOffset', 'creationOffset'"
    rows = db.execute(f"select key, cast(val as text) from config where key in ({keys})")
    return {key: json.loads(value) for key, value in rows}


def repair(col: Collection, stated: Config) -> None:
    """`col` must be opened with `server=True`, so that its time zone comes from the file."""
    _set_day(col, stated)
    _upgrade_scheduler(col, stated)
    _restore_decks(col)
    col.close()  # Anki keeps the day that it first worked out for as long as the file is open.
    col.reopen()


def _set_day(col: Collection, stated: Config) -> None:
    """Sets the rollover hour and the time zone. Offsets are Anki's: minutes west of UTC."""
    rollover = _whole_number(stated, "rollover", range(24))
    offset, first_offset = (
        _whole_number(stated, key, range(-1439, 1440)) for key in ("localOffset", "creationOffset")
    )
    rollover = _DEFAULT_ROLLOVER if rollover is None else rollover
    times = np.array(database(col).list("select id / 1000 from revlog where ease > 0"), float)
    if offset is None and first_offset is not None and not _is_busy(times, rollover, first_offset):
        offset = first_offset  # Packages state only the zone in which the collection was made.
    if offset is None:
        # Under the v1 scheduler days started at the time of creation, which is kept if at night.
        start = usual_night(times) if len(times) else col.crt
        if abs(shortest_shift(start - col.crt)) <= _HALF_NIGHT:
            start = col.crt
        offset = shortest_shift(start - rollover * HOUR_SECONDS) // 60
        if first_offset is None:  # Due dates count from the day of creation, so it must not move.
            first_offset = offset + (col.crt - day_origin(col.crt, start)) // 60
    col.set_config("rollover", rollover)
    col.set_config("localOffset", offset)
    col.set_config("creationOffset", offset if first_offset is None else first_offset)


def _whole_number(stated: Config, key: str, allowed: range) -> int | None:
    return int(stated[key]) if stated.get(key) in allowed else None


def _is_busy(times: Floats, rollover: int, offset: int) -> bool:
    """Whether the rollover falls in the learner's usual hours of study, as after a move abroad."""
    study = study_by_hour(times)
    is_habit = len(np.unique(times // (24 * HOUR_SECONDS))) >= _DAYS_FOR_A_HABIT
    return is_habit and study[(rollover + offset // 60) % 24] > study.mean()


def _upgrade_scheduler(col: Collection, stated: Config) -> None:
    """In v1's learning steps, buttons 2 and 3 are Good and Easy; later, Hard and Good.

    Exports can misreport the version, so the file's other settings and its reviews count too.
    """
    steps = "type in (0, 2)"
    only_later, left_by_second, third = database(col).all(
        f"""select total(ease = 4 or (ease = 3 and ivl < 0)), total(ease = 2 and ivl > 0),
        total(ease = 3) from revlog where {steps}"""
    )[0]
    # A v1 collection may hold a stray few later rows, from a deck that was imported.
    is_later = stated.get("sched2021") or stated.get("fsrs") or 100 * only_later > left_by_second
    has_later_day = "rollover" in stated or "creationOffset" in stated
    if col.sched_ver() == 1 and is_later:
        col.set_config("schedVer", 2)
    elif col.sched_ver() == 1:
        col.upgrade_to_v2_scheduler()
    elif not (is_later or has_later_day or only_later) and left_by_second > third:
        database(col).execute(f"update revlog set ease = ease + 1 where {steps} and ease in (2, 3)")
    col.set_v3_scheduler(True)


def _restore_decks(col: Collection) -> None:
    """Puts every card where the deck tree reaches it.

    Anki's Check Database would too, but it also adds and deletes cards, and rewrites the file.
    """
    db = database(col)
    db.execute("delete from cards where nid not in (select id from notes)")
    filtered = ids2str(deck["id"] for deck in col.decks.all() if deck["dyn"])
    db.execute(
        f"""update cards set did = odid, due = iif(odue, odue, due), odid = 0, odue = 0
        where odid and did not in {filtered}"""
    )
    homes = "select iif(odid, odid, did) from cards except select id from decks"
    for lost in db.list(homes):
        deck = col.decks.new_deck_legacy(filtered=False) | {"id": lost, "name": f"Recovered {lost}"}
        col.decks.update(deck, preserve_usn=True)  # Only this way does the deck keep its id.
    for deck_id in db.list("select id from decks order by name"):
        parent = col.decks.name(deck_id).rpartition("::")[0]
        if parent and not col.decks.id_for_name(parent):
            with suppress(FilteredDeckError):  # Such a deck is already below one that exists.
                parent_id = col.decks.add_normal_deck_with_name(parent).id
                col.decks.reparent([deck_id], DeckId(parent_id))
