"""Looks into the real server's store."""

import shutil
import sqlite3
import tempfile
from contextlib import closing
from dataclasses import astuple
from pathlib import Path

from addon.client.outbox import Outbox
from karl.history.store import Store
from karl_shared.anki_data.collection import card_stamps, read_cards, read_reviews
from karl_shared.api.messages import REVIEW_DAYS_SQL


def logged_outcomes(profile):
    with closing(Store(profile.folder / "store.sqlite")) as store:
        return store.outcomes()


def assert_mirrors(profile, col):
    """The server holds just the collection's cards and revlog."""
    inventory = profile.inventory()
    assert dict(inventory.cards) == card_stamps(col, col.find_cards(""))
    assert inventory.review_days == list(map(tuple, col.db.all(REVIEW_DAYS_SQL, 0, 2**62)))
    with closing(Store(profile.folder / "store.sqlite")) as store:
        held = store.revlog_of_cards_reviewed(-1, 2**62).tolist()
    assert sorted(held) == col.db.all(
        "select id, cid, ease, type, factor, time from revlog order by id"
    )


def stored_copy(profile):
    with closing(sqlite3.connect(profile.folder / "store.sqlite")) as store:
        queries = "created, reviews from profile", "* from cards", "* from revlog"
        return [store.execute(f"select {query}").fetchall() for query in queries]


def copy_from_scratch(col):
    """What `stored_copy` gives for a server that is sent the whole collection at once."""
    reviews = read_reviews(col)
    cards = read_cards(col, col.db.list("select id from cards"))
    return [[(col.crt, len(reviews))], list(map(astuple, cards)), reviews]


def waiting_outcomes(outbox_path):
    """What a server would be sent. It reads a copy, since sending empties an outbox."""
    with tempfile.TemporaryDirectory() as scratch:
        for path in outbox_path.parent.glob(f"{outbox_path.stem}*"):
            shutil.copy(path, scratch)
        batches = Outbox(Path(scratch, outbox_path.name)).batches()
        return [outcome for batch in batches for outcome in batch]
