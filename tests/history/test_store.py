import random
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from karl.history import limits
from karl.history.store import Applied, Store
from karl.history.store_file import FORMAT_VERSION, DamagedStoreError
from karl_shared.api.messages import Outcome, ReviewDay
from karl_shared.errors import KarlError
from tests.study_records import CARDS, CREATED, NOW, card, changes, day_of, past_reviews, review

ANSWER = review(1, NOW)
OUTCOME = Outcome(ANSWER.id, 1, ANSWER.ease, "delta", 0.7, 0.2)


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path / "store.sqlite")) as store:
        store.apply(changes(CARDS, [*past_reviews(100), ANSWER], outcomes=[OUTCOME]))
        yield store


def test_what_was_applied_is_there_for_another_connection(store):
    with closing(Store(store.path)) as other:
        history = other.history()
        assert other.outcomes() == [OUTCOME]
    assert history.day_origin == CREATED
    assert history.cards.fronts == [each.front for each in CARDS]
    assert history.reviews.ids.tolist() == [row.id for row in [*past_reviews(100), ANSWER]]


def test_repeating_changes_changes_nothing(store):
    before = store.inventory()
    applied = store.apply(changes(CARDS, past_reviews(100), outcomes=[OUTCOME], deleted_cards=[99]))
    assert applied == Applied(cards_changed=False, first_changed_review=None)
    assert (store.inventory(), store.outcomes()) == (before, [OUTCOME])
    assert store.review_counts() == (101, 0)


def test_a_new_stamp_is_kept_but_is_no_change_of_card(store):
    assert not store.apply(changes([replace(CARDS[0], stamp=7)])).cards_changed
    assert (1, 7) in store.inventory().cards
    assert store.apply(changes([replace(CARDS[0], deck_id=2)])).cards_changed


def test_a_replaced_day_reports_its_first_difference(store):
    later = review(2, NOW + 5)
    assert store.apply(changes(reviews=[ANSWER, later])).first_changed_review == later.id
    regraded = ANSWER._replace(ease=1)
    assert store.apply(changes(reviews=[regraded, later])).first_changed_review == ANSWER.id


def test_outcomes_outlive_undo_and_deletion(store):
    store.apply(changes(deleted_cards=[1], review_days=[ReviewDay(day_of(ANSWER), [])]))
    assert store.review_counts()[0] == 100
    assert store.outcomes() == [OUTCOME]


def test_changes_that_fail_midway_leave_nothing(store):
    before = store.inventory()
    clash = [review(2, NOW + 5), review(3, NOW + 5)]
    with pytest.raises(KarlError):
        store.apply(changes([card(99, "new")], clash))
    assert store.inventory() == before


@pytest.mark.parametrize("removal", [changes([card(99, "other")]), changes(deleted_cards=[99])])
def test_removed_text_leaves_the_disk(store, removal):
    def on_disk():
        return b"".join(file.read_bytes() for file in store.path.parent.glob("store*"))

    store.apply(changes([card(99, "my secret " * 2000)]))
    assert b"my secret" in on_disk()
    store.apply(removal)
    assert b"my secret" not in on_disk()


def files(folder):
    """Without SQLite's index of its log, which holds no data."""
    return {path: path.read_bytes() for path in folder.iterdir() if not path.name.endswith("-shm")}


@pytest.mark.parametrize("crashed", [False, True])
def test_a_newer_store_is_refused_untouched(store, tmp_path, crashed):
    with closing(sqlite3.connect(store.path)) as db:
        db.execute(f"pragma user_version = {FORMAT_VERSION + 1}")
    if not crashed:
        store.close()
    copy = shutil.copytree(tmp_path, tmp_path / "copy")
    assert (copy / "store.sqlite-wal").exists() == crashed
    before = files(copy)
    with pytest.raises(KarlError, match="newer"):
        Store.recovering(copy / "store.sqlite")
    assert files(copy) == before


def spoil(store, start, junk):
    damaged = bytearray(store.path.read_bytes())
    damaged[start : start + len(junk)] = junk
    store.path.write_bytes(damaged)
    return damaged


