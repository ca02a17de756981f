"""Switching KAR³L off, whole or for a deck."""

import pytest

from addon.karl_shared.errors import KarlError
from addon.karl_shared.settings import Settings


def add_cards(col, deck, count):
    notes = [col.new_note(col.models.by_name("Basic")) for _ in range(count)]
    for number, note in enumerate(notes):
        note["Front"] = f"{deck} {number}"
        col.add_note(note, col.decks.id(deck))
    return [note.card_ids()[0] for note in notes]


def test_new_cards_of_a_deck_that_is_off_keep_their_order_under_its_parent(col, reviewer):
    off, on = add_cards(col, "All::Off", 4), add_cards(col, "All::On", 4)
    reviewer.companion.change_settings(Settings(off_decks=(col.decks.id("All::Off"),)))
    reviewer.study(col.decks.id("All"))
    shown = reviewer.finish()
    assert [card for card in shown if card in off] == off
    assert [card for card in shown if card in on] == on[::-1]


def test_switched_off_anki_chooses_and_the_server_still_learns(col, server, reviewer):
    cards = add_cards(col, "All", 4)
    reviewer.companion.change_settings(Settings(enabled=False))
    reviewer.reopen()
    reviewer.study(col.decks.id("All"))
    assert reviewer.finish() == cards
    outcomes = [outcome for sent in server.changes for outcome in sent["outcomes"]]
    assert [(o["card_id"], o["policy"]) for o in outcomes] == [(card, "anki") for card in cards]


@pytest.mark.parametrize("stored", [b'{"enabled": "no"}', b'{"off_decks": ["1"]}'])
def test_a_damaged_switch_is_not_guessed_at(stored):
    with pytest.raises(KarlError, match="must be"):
        Settings.from_json(stored)
