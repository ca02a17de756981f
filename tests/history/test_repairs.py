import sqlite3
import time
from contextlib import closing

import pytest
from anki.collection import Collection

from karl.history.anki_file import load_history, open_copy
from karl_shared.scheduling.gathering import read_candidates
from tests.collection_builder import add_notes, make_due, new_collection

DAMAGE = {
    "no parent": "delete from decks where name = 'A' || char(31) || 'B'",
    "no top deck": "delete from decks where name = 'A'",
    "no ancestors": "delete from decks where name like 'A%' and name not like '%C'",
    "misspelt parent": "update decks set name = replace(name, 'B', 'B ') where id = {deck}",
    "no deck": "delete from decks where id = {deck}",
    "no preset": "delete from deck_config",
    "no filtered deck": "update cards set odid = did, odue = due, did = 77, due = -100000",
}


@pytest.mark.parametrize("sql", DAMAGE.values(), ids=DAMAGE)
def test_every_due_card_is_found_in_a_broken_deck_tree(tmp_path, sql):
    with closing(new_collection(tmp_path / "a.anki2")) as col:
        deck = col.decks.id("A::B::C")
        due, *_ = cards = add_notes(col, deck, 3)
        make_due(col, [due])
        col.db.execute(sql.format(deck=deck))
    with open_copy(tmp_path / "a.anki2") as col:
        found = read_candidates(col, None, at=time.time())
    assert [(card.id, card.deck_id) for card in found.due] == [(due, deck)]
    assert sorted(found.card_ids) == cards


def test_a_card_without_its_note_is_not_offered(tmp_path):
    with closing(new_collection(tmp_path / "a.anki2")) as col:
        lost, kept = add_notes(col, 1, 2)
        col.db.execute("delete from notes where id = ?", col.get_card(lost).nid)
    with open_copy(tmp_path / "a.anki2") as col:
        assert read_candidates(col, None, at=time.time()).card_ids == [kept]


@pytest.mark.parametrize(
    ("config", "last", "expected"),
    [
        ('{"schedVer": 2, "sched2021": true}', 1, [2, 2, 1]),
        ('{"schedVer": 2, "fsrs": true}', 1, [2, 2, 1]),
        ('{"schedVer": 2, "rollover": 4}', 1, [2, 2, 1]),
        ('{"schedVer": 2, "creationOffset": 0}', 1, [2, 2, 1]),
        ('{"schedVer": 2}', 4, [2, 2, 4]),
        ('{"schedVer": 2}', 1, [3, 3, 1]),
        ('{"sched2021": true}', 1, [2, 2, 1]),
        ("{}", 4, [2, 2, 4]),
        ("{}", 1, [3, 3, 1]),
    ],
)
def test_buttons_are_renumbered_only_in_a_file_that_can_be_v1(tmp_path, config, last, expected):
    """Button 2 led to an interval of days: v1's Good, or a later Hard on a step of a day."""
    col = Collection(str(path := tmp_path / "a.anki2"))
    [card] = add_notes(col, 1, 1)
    rows = [(place, card, ease) for place, ease in enumerate([2, 2, last], 10**12)]
    col.db.executemany("insert into revlog values (?, ?, 0, ?, 1, -600, 0, 4000, 0)", rows)
    col.close(downgrade=True)
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("update col set conf = ?", [config])
    assert load_history(path).reviews.rating.tolist() == expected
