"""No state of a card loses its answer."""

import json
import random
import shutil
from contextlib import closing

import pytest
from anki.collection import Collection

from addon.reviewing import private
from addon.reviewing.answering import record_answer
from karl.history.anki_file import open_copy
from tests.addon.plain_reviewer import build_answer
from tests.addon.scripted_server import ankis_order
from tests.addon.test_equal_to_native import assert_equal
from tests.anki import native
from tests.collection_builder import add_deck, add_notes, give_memory_states, make_due


def answer_every_card(col, twin_path, cards):
    """Out of turn in `col`, and natively in a copy, which must end up the same."""
    col.set_config("fsrs", True)
    col.set_config("loadBalancerEnabled", False)
    col.decks.select(col.decks.get_current_id())
    assert col.sched.today >= 0  # Asking for the day unburies.
    col.close()
    shutil.copy(col.path, twin_path)
    col.reopen()
    rng, before = random.Random(0), col.db.scalar("select count() from revlog")
    queued = None
    with closing(Collection(str(twin_path))) as twin:
        for number, card in enumerate(cards):
            # Building a queue would take most of the time, so only one answer in 50 meets one.
            queued = queued if number % 50 else col.sched.get_queued_cards()
            ease = rng.randint(1, 4)
            answer = build_answer(col, private.with_card_on_top(col, queued, card).cards[0], ease)
            record_answer(col, answer, col.sched.answer_card, out_of_turn=True)
            assert col.undo_status().last_step > number, "a refusal has wiped undo"
            native.answer(twin, card, ease)
        assert col.db.scalar("select count() from revlog") == before + len(cards)
        assert_equal(col, twin)


def test_every_memory_state_and_custom_data_takes_its_answer(col, tmp_path):
    cards = make_due(col, add_notes(col, add_deck(col, "Deck"), 600))
    give_memory_states(col, cards, random.Random(0))
    answer_every_card(col, tmp_path / "twin.anki2", cards)


def test_every_card_of_every_real_collection_takes_its_answer(karl_data, tmp_path):
    paths = sorted(karl_data.glob("**/collections/*"))
    assert len(paths) >= 27
    for path in paths:
        with open_copy(path) as copy:
            copy.close()
            ours = shutil.copy(copy.path, tmp_path / f"{path.stem}.anki2")
            copy.reopen()
        with closing(Collection(str(ours))) as col:
            cards = col.db.list("select id from cards order by id")
            answer_every_card(col, tmp_path / f"{path.stem}-twin.anki2", cards)


def test_a_stability_that_saving_would_round_keeps_its_answer_and_the_undo_before(col, reviewer):
    col.set_config("fsrs", True)
    deck = add_deck(col, "Deck")
    make_due(col, add_notes(col, deck, 3))
    col.db.execute("update cards set data = ?", json.dumps({"s": 627.3541, "d": 2.07}))
    reviewer.study(deck)
    shown = reviewer.finish()
    assert col.db.list("select cid from revlog order by id") == shown
    assert [reviewer.after(col.undo()) for _ in range(3)] == shown[::-1]


@pytest.mark.parametrize("ranked", [True, False], ids=["out of turn", "in turn"])
def test_a_card_that_changed_on_screen_is_answered_as_it_is_now(col, server, reviewer, ranked):
    deck = add_deck(col, "Deck")
    make_due(col, add_notes(col, deck, 3))
    if not ranked:
        server.override = lambda: b""
    first = reviewer.study(deck)
    card = col.get_card(reviewer.answer())
    card.ivl = 1000
    col.update_card(card)

    reviewer.answer(3)

    assert col.db.all("select ease, lastIvl from revlog where cid = ?", card.id) == [[3, 1000]]
    assert col.get_card(card.id).ivl > 1000
    undone = [col.undo().operation for _ in range(3)]
    assert undone == ["Answer Card", "Update Card", "Answer Card"]
    assert col.get_card(first).reps == 3


def test_ankis_own_pick_is_answered_after_its_queue_has_changed(col, server, reviewer):
    deck = add_deck(col, "Deck")
    cards = make_due(col, add_notes(col, deck, 3))
    server.order, server.override = ankis_order, lambda: b""
    shown = reviewer.study(deck)
    other = col.get_card(next(card for card in cards if card != shown))
    other.due = 0
    col.update_card(other)
    assert col.sched.get_queued_cards().cards[0].card.id == other.id
    reviewer.answer()
    assert col.db.list("select cid from revlog") == [shown]
    assert col.undo().operation == "Answer Card"
    assert not col.db.list("select cid from revlog")
