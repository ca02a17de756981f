import threading
import time
from copy import deepcopy

import pytest

from addon.client import mirror, outbox
from addon.client.outbox import Outbox
from addon.files import ProfileFiles
from addon.karl_shared.api.messages import Outcome
from addon.karl_shared.api.routes import ROUTES
from addon.karl_shared.settings import Settings
from tests.addon.plain_reviewer import PlainReviewer
from tests.addon.scripted_server import ScriptedServer, reverse_order
from tests.addon.server_copy import assert_mirrors, logged_outcomes, waiting_outcomes
from tests.collection_builder import add_deck, add_notes, make_due, native_queue
from tests.live_server import wait_for


@pytest.fixture
def deck(col):
    deck = add_deck(col, "Deck")
    make_due(col, add_notes(col, deck, 12)[:8])
    col.decks.select(deck)
    return deck


def add_old_reviews(col, card_id, days):
    rows = [(1_600_000_000_000 + day * 86_400_000, card_id) for day in days]
    col.db.executemany("insert into revlog values (?, ?, 5, 3, 1, 1, 2500, 4000, 1)", rows)


def test_the_real_servers_copy_follows_every_kind_of_change(col, deck, live_server, monkeypatch):
    for size in ("_STAMPS_PER_READ", "_CARDS_PER_READ", "_CHECKED_ROWS_PER_READ"):
        monkeypatch.setattr(mirror, size, 5)
    monkeypatch.setenv("HTTP_PROXY", "not a proxy")
    monkeypatch.delenv("NO_PROXY", raising=False)
    monkeypatch.delenv("no_proxy", raising=False)
    cards = list(col.find_cards(""))
    add_old_reviews(col, cards[0], range(0, 40, 2))
    reviewer = PlainReviewer(col, live_server.home)
    profile = live_server.profile(reviewer.files.profile_id())
    wait_for(lambda: reviewer.link.catch_up() and reviewer.link.rankings, "rankings")

    first = reviewer.study(deck)
    pick = reviewer.pick
    reviewer.answer(1)
    assert_mirrors(profile, col)
    [outcome] = logged_outcomes(profile)
    assert outcome.review_id == col.db.scalar("select max(id) from revlog")
    assert (outcome.card_id, outcome.ease, outcome.policy) == (first, 1, "gain")
    assert (outcome.recall, outcome.score) == (pick.recall, pick.score)

    note, notetype = col.get_card(cards[1]).note(), deepcopy(col.models.by_name("Basic"))
    note["Back"] = "edited"
    notetype["tmpls"][0]["qfmt"] = "{{Front}} or {{Back}}"
    for operation in [
        col.undo,
        col.redo,
        lambda: col.update_note(note),
        lambda: col.models.update_dict(notetype),
        lambda: col.set_deck(cards[2:3], 1),
        lambda: col.sched.set_due_date(cards[3:4], "3"),
        lambda: col.remove_notes_by_card(cards[4:5]) or col.remove_notes([note.id]),
    ]:
        reviewer.after(operation())
        assert_mirrors(profile, col)

    add_old_reviews(col, cards[5], [7, 100])  # As a sync might.
    col.db.execute("delete from revlog where id = 1600000000000")
    reviewer.link.rescan()
    reviewer.link.catch_up()
    assert_mirrors(profile, col)

    add_notes(col, deck, 2)  # While the add-on is not running.
    col.db.execute("delete from revlog where cid = ?", cards[0])
    reviewer.reopen()
    reviewer.link.catch_up()
    assert_mirrors(profile, col)


def test_a_scan_reads_the_text_of_changed_cards_only(col, deck, server, reviewer, monkeypatch):
    def scanned():
        stamped.clear()
        server.changes.clear()
        reviewer.link.rescan()
        reviewer.link.catch_up()
        return stamped, [card["back"] for sent in server.changes for card in sent["cards"]]

    card, stamped, stamps = native_queue(col)[0], [], mirror.card_stamps
    note = col.get_card(card).note()
    monkeypatch.setattr(mirror, "card_stamps", lambda c, ids: stamped.extend(ids) or stamps(c, ids))
    col.db.execute("update notes set mod = 5")
    reviewer.link.catch_up()
    assert scanned() == ([], [])

    def set_back(text, mod):
        col.db.execute(
            "update notes set flds = ?, mod = ? where id = ?", f"q\x1f{text}", mod, note.id
        )

    now = int(time.time())
    for text in ("one", "two"):  # Two edits in one second.
        set_back(text, now)
        assert scanned() == ([card], [text])
    set_back("one", now)  # An undo.
    assert scanned() == ([card], ["one"])
    set_back("old", 6)  # As an import might.
    assert scanned() == ([card], ["old"])
    set_back("new", 6)  # As only a full sync might, which reopens the collection.
    col.close()
    col.reopen()
    assert scanned()[1] == ["new"]


