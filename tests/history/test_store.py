import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from karl.history.store import FORMAT_VERSION, Applied, DamagedStoreError, Store
from karl_shared.errors import KarlError
from karl_shared.messages import Outcome, ReviewDay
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


def test_a_newer_store_is_refused_untouched(store):
    store.close()
    with closing(sqlite3.connect(store.path)) as db:
        db.execute(f"pragma user_version = {FORMAT_VERSION + 1}")
    before = store.path.read_bytes()
    with pytest.raises(KarlError, match="newer"):
        Store.recovering(store.path)
    assert store.path.read_bytes() == before
    assert list(store.path.parent.iterdir()) == [store.path]


@pytest.mark.parametrize(("page", "outcomes"), [(0, []), (2, [OUTCOME])], ids=["header", "cards"])
def test_a_damaged_store_is_set_aside_and_gives_up_its_outcomes(store, page, outcomes):
    store.close()
    damaged = bytearray(store.path.read_bytes())
    damaged[page * 4096 : (page + 1) * 4096] = b"\xff" * 4096
    store.path.write_bytes(damaged)
    with pytest.raises(DamagedStoreError), closing(Store(store.path)) as plain:
        plain.history()

    with closing(Store.recovering(store.path)) as fresh:
        assert fresh.inventory().created is None
        assert fresh.outcomes() == outcomes
    (aside,) = store.path.parent.glob("damaged-*/store.sqlite")
    assert aside.read_bytes() == damaged
