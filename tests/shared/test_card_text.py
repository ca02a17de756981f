import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from karl_shared.card_text.fields import plain_text
from karl_shared.card_text.sides import MAX_SIDE_LENGTH, NoteType
from tests import note_shapes as shapes

ANSWER = "{{FrontSide}}<hr id=answer>{{Back}}"


def text(question, answer=ANSWER, css="", **fields):
    fields = {"Front": "cat", "Back": "Katze"} | fields
    notetype = NoteType(tuple(fields), ((question, answer),), css, False)
    return notetype.card_text(list(fields.values()), 0)


def cloze(field, number=1, extra=""):
    templates = (("{{cloze:Text}}", "{{cloze:Text}}<br>{{Extra}}"),)
    return NoteType(("Text", "Extra"), templates, "", True).card_text([field, extra], number - 1)


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("un<b>believ</b>able<br>two<div>three</div>", "unbelievable two three"),
        ("a&nbsp;&amp;&nbsp;b &lt;div&gt;", "a & b <div>"),
        ("1 < 2 and 3 > 2", "1 < 2 and 3 > 2"),
        ('<img src="a.png" alt="x > y">[sound:a.mp3]', ""),
        ("<style>p {}</style><script>a < b</script><!-- note -->seen", "seen"),
        ('seen<span style="display: none">un<b>seen</b></span><p hidden>unseen</p>', "seen"),
        ('<?xml version="1.0"?><![odd]><p hidden>unseen</p>seen', "seen"),
        ("[anki:tts lang=en_US]spoken[/anki:tts]", ""),
        ("<ruby>猫<rp>(</rp><rt>ねこ</rt><rp>)</rp></ruby>", "猫(ねこ)"),
        (r"if\(x^2\), then \[y\]", "if x^2, then y"),
        (r"\(\newcommand{\v}[1]{\bf{#1}} \def \R {\mathbb R}\) Is \(\v x\)?", r"Is \v x?"),
        (r"Use \newcommand{\a}{b}", r"Use \newcommand{\a}{b}"),
        (r"[latex]\input{x}[/latex] [$]a[/$] [$$]b[/$$]", r"\input{x} a b"),
        ("10<sup>3</sup> or 103, 10<SUP>&minus;14</SUP>", "10^3 or 103, 10^{−14}"),
        ("H<sub>2</sub>O and Ca<sup><b>2+</b></sup>", "H_2O and Ca^{2+}"),
        ("1s<sup>2</sup>2s<sup>1&nbsp;</sup>shell", "1s^{2}2s^1 shell"),
        ("e<sup>x<sub>1</sub></sup> 2<sup>2<sup>n</sup></sup>!", "e^{x_1} 2^{2^n}!"),
        ("the 2<sup>nd</sup> dose<sup>[1]</sup><sup> </sup>is", "the 2nd dose[1] is"),
        ('m<span style="color: red; vertical-align: super">2</span><span>!</span>', "m^2!"),
        ("I <s>goed</s> <del>gone</del> <strong>went</strong>", "I ~~goed~~ ~~gone~~ went"),
        ('<span style="text-decoration-line: line-through">a &lt;b</span>', "~~a <b~~"),
        ('0.<span style="text-decoration: overline">3</span>', r"0.\overline{3}"),
        ('<span style="text-decoration: overline">ね</span>こ', "ねこ"),
        ("Which?<ol><li>ice</li><li>steam</li></ol>", "Which? 1. ice 2. steam"),
        (
            "<math><mfrac><msup><mi>x</mi><mn>2</mn></msup><msqrt><mn>3</mn></msqrt></mfrac>"
            "<annotation>again</annotation></math>",
            r"\frac{x^2}{\sqrt{3}}",
        ),
        ("<details><summary>Hint</summary>ice</details><details open>seen</details>", "Hint seen"),
        ("\u202bשלום\u202c \x1b[2J", "שלום [2J"),
    ],
)
def test_field_markup(markup, expected):
    assert plain_text(markup) == expected


