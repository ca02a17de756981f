"""Switching KAR³L off, whole or for a deck."""

import random

import pytest
from anki.deck_config_pb2 import DeckConfig

from addon.karl_shared.errors import KarlError
from addon.karl_shared.settings import Settings
from tests.addon.test_plans import make_early, start
from tests.collection_builder import add_deck, add_notes, give_memory_states, make_due, native_queue


def add_cards(col, deck, count):
    notes = [col.new_note(col.models.by_name("Basic")) for _ in range(count)]
    for number, note in enumerate(notes):
        note["Front"] = f"{deck} {number}"
        col.add_note(note, col.decks.id(deck))
    return [note.card_ids()[0] for note in notes]


def test_new_cards_of_a_deck_that_is_off_keep_their_order_under_its_parent(col, reviewer):
    off, on = add_cards(col, "All::Off", 4), add_cards(col, "All::On", 4)
    reviewer.controller.config.save(Settings(off_decks=(col.decks.id("All::Off"),)))
    reviewer.study(col.decks.id("All"))
    shown = reviewer.finish()
    assert [card for card in shown if card in off] == off
    assert [card for card in shown if card in on] == on[::-1]


@pytest.mark.parametrize("fsrs", [True, False], ids=["fsrs", "sm2"])
@pytest.mark.parametrize("order", DeckConfig.Config.ReviewCardOrder.values())
def test_due_cards_of_a_deck_that_is_off_keep_ankis_order(col, reviewer, order, fsrs):
    col.set_config("fsrs", fsrs)
    top, rng = add_deck(col, "All", reviewOrder=order), random.Random(order)
    on, *parts = (
        make_due(col, add_notes(col, add_deck(col, f"All::{name}"), 5), seed=len(name))
        for name in ("On", "Off::later", "Off")
    )
    off = parts[0] + parts[1]
    give_memory_states(col, on + off, rng)
    col.db.execute("update cards set factor = 1300 + id % 7 * 200")
    reviewer.controller.config.save(Settings(off_decks=(col.decks.id("All::Off"),)))
    col.decks.select(top)
    native = native_queue(col)

    reviewer.study(top)
    shown = reviewer.finish()

    assert [card for card in shown if card in off] == [card for card in native if card in off]
    assert sorted(shown) == sorted(native)
    assert [card for card in shown if card in on] != [card for card in native if card in on]


def test_a_deck_that_is_off_keeps_its_share_of_a_backlog(col, reviewer):
    top = add_deck(col, "All", reviews=12)
    make_due(col, add_notes(col, add_deck(col, "All::On"), 60))
    off = make_due(col, add_notes(col, add_deck(col, "All::Off"), 30), seed=1)
    reviewer.controller.config.save(Settings(off_decks=(col.decks.id("All::Off"),)))
    reviewer.study(top)
    assert sum(card in off for card in reviewer.finish()) == 4


def test_no_card_of_a_deck_that_is_off_is_brought_forward(col, reviewer):
    col.set_config("fsrs", True)
    top = add_deck(col, "All")
    on = make_early(col, add_notes(col, add_deck(col, "All::On"), 2))
    off = add_notes(col, add_deck(col, "All::Off::Deep"), 4)
    make_early(col, off[:2])
    due = make_due(col, off[2:])
    reviewer.controller.config.save(Settings(off_decks=(col.decks.id("All::Off"),)))
    col.decks.select(top)
    native = native_queue(col)
    preview = start(reviewer, 10)
    shown = reviewer.finish()
    assert sorted(shown) == sorted(on + due)
    assert [card for card in shown if card in due] == native
    assert (preview.due, preview.early) == (2, 2)


def test_switched_off_anki_chooses_and_the_server_still_learns(col, server, reviewer):
    cards = add_cards(col, "All", 4)
    reviewer.controller.config.save(Settings(enabled=False))
    reviewer.reopen()
    reviewer.study(col.decks.id("All"))
    assert reviewer.finish() == cards
    outcomes = [outcome for sent in server.changes for outcome in sent["outcomes"]]
    assert [(o["card_id"], o["policy"]) for o in outcomes] == [(card, "anki") for card in cards]


@pytest.mark.parametrize("stored", [b'{"enabled": "no"}', b'{"off_decks": ["1"]}'])
def test_a_damaged_switch_is_not_guessed_at(stored):
    with pytest.raises(KarlError, match="must be"):
        Settings.from_json(stored)
