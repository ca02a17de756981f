import time

import pytest

from karl_shared.scheduling.gathering import read_candidates
from karl_shared.settings import NewCardSettings
from tests.collection_builder import add_deck, add_notes, make_due, native_queue, pass_a_day


@pytest.fixture
def col(blank_collection):
    return blank_collection


def read(col, deck, *, days_ahead=0, **settings):
    at = time.time() + days_ahead * 86_400
    return read_candidates(col, deck, at=at, settings=NewCardSettings(**settings))


def ids(cards):
    return [card.id for card in cards]


@pytest.mark.parametrize("gather", range(6))
@pytest.mark.parametrize(
    ("sort", "bury"), [(0, True), (1, False), (2, False), (3, False), (4, True)]
)
def test_the_window_begins_with_ankis_own_day(col, gather, sort, bury):
    top = add_deck(col, "Top", new=12, bury=bury, newGatherPriority=gather, newSortOrder=sort)
    for name, limit in [("Top::b", 20), ("Top::A", 5), ("Top::A::deep", 3)]:
        cards = add_notes(col, add_deck(col, name, new=limit, bury=bury), 20, reverse=True)
        make_due(col, cards[:1])
    col.decks.select(top)
    natively_new = [card for card in native_queue(col) if col.get_card(card).queue == 0]

    window = ids(read(col, top).new)

    assert window[:12] == natively_new
    assert len(set(window)) == 36


def test_the_window_is_what_anki_introduces_over_three_days(col):
    top = add_deck(col, "Top", new=6)
    add_notes(col, add_deck(col, "Top::A", new=2, bury=True), 20, reverse=True)
    add_notes(col, add_deck(col, "Top::B"), 20, reverse=True)
    col.decks.select(top)
    window = ids(read(col, top).new)

    introduced = []
    for _ in range(3):
        while (card := col.sched.getCard()) and card.queue == 0:
            introduced.append(card.id)
            col.sched.answerCard(card, 4)
        pass_a_day(col)

    assert sorted(window) == sorted(introduced)


def test_the_window_can_hold_all_new_cards(col):
    deck = add_deck(col, "Deck", new=2)
    cards = add_notes(col, deck, 30)
    assert ids(read(col, deck, window_days=None).new) == cards


def test_all_due_cards_count_whatever_the_limit(col):
    deck = add_deck(col, "Deck", reviews=3)
    cards = make_due(col, add_notes(col, deck, 12))
    elsewhere = make_due(col, add_notes(col, add_deck(col, "Other"), 2))
    col.sched.suspend_cards(cards[:1])
    col.sched.bury_cards(cards[1:2])
    col.sched.set_due_date(cards[2:3], "5")

    due = read(col, deck).due

    assert sorted(ids(due)) == cards[3:]
    assert [card.due for card in due] == sorted(card.due for card in due)
    assert set(ids(read(col, None).due)) == {*cards[3:], *elsewhere}
    assert set(ids(read(col, deck, days_ahead=4).due)) == {cards[1], *cards[3:]}
    assert set(ids(read(col, deck, days_ahead=5).due)) == set(cards[1:])


def test_a_filtered_deck_is_left_to_anki(col):
    cards = make_due(col, add_notes(col, add_deck(col, "Deck"), 4))
    filtered = col.decks.new_filtered("Cram")
    col.sched.rebuild_filtered_deck(filtered)
    col.decks.select(filtered)

    found = read(col, filtered)

    assert ids(found.left_to_anki) == native_queue(col)
    assert sorted(found.card_ids) == cards


def test_switching_a_deck_off_covers_its_subdecks(col):
    top, child = add_deck(col, "Top"), add_deck(col, "Top::Child")
    deleted = 12345
    assert read(col, child, fixed_decks=(top, deleted)).fixed_decks == {top, child}


def test_reading_keeps_the_undo_history(col):
    deck = add_deck(col, "Deck")
    add_notes(col, deck, 2)
    before = col.undo_status()
    read(col, None, days_ahead=1)
    assert col.undo_status() == before