@pytest.mark.parametrize(
    ("field", "number", "expected"),
    [
        ("{{c1::Rome}} is in {{c2::Italy}}", 1, ("[...] is in Italy", "Rome")),
        ("{{c1::Rome::city}} is in {{c2::Italy::land}}", 2, ("Rome is in [land]", "Italy")),
        ("{{c1::a}} and {{c1::b}} or {{c11::c}}", 1, ("[...] and [...] or c", "a, b")),
        ("x {{c1::a {{c2::b}} c}}", 1, ("x [...]", "a b c")),
        ("x {{c1::a {{c2::b}} c}}", 2, ("x a [...] c", "b")),
        ("x {{c1,2::a}} {{c3::b}}", 2, ("x [...] b", "a")),
        (r"\(\frac{1}{x^{2}} = {{c1::y}}\)", 1, (r"\frac{1}{x^{2}} = [...]", "y")),
        ("{{c1::<img src=a.png>}}", 1, ("", "")),
        ("{{c1::image-occlusion:rect:left=.1:top=.2}}", 1, ("", "")),
        ("{{c1::a}} b", 2, ("", "")),
    ],
)
def test_cloze(field, number, expected):
    assert cloze(field, number) == expected


def test_a_cloze_back_adds_its_extra_field():
    assert cloze("{{c1::Rome}} fell", extra="in 476") == ("[...] fell", "Rome in 476")


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("{{Front}}", ANSWER),
        ("Translate: {{ Front }} {{Deck}} {{Tags}}", "{{Front}} Meaning: {{text:Back}}"),
        (r"\(\def\N{\mathbb N}\){{edit:Front}}", ANSWER),
        ("{{Front}} {{type:Back}}", "{{FrontSide}}"),
        ("{{Front}} {{type:nc:Back}}", "{{Front}} {{type:nc:Back}} {{Back}}"),
        ("{{Front}} {{hint:Back}}", ANSWER),
        ("{{Front}} {{tts de_DE voices=A,B:Back}}", ANSWER),
        ("{{Front}} [anki:tts lang=de_DE]{{Back}}[/anki:tts]", ANSWER),
        ('{{Front}} <a href="?q={{Back}}">Look up</a> <!-- {{Back}} -->', ANSWER),
        ("{{Front}} <script>const key = `{{Back}}`</script>", ANSWER),
        ('{{Front}} <div style="display:none"><b>{{Back}}</b></div>', ANSWER),
        ("<style>#k { visibility: hidden }</style>{{Front}} <p id=k>{{Back}}", ANSWER),
        ("{{#Back}}{{Front}}{{/Back}}{{^Back}}{{Back}}{{/Back}}", ANSWER),
        ('{{Front}}<p style="{{#Front}}display:none{{/Front}}">{{Back}}', ANSWER),
        ("<script>draw(`{{Front}}`, `{{Back}}`)</script>", "<script>draw(`{{Back}}`)</script>"),
    ],
)
def test_only_what_the_learner_sees_of_the_note_is_text(question, answer):
    assert text(question, answer) == ("cat", "Katze")


@pytest.mark.parametrize(
    ("css", "front"),
    [
        ("/* a { */ .card .key, .other { color: red; display: none }", "cat"),
        ("@import url(a.css);\n.key { display: none }", "cat"),
        ("@media print { .key { display: none } }", "cat Katze"),
        (".key { display: none } p.key { display: block }", "cat Katze"),
        (".mobile .key, .key:hover { display: none } .key::after { display: none }", "cat Katze"),
    ],
)
def test_the_style_sheet_hides_fields(css, front):
    assert text("{{Front}}<p class=key>{{Back}}</p>", css=css)[0] == front


def test_a_scripted_quiz_shows_its_choices_but_not_its_key():
    question = "{{Front}}<div hidden>{{Answers}} {{Mode}} {{Q_1}} {{Q_2}}</div><script></script>"
    sides = text(question, Answers="0 1", Mode="2", Q_1="Hund", Q_2="Kater")
    assert sides == ("cat Hund Kater", "Katze")


