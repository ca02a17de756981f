import time
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from addon.karl_shared.api.messages import RankRequest
from addon.karl_shared.settings import AnswerField, Settings
from addon.reviewing.hints import hints_for, openings
from tests import note_shapes as shapes
from tests.addon.plain_reviewer import PlainReviewer
from tests.addon.scripted_server import ScriptedServer, reverse_order
from tests.addon.server_copy import logged_outcomes, waiting_outcomes
from tests.collection_builder import add_deck, add_notes
from tests.live_server import wait_for


@pytest.mark.parametrize(
    ("answer", "hints"),
    [
        ("Canberra", ["Can", "Canber"]),
        ("mitochondria", ["mi", "mito"]),
        ("nervous system", ["ner", "nervous"]),
        ("Australia", ["Aus", "Austra"]),
        ("Paris.", ["Pa"]),
        ("yesterday", ["yes", "yester"]),
        ("éléphant", ["é", "élé"]),
        (unicodedata.normalize("NFD", "éléphant"), ["é", "élé"]),
        ("молоко́", ["мо", "моло"]),
        ("война", ["вой"]),
        ("поэзия", ["по", "поэ"]),
        ("θάλασσα", ["θά", "θάλασ"]),
        ("きょうと", ["きょ", "きょう"]),
        ("コンピューター", ["コン", "コンピュー"]),
        ("图书馆", ["图", "图书"]),
        ("도서관", ["도", "도서"]),
        ("नमस्ते", ["न", "नम"]),
        ("1. Theory", ["Theo"]),
        ("1945", ["1", "19"]),
        ("(to) remember; to recall", ["re", "remem"]),
        *((short, []) for short in ("", "?!", "cat", "strength", "7", "猫", "ほん", "DVD")),
        *((first, []) for first in ("cat, feline", "dog/hound", "猫(ねこ)", "cat [animal]")),
        ("It is the organelle that makes most of the ATP", []),
        (r"\frac{a}{b}", []),
    ],
)
def test_a_hint_is_the_first_syllables_of_a_short_answer(answer, hints):
    assert openings(answer) == hints


@given(st.text(max_size=12))
def test_a_hint_always_leaves_a_letter_hidden(answer):
    letters = sum(map(str.isalnum, unicodedata.normalize("NFC", answer)))
    assert all(0 < sum(map(str.isalnum, hint)) < letters for hint in openings(answer))


OCCLUSION = "{{c1::image-occlusion:rect:left=.1:top=.1:width=.2:height=.1}}"


def cards_of(col, notetype, *fields):
    note = col.new_note(col.models.by_name(notetype))
    note.fields[: len(fields)] = fields
    col.add_note(note, 1)
    return note.cards()


@pytest.mark.parametrize(
    ("notetype", "fields", "hints"),
    [
        ("Basic (and reversed card)", ["Hunde", "<b>ca</b>nines"], [["ca", "cani"], ["Hun"]]),
        ("Basic (type in the answer)", ["Q", "Lima"], [["Li"]]),
        ("Basic", ["Q", "<div>cat</div><div>a small animal</div>"], [[]]),
        ("Basic", ["Q", "Lima<br>It lies on the coast, and is the largest city"], [["Li"]]),
        ("Basic", ["Rules<br>Q", "Rules<br>Lima"], [["Li"]]),
        ("Basic", ["Q", "<img src=lima.png>[sound:lima.mp3]"], [[]]),
        ("Cloze", ["{{c1::Lima::city}} is in {{c2::Peru}}", "Extra"], [["Li"], ["Pe"]]),
        ("Cloze", ["A {{c1::cat}} and a {{c1::donkey}}", "Extra"], [[]]),
        ("Cloze", ["A {{c1::cat}}", "Extra"], [[]]),
        ("Cloze", ["A {{c1::<img src=cat.png>}}", "Extra"], [[]]),
        ("Basic", ["図書館", "図書館[としょかん]<br>library"], [["li", "libra"]]),
        ("Basic", ["Katze", "<i>noun</i><ol><li><div>feline</div></li></ol>"], [["fe", "feli"]]),
        ("Basic", ["Q", "<s>Cusco</s> Lima"], [["Li"]]),
        ("Basic", ["Katze", "katze - feline"], [[]]),
        ("Basic", ["Q", "Answer: Lima"], [[]]),
        ("Basic", ["Q", "Answer:<br>Lima"], [[]]),
        ("Image Occlusion", [OCCLUSION, "<img src=a.png>", "Valves", "Anatomy lecture"], [[]]),
    ],
)
def test_the_answer_is_the_first_line_that_the_back_adds(col, notetype, fields, hints):
    assert list(map(hints_for, cards_of(col, notetype, *fields))) == hints