@pytest.mark.parametrize("page", range(6))
def test_a_damaged_store_is_set_aside_and_no_outcome_is_lost(store, page):
    store.close()
    damaged = spoil(store, page * 4096, b"\xff" * 4096)
    with closing(Store.recovering(store.path)) as fresh:
        assert fresh.inventory().created is None
        assert fresh.outcomes() == [OUTCOME]
    (aside,) = store.path.parent.glob("damaged-*/store.sqlite")
    assert aside.read_bytes() == damaged


@pytest.mark.parametrize("journal", [b"", b'\n{"review_id": 5, "ca\xff'])
def test_a_damaged_journal_loses_no_outcome_either(store, journal):
    store.path.with_name("outcomes.jsonl").write_bytes(journal)
    store.close()
    spoil(store, 2 * 4096, b"\xff" * 4096)
    with closing(Store.recovering(store.path)) as fresh:
        assert fresh.outcomes() == [OUTCOME]


def test_a_store_that_vanishes_in_use_takes_no_more_and_its_outcomes_come_back(store):
    store.path.unlink()
    with pytest.raises(DamagedStoreError):
        store.apply(changes(CARDS))
    store.close()
    with closing(Store.recovering(store.path)) as fresh:
        assert fresh.outcomes() == [OUTCOME]


def test_no_stray_byte_leaves_a_store_unusable_for_good(store, tmp_path):
    def use(path):
        with closing(Store.recovering(path)) as opened:
            opened.inventory()
            opened.apply(changes([*CARDS, card(99, "new")], [ANSWER], outcomes=[OUTCOME]))
            assert "new" in opened.history().cards.fronts

    store.close()
    sound, rng = store.path.read_bytes(), random.Random(0)
    # Bytes 60 to 63 are the format version, where damage looks like a newer release.
    places = [*range(16, 60), *range(64, 100), *rng.sample(range(100, len(sound)), 120)]
    for place in places:
        path = tmp_path / str(place) / "store.sqlite"
        path.parent.mkdir()
        path.write_bytes(sound[:place] + bytes([rng.randrange(256)]) + sound[place + 1 :])
        try:
            use(path)
        except DamagedStoreError:
            Store.set_aside(path)
            use(path)


@pytest.mark.parametrize("removal", [changes([card(99, "other")]), changes(deleted_cards=[99])])
def test_removed_text_leaves_the_stores_that_were_set_aside(store, tmp_path, removal):
    secrets = [card(98, "my secret"), card(99, "my secret " * 2000)]
    store.apply(changes(secrets))
    store.apply(changes([replace(each, stamp=2) for each in secrets]))
    path = shutil.copytree(tmp_path, tmp_path / "crashed") / "store.sqlite"
    Store.set_aside(path)
    (aside,) = path.parent.glob("damaged-*")
    with closing(Store(path)) as fresh:
        fresh.apply(changes(secrets))
        assert sum(b"my secret" in content for content in files(aside).values()) == 2
        fresh.apply(removal)
    assert not any(b"my secret" in content for content in files(aside).values())
    with closing(sqlite3.connect(aside / "store.sqlite")) as db:
        assert db.execute("select review_id from outcomes").fetchall() == [(ANSWER.id,)]
        assert len(db.execute("select * from revlog").fetchall()) == 101


@pytest.mark.parametrize(
    ("limit", "most", "more"),
    [
        ("MAX_CARDS", len(CARDS), changes([card(99, "new")])),
        ("MAX_REVIEWS", 101, changes(reviews=[ANSWER, review(2, NOW + 5)])),
    ],
)
def test_a_change_past_a_limit_is_refused_whole(store, monkeypatch, limit, most, more):
    monkeypatch.setattr(limits, limit, most)
    store.apply(changes([card(1, "edited")], [ANSWER]))
    before = store.inventory()
    with pytest.raises(limits.TooLargeError, match=f"over {most} "):
        store.apply(more)
    assert store.inventory() == before