@pytest.mark.parametrize(
    ("shape", "front", "back"),
    [
        (shapes.ANKING, "Ca^{2+} binds [...] in muscle", "troponin"),
        (
            shapes.ANKING.with_fields(Extra="Type C"),
            "Ca^{2+} binds [...] in muscle",
            "troponin Type C",
        ),
        (shapes.CLOZE_OVERLAPPER, "Planets Mercury [...] ...", "Venus"),
        (shapes.SCRIPTED_CLOZE, "After Mercury comes [...]", "Venus Hottest"),
        (
            shapes.LAPIS,
            "図書館",
            "2841 図書館(としょかん) としょかん 2 図書館へ行く (n, Dictionary) library",
        ),
        (shapes.JP_MINING_NOTE, "図書館", "2841 図書館(としょかん) noun library"),
        (
            shapes.KAISHI,
            "図書館 図書館だ",
            "図書館(としょかん) library 図書館(としょかん)だ Here it is",
        ),
        (shapes.MIGAKU, "図書館へ行く", "図書館(としょかん)へ行(い)く 図書館(としょかん) library"),
        (shapes.OCCLUSION_ENHANCED, "Heart valves", "Anatomy lecture"),
        (shapes.OCCLUSION_ONE_BY_ONE, "Heart valves", ""),
        (shapes.MULTIPLE_CHOICE, "A metal? Neon Iron", "0 1"),
    ],
)
def test_the_most_used_note_types(shape, front, back):
    templates = ((shape.question, shape.answer),)
    notetype = NoteType(tuple(shape.fields), templates, shape.css, shape.cloze)
    assert notetype.card_text(list(shape.fields.values()), shape.ordinal) == (front, back)


def test_an_empty_field_closes_its_section():
    assert text("{{#Flag}}{{Back}}{{/Flag}} {{Front}}", Flag="<div><br></div> ")[0] == "cat"


def test_an_operator_between_fields_is_kept():
    assert text("{{A}} ÷ {{B}} = ?", A="7", B="7", Back="1") == ("7 ÷ 7", "1")
    assert text("{{A}} ÷ {{B}} = ?", A="9", B="3", Back="3") == ("9 ÷ 3", "3")


@pytest.mark.parametrize(
    ("name", "front"),
    [("furigana", "黒(くろ)い猫(ねこ)"), ("kanji", "黒い猫"), ("kana", "くろいねこ")],
)
def test_furigana(name, front):
    field = "黒[くろ]い<b> 猫[ねこ]</b>[sound:a.mp3]"
    assert text("{{" + name + ":Front}}", Front=field)[0] == front


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("猫[ねこ;h] が[;] <b>魚[さかな]</b> を 食[た,たべる;k2]べる{。}", "猫が魚を食べる。"),
        ("我[wo3;r] 喜欢[xi3 huan5;v] 茶[cha2;n]", "我喜欢茶"),
        (
            "Die[die,art,f] Katze[Katze,nn,f] (schläft ein)[einschlafen,v,].",
            "Die Katze schläft ein.",
        ),
        *((kept, kept) for kept in ("区间[0;1]", "a[m,n,k] dp[i,n,j]", "猫[ねこ]", "f[x;h]")),
    ],
)
def test_migakus_annotations_are_left_out(field, expected):
    assert text("{{Front}}", Front=field)[0] == expected


def test_a_furigana_filter_keeps_the_reading_of_migakus_annotation():
    assert text("{{furigana:Front}}", Front="食[た,たべる;k2]べる")[0] == "食(た)べる"
    assert cloze("{{c1::猫[ねこ;h]}} が[;] いる") == ("[...]がいる", "猫")


def test_a_back_that_only_folds_its_answer_away_still_has_it():
    assert text("{{Front}}", "{{Front}} {{hint:Back}}") == ("cat", "Katze")
    assert text("{{Front}}", "{{#Back}}<details>{{Back}}</details>{{/Back}}") == ("cat", "Katze")


def test_a_side_with_only_media_is_empty():
    assert text("What do you hear? {{Front}}", Front="[sound:a.mp3]") == ("", "Katze")


def test_long_sides_are_cut():
    assert {len(side) for side in text("{{Front}}", Front="a" * 9999, Back="b" * 9999)} == {
        MAX_SIDE_LENGTH
    }


PIECES = (
    "{{ }} {{c1:: {{c2:: :: {{#Front}} {{/Front}} {{Front}} {{furigana:Back}} {{cloze:Back}} < > "
    r'<![ <!-- <p hidden> </p> <rt> <style> =" &# \( \) \def { } [ ] [$] @ * , display:none word '
    "<sup> </sup> <s> <ol> <li> <math> <mfrac> <details> <summary> 猫[ねこ;h] im[in,adp,]"
)
broken_markup = st.lists(st.sampled_from([*PIECES.split(), " ", "\n"]), max_size=20).map("".join)


@pytest.mark.filterwarnings("error")  # Anki shows anything on standard error as a crash.
@settings(max_examples=200)
@given(broken_markup, broken_markup, broken_markup)
def test_broken_markup_still_gives_one_clean_line(template, css, field):
    for side in text("{{Front}}" + template, css=css, Front=field, Back=field):
        assert side == " ".join(side.split())
