"""Looks into the real server's store."""

from contextlib import closing

from karl.history.store import Store
from karl_shared.collection import card_stamps
from karl_shared.messages import REVIEW_DAYS_SQL


def logged_outcomes(profile):
    with closing(Store(profile.folder / "store.sqlite")) as store:
        return store.outcomes()


def assert_mirrors(profile, col):
    """The server holds just the collection's cards and revlog."""
    inventory = profile.inventory()
    assert dict(inventory.cards) == card_stamps(col)
    assert inventory.review_days == list(map(tuple, col.db.all(REVIEW_DAYS_SQL, 0, 2**62)))
    with closing(Store(profile.folder / "store.sqlite")) as store:
        held = store.revlog_of_cards_reviewed(-1, 2**62).tolist()
    assert sorted(held) == col.db.all(
        "select id, cid, ease, type, factor, time from revlog order by id"
    )