def card_shaped(col, shape):
    notetype = col.models.new("Shaped") | {"type": int(shape.cloze), "css": shape.css}
    for name in shape.fields:
        col.models.add_field(notetype, col.models.new_field(name))
    sides = {"qfmt": shape.question, "afmt": shape.answer}
    col.models.add_template(notetype, col.models.new_template("Card") | sides)
    col.models.add(notetype)
    return cards_of(col, "Shaped", *shape.fields.values())[shape.ordinal]


UNCLEAR = shapes.Shape("{{A}}", "{{B}} {{C}}", {"A": "Peru", "B": "2841", "C": "Lima"})


@pytest.mark.parametrize(
    ("shape", "first"),
    [
        (shapes.ANKING.with_fields(Extra="Calcium"), ["tro"]),
        (shapes.CLOZE_OVERLAPPER, ["Ve"]),
        (shapes.SCRIPTED_CLOZE, ["Ve"]),
        (shapes.LAPIS, ["li"]),
        (shapes.LAPIS.with_fields(MainDefinition=""), []),
        (shapes.JP_MINING_NOTE, ["li"]),
        (shapes.KAISHI, ["li"]),
        (shapes.MIGAKU, ["li"]),
        (shapes.OCCLUSION_ENHANCED, []),
        (shapes.OCCLUSION_ONE_BY_ONE, []),
        (shapes.MULTIPLE_CHOICE, []),
        (UNCLEAR, []),
        (UNCLEAR._replace(answer="<small>{{B}}</small><script>draw()</script>"), []),
        (UNCLEAR.with_fields(B="[sound:lima.mp3]"), ["Li"]),
    ],
)
def test_a_hint_starts_the_answer_or_there_is_none(col, shape, first):
    assert hints_for(card_shaped(col, shape))[:1] == first


def test_the_user_names_the_answers_field(col):
    card = card_shaped(col, UNCLEAR)
    assert hints_for(card, (AnswerField(card.note().mid, "C"),)) == ["Li"]
    assert hints_for(card, (AnswerField(card.note().mid + 1, "C"),)) == []

    pair = cards_of(col, "Basic (and reversed card)", "Peru", "Lima")
    for field, hints in [("Back", [["Li"], ["Pe"]]), ("Gone", [["Li"], ["Pe"]]), (None, [[], []])]:
        assert [hints_for(card, (AnswerField(card.note().mid, field),)) for card in pair] == hints


def test_a_hint_belongs_to_one_attempt_and_waits_for_the_server(col, karl_home):
    deck = add_deck(col, "Deck")
    [card] = add_notes(col, deck, 1, back="Canberra")
    reviewer = PlainReviewer(col, karl_home)
    controller = reviewer.controller
    assert not controller.gives_hints
    controller.config.save(Settings(hints=True))
    reviewer.study(deck)
    given = [controller.hints.give(col.get_card(card)) for _ in range(3)]
    assert given == ["Can", "Canber", "Canber"]

    reviewer.answer(3)
    assert reviewer.after(col.undo()) == card
    assert controller.hints.latest(col.get_card(card)) == "Canber"
    assert reviewer.answer(1) == card
    assert controller.hints.latest(col.get_card(card)) == ""
    reviewer.answer(1)
    controller.hints.give(col.get_card(card))
    reviewer.answer(3)
    assert [outcome.hint for outcome in waiting_outcomes(reviewer.files.outbox)] == [2, 2, 0, 1]

    reviewer.reopen()
    with ScriptedServer(karl_home, reverse_order) as server:
        reviewer.link.catch_up()
    assert [o["hint"] for sent in server.changes for o in sent["outcomes"]] == [2, 2, 0, 1]


def test_the_real_servers_chosen_model_takes_a_hint_into_account(col, live_server):
    deck = add_deck(col, "Deck")
    add_notes(col, deck, 3, back="Canberra")
    reviewer = PlainReviewer(col, live_server.home)
    profile = live_server.profile(reviewer.files.profile_id())
    reviewer.controller.config.save(Settings(model="mofacts", hints=True))
    wait_for(lambda: reviewer.study(deck) and reviewer.link.state.model == "mofacts", "MoFaCTS")
    card, recall = reviewer.study(deck), []
    for hinted in (False, False, True):
        if hinted:
            reviewer.controller.hints.give(col.get_card(card))
        reviewer.answer(3)
        recall += profile.rank(RankRequest(time.time() + 86_400, [card])).now.recall
        assert reviewer.after(col.undo()) == card
    assert recall[0] == pytest.approx(recall[1], abs=0.0005) != recall[2]
    logged = [(outcome.model, outcome.hint) for outcome in logged_outcomes(profile)]
    assert logged[-1] == ("mofacts", 1)