@pytest.mark.parametrize(("days_ago", "reads_all"), [(5, False), (500, True)])
def test_a_sync_compares_old_reviews_only_if_it_brought_some(
    col, deck, server, reviewer, monkeypatch, days_ago, reads_all
):
    card, first_days, totals = native_queue(col)[0], [], mirror._totals
    add_old_reviews(col, card, range(9))
    reviewer.study(deck)
    server.changes.clear()
    monkeypatch.setattr(mirror, "_totals", lambda *a: first_days.append(a[1]) or totals(*a))
    add_old_reviews(col, card, [int(time.time() - 1_600_000_000) // 86_400 - days_ago])
    reviewer.controller.collection_replaced()
    reviewer.link.catch_up()
    assert sum(len(sent["review_days"]) for sent in server.changes) == 1
    assert (0 in first_days) == reads_all


def test_an_answer_sends_only_its_day_and_its_outcome(col, deck, server, reviewer):
    for day, card in enumerate(col.find_cards("is:review")):
        add_old_reviews(col, card, [day])
    first = reviewer.study(deck)
    server.changes.clear()

    reviewer.answer()
    reviewer.link.rescan()
    reviewer.link.catch_up()

    [sent] = server.changes
    [day] = sent["review_days"]
    assert [row[1] for row in day["reviews"]] == [first]
    assert [outcome["card_id"] for outcome in sent["outcomes"]] == [first]
    assert sent["cards"] == sent["deleted_cards"] == []


def test_outcomes_outlast_an_absent_server_and_a_restart(col, deck, karl_home):
    native = native_queue(col)
    reviewer = PlainReviewer(col, karl_home)
    reviewer.study(deck)
    assert reviewer.notice.reason == "server off"
    assert reviewer.finish() == native

    with ScriptedServer(karl_home, reverse_order) as server:
        for _ in range(2):
            reviewer.reopen()
            reviewer.link.catch_up()

    outcomes = [outcome for sent in server.changes for outcome in sent["outcomes"]]
    assert [(o["card_id"], o["policy"]) for o in outcomes] == [(card, "anki") for card in native]


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (b'{"status": {"state": "indexing"}}', "indexing"),
        (b'{"status": {"state": "failed", "detail": "No encoder"}}', "server fault"),
        (b"<html>", "server fault"),
        (b'{"status": {"state": "ready"}, "now": {"card_ids": [1]}}', "server fault"),
    ],
)
def test_without_a_ranking_anki_chooses_and_the_notice_says_why(
    col, deck, server, reviewer, reply, reason
):
    server.override = lambda: reply
    native = native_queue(col)
    assert reviewer.study(deck) == native[0]
    assert reviewer.notice.reason == reason


def test_a_server_that_hangs_is_given_up_on(col, deck, server, reviewer, monkeypatch):
    monkeypatch.setitem(ROUTES, "rank", ROUTES["rank"]._replace(timeout=0.05))
    released = threading.Event()
    server.override = lambda: released.wait() and b""
    native = native_queue(col)
    try:
        assert reviewer.study(deck) == native[0]
    finally:
        released.set()
    assert reviewer.notice.reason == "server slow"


def test_a_line_cut_short_costs_no_other_outcome(tmp_path):
    path = tmp_path / "outbox"
    first, cut, last = (Outcome(number, 7, 3, "anki") for number in range(3))
    Outbox(path).add(first)
    Outbox(path).add(cut)
    path.write_bytes(path.read_bytes()[:-9])
    Outbox(path).add(last)
    assert waiting_outcomes(path) == [first, last]


def test_a_profile_keeps_its_own_id_through_a_rename(tmp_path):
    for name in ("one", "two"):
        (tmp_path / name).mkdir()
    known_as = ProfileFiles(tmp_path / "one").profile_id()
    assert ProfileFiles((tmp_path / "one").rename(tmp_path / "uno")).profile_id() == known_as
    assert ProfileFiles(tmp_path / "two").profile_id() != known_as


def test_the_chosen_model_is_sent_and_the_one_that_served_is_logged(deck, server, reviewer):
    def sent(key):
        return [changes[key] for changes in server.changes if changes[key]]

    reviewer.study(deck)
    reviewer.controller.config.save(Settings(model="mofacts"))
    reviewer.link.catch_up()
    assert sent("model") == ["karl", "mofacts"]
    assert reviewer.notice.progress == "model not ready"

    server.model = "mofacts"
    for _ in range(3):  # The card on screen, and the next, were ranked before.
        reviewer.answer()
    assert [outcome["model"] for [outcome] in sent("outcomes")] == ["karl", "karl", "mofacts"]
    assert not reviewer.notice.progress

    server.changes.clear()
    reviewer.reopen()
    reviewer.link.catch_up()
    assert sent("model") == ["mofacts"]


def test_a_ranking_on_its_way_during_a_sync_is_dropped(col, deck, server, reviewer):
    sound, seen = server.order, []

    def sync_meanwhile(card_ids):
        seen.append(reviewer.link.rankings)
        if len(seen) == 1:
            reviewer.controller.collection_replaced()
        return sound(card_ids)

    server.order = sync_meanwhile
    reviewer.link.catch_up()
    assert seen[:2] == [None, None]
    assert reviewer.link.rankings


def test_a_large_outbox_is_not_read_at_the_start_and_none_of_it_is_lost(
    col, deck, server, reviewer, monkeypatch
):
    box, sound, parsed = Outbox(reviewer.files.outbox), server.reply, []
    for number in range(12):
        box.add(Outcome(number, 7, 3, "anki"))
    monkeypatch.setattr(outbox, "_BATCH_SIZE", 5)
    monkeypatch.setattr(
        outbox, "_parse", lambda line, parse=outbox._parse: parsed.append(line) or parse(line)
    )

    def received():
        return [outcome["review_id"] for sent in server.changes for outcome in sent["outcomes"]]

    reviewer.reopen()
    reviewer.show(wait=False)
    reviewer.answer(wait=False)
    assert not parsed

    server.reply = lambda route, request: None if len(received()) == 5 else sound(route, request)
    assert not reviewer.link.catch_up()
    assert received() == [0, 1, 2, 3, 4]
    reviewer.answer(wait=False)
    server.reply = sound
    server.changes.clear()
    reviewer.reopen()
    assert reviewer.link.catch_up()
    assert received() == [*range(12), *col.db.list("select id from revlog order by id")]
    assert not list(reviewer.files.outbox.parent.glob("outbox*"))
