import re
from dataclasses import replace

import pytest

from karl.history.anki_file import open_copy
from karl_shared.anki_data.collection import card_stamps, read_cards, read_reviews
from karl_shared.anki_data.records import GOOD
from karl_shared.card_text.fields import plain_text
from tests.collection_builder import add_notes


@pytest.fixture
def col(blank_collection):
    add_notes(blank_collection, 1, 2, reverse=True)
    return blank_collection


def all_cards(col):
    return read_cards(col, col.find_cards(""))


def answer_one(col):
    card = col.sched.getCard()
    col.sched.answerCard(card, GOOD)
    return card


def edit(col, card_id, front):
    note = col.get_card(card_id).note()
    note["Front"] = front
    col.update_note(note)


def test_records_hold_each_direction_and_their_stamps(col):
    forward, backward, *_ = cards = all_cards(col)
    assert (forward.front, forward.back) == ("capital of item 0", "answer 0")
    assert (backward.front, backward.back, backward.ordinal) == (forward.back, forward.front, 1)
    assert card_stamps(col, col.find_cards("")) == {card.id: card.stamp for card in cards}
    assert all(0 <= card.stamp < 2**53 for card in cards)


def test_missing_cards_are_left_out(col):
    first = all_cards(col)[0]
    assert read_cards(col, [5, first.id]) == [first]
    assert card_stamps(col, [5, first.id]) == {first.id: first.stamp}
    assert (read_cards(col, []), card_stamps(col, [])) == ([], {})


def test_stamps_follow_edits_within_a_second_and_their_undoing(col):
    card_id, _, other_id, _ = start = card_stamps(col, col.find_cards(""))
    edit(col, card_id, "aaa")
    first = card_stamps(col, col.find_cards(""))
    edit(col, card_id, "bbb")
    second = card_stamps(col, col.find_cards(""))
    assert len({start[card_id], first[card_id], second[card_id]}) == 3
    assert second[other_id] == start[other_id]
    col.undo()
    assert (
        card_stamps(col, col.find_cards("")) == start
    )  # Anki undoes quick edits of a note as one.


def test_stamps_and_text_follow_the_template(col):
    before = all_cards(col)[0]
    notetype = col.models.get(before.notetype_id)
    notetype["tmpls"][0]["qfmt"] += " {{Back}}"
    col.models.update_dict(notetype)
    after = all_cards(col)[0]
    assert (after.front, after.back) == ("capital of item 0 answer 0", "")
    assert after.stamp != before.stamp
    col.undo()
    assert all_cards(col)[0] == before


def test_stamps_follow_the_home_deck(col):
    before = all_cards(col)[0]
    col.set_deck([before.id], deck_id := col.decks.id("Other"))
    after = all_cards(col)[0]
    assert after == replace(before, deck_id=deck_id, stamp=after.stamp)
    assert after.stamp != before.stamp


def test_studying_changes_no_record(col):
    before = all_cards(col)
    col.tags.bulk_add([answer_one(col).nid], "leech")
    assert col.sched.rebuild_filtered_deck(col.decks.new_filtered("Cram")).count
    assert all_cards(col) == before


def test_reading_leaves_the_collection_and_undo_alone(col):
    answer_one(col)
    before = col.mod, col.undo_status()
    all_cards(col)
    read_reviews(col)
    assert (col.mod, col.undo_status()) == before
    assert col.undo_status().undo


def test_reviews_are_raw_rows_between_two_ids(col):
    card = answer_one(col)
    col.sched.set_due_date([card.id], "3")
    answered, moved = read_reviews(col)
    assert (answered.card_id, answered.ease, moved.ease, moved.type) == (card.id, GOOD, 0, 4)
    assert read_reviews(col, moved.id) == [moved]
    assert read_reviews(col, answered.id, answered.id) == [answered]


@pytest.mark.parametrize(
    "damage", ["notes set mid = 5", "cards set ord = 9", "notes set flds = ''"]
)
def test_damaged_cards_have_no_text(col, damage):
    col.db.execute(f"update {damage}")
    assert [(card.front, card.back) for card in all_cards(col)] == [("", "")] * 4


def test_built_in_image_occlusion_has_only_its_header_and_notes(blank_collection):
    col = blank_collection
    note = col.new_note(col.models.by_name("Image Occlusion"))
    shape = "{{c1::image-occlusion:rect:left=.1:top=.2:width=.3:height=.4}}"
    note.fields = [shape, '<img src="heart.png">', "The heart", "Four chambers", "private"]
    col.add_note(note, 1)
    assert [(card.front, card.back) for card in all_cards(col)] == [("The heart", "Four chambers")]


@pytest.mark.parametrize("name", ["a07.anki2", "a20.anki2", "a28.apkg", "a34.apkg"])
def test_plain_templates_give_the_front_that_anki_renders(karl_data, name):
    with open_copy(karl_data / "collections" / name) as col:
        cards = [card for card in all_cards(col) if card.front]
        assert len(cards) > 100
        for card in cards:
            rendered = col._backend.render_existing_card(
                card_id=card.id, browser=False, partial_render=False
            )
            front = re.sub(r"\[\[type:.*?\]\]", "", rendered.question_nodes[0].text)
            assert plain_text(front).replace(" ", "").startswith(card.front.replace(" ", ""))


@pytest.mark.parametrize(
    ("name", "unwanted"),
    [
        ("collections/a21.colpkg", r"\b[01] [01] [01] [01]$"),  # The key of a scripted quiz.
        ("decks/s01.apkg", r"\\newcommand|\{\{c\d|\\\("),
        ("decks/s03.apkg", r"ERROR|function|^$"),
        ("decks/s06.apkg", r"\\def\b|&nbsp|\[sound"),
    ],
)
def test_real_fronts_hold_no_machinery(karl_data, name, unwanted):
    with open_copy(karl_data / name) as col:
        cards = all_cards(col)
        assert [card.id for card in cards if re.search(unwanted, card.front)] == []
        assert read_cards(col, [cards[-1].id]) == cards[-1:]
