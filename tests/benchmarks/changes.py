"""What a change to the collection costs, through the add-on's client and a real server."""

import itertools
import shutil
import time
from contextlib import closing, contextmanager
from functools import partial

import numpy as np
from anki.collection import Collection

from karl.retrieval.embeddings import Embeddings
from karl_shared.api.messages import RankRequest, Status
from karl_shared.encoders import DEFAULT_ENCODER
from tests.addon.plain_reviewer import PlainReviewer
from tests.benchmarks.footprint import Footprint
from tests.benchmarks.subject import CACHE, Line
from tests.live_server import LiveServer, wait_for

ROWS, SIZE = ("edit", "sync"), "30k"  # These rows have that size, and no other row has.
_REPEATS, _PHONE_REVIEWS = 3, 300
_COLUMNS = "CPU of server; of add-on; written; processes; peak memory"


def measure(subject, rows):
    with _studying(subject) as (reviewer, profile):
        cost, col = partial(_mean_cost, reviewer, profile), reviewer.col
        card_ids = iter(col.find_cards("is:review", order="c.id"))
        if "edit" in rows:
            yield Line(f"An added note: {_COLUMNS}", cost(partial(_add_note, reviewer, profile)))
            yield Line(f"An edited note: {_COLUMNS}", cost(partial(_edit_note, reviewer, card_ids)))
        if "sync" in rows:
            figure = cost(partial(_sync_phone_reviews, reviewer, card_ids))
            yield Line(f"A sync of {_PHONE_REVIEWS} reviews from yesterday: {_COLUMNS}", figure)


@contextmanager
def _studying(subject):
    """Yields a reviewer that has answered a card, and its profile on a server with no work left."""
    cache = CACHE / subject.size / "embeddings.sqlite"  # Filling it takes minutes, once a day.
    with closing(Embeddings(DEFAULT_ENCODER, cache, "cpu")) as embeddings:
        embeddings.fill(subject.history.cards.texts, "full")
    _, path, deck = subject.new_profile("changes")
    with (
        closing(Collection(str(path))) as col,
        LiveServer(subject.scratch / "changes-home") as server,
    ):
        reviewer = PlainReviewer(col, server.home)
        profile = server.profile(reviewer.files.profile_id())
        profile.folder.mkdir(parents=True)
        shutil.copy(cache, profile.folder)
        wait_for(lambda: reviewer.link.catch_up() and reviewer.link.state.name == "ready", "ready")
        _wait_until_idle(profile)
        dashboard = profile.folder / "dashboard.json"
        wait_for(lambda: dashboard.exists() and "unasked" in dashboard.read_text(), "figures", 900)
        time.sleep(3)  # For its process to end.
        reviewer.study(deck)
        reviewer.answer()
        yield reviewer, profile


def _wait_until_idle(profile):
    wait_for(lambda: time.sleep(0.5) or profile.status() == Status("ready"), "the server", 900)


def _mean_cost(reviewer, profile, change):
    """Of a change, the ranking after it, and all the background work that it starts."""
    footprint, addon_seconds = Footprint(profile.server), 0
    before = np.array(footprint.totals())
    for _ in range(_REPEATS):
        follow_up = change()
        start = time.thread_time()
        follow_up()
        addon_seconds += time.thread_time() - start
        _wait_until_idle(profile)
    seconds, written = (footprint.totals() - before) / _REPEATS
    footprint.stopped = True
    return (
        f"{seconds:.2f} s; {addon_seconds / _REPEATS:.2f} s; {written / 1e6:.2f} MB;"
        f" {footprint.processes_started / _REPEATS:g}; {footprint.peak / 1e9:.2f} GB"
    )


# Each of these makes a change in Anki, and returns the add-on's part, which is what is timed.


def _add_note(reviewer, profile):
    col = reviewer.col
    note = col.new_note(col.models.by_name("Basic"))
    note.fields = [f"Which note is number {col.note_count()}?", "This one"]
    result = col.add_note(note, col.decks.selected())

    def follow_up():
        reviewer.after(result)
        request = RankRequest(time.time(), note.card_ids())
        wait_for(lambda: profile.rank(request).now.card_ids or time.sleep(0.5), "the card's rank")

    return follow_up


def _edit_note(reviewer, card_ids):
    note = reviewer.col.get_card(next(card_ids)).note()
    note.fields[0] += " (edited)"
    return partial(reviewer.after, reviewer.col.update_note(note))


def _sync_phone_reviews(reviewer, card_ids):
    """They are older than the answer that was just given here."""
    db, now = reviewer.col.db, time.time()
    for number, card in enumerate(itertools.islice(card_ids, _PHONE_REVIEWS)):
        review_id = int((now - 86_400 + 10 * number) * 1000)
        db.execute("insert into revlog values (?, ?, 0, 3, 9, 4, 2500, 6000, 1)", review_id, card)
        db.execute("update cards set mod = ?, due = due + 300 where id = ?", int(now), card)

    def follow_up():
        reviewer.controller.collection_replaced()
        reviewer.show()

    return follow_up
