"""Made-up notes, laid out as the most used note types lay theirs out."""

from typing import NamedTuple


class Shape(NamedTuple):
    question: str
    answer: str
    fields: dict[str, str]
    css: str = ""
    cloze: bool = False
    ordinal: int = 0

    def with_fields(self, **changed):
        return self._replace(fields=self.fields | changed)


def behind_button(field):
    hidden = f'<div style="display: none;">{{{{edit:{field}}}}}</div>'
    return f"{{{{#{field}}}}}<button>{field}</button>{hidden}{{{{/{field}}}}}"


SWITCH = '<p style="display:none">{{One by one}}</p><script>setUp()</script>'
ANKING = Shape(
    "<p>{{cloze:Text}}</p>" + SWITCH,
    "<p>{{cloze:Text}}</p><p class=editor>{{edit:cloze:Text}}</p>"
    + SWITCH
    + behind_button("Lecture Notes")
    + "{{#Extra}}<p>{{edit:Extra}}</p>{{/Extra}}{{hint:Textbook}}<p hidden>{{ankihub_id}}</p>",
    {
        "Text": "Ca<sup>2+</sup> binds {{c1::troponin}} in muscle",
        "Extra": "",
        "Lecture Notes": "Week four",
        "Textbook": "Page 12",
        "One by one": "y",
        "ankihub_id": "0f3a",
    },
    ".editor { display: none } .mobile .editor { display: block }",
    cloze=True,
)

OVERLAPPER_SIDE = (
    "<h3>{{Title}}</h3>{{cloze:Text1}} {{cloze:Text2}} {{cloze:Text3}} {{cloze:Full}}"
    "<div class=spacer>{{Original}}</div>"
)
CLOZE_OVERLAPPER = Shape(
    OVERLAPPER_SIDE,
    OVERLAPPER_SIDE + "<button>All</button>{{#Remarks}}{{Remarks}}{{/Remarks}}",
    {
        "Original": "Mercury<br>Venus<br>Earth",
        "Title": "Planets",
        "Remarks": "",
        "Text1": "{{c1::Mercury}}<br>...<br>...",
        "Text2": "Mercury<br>{{c2::Venus}}<br>...",
        "Text3": "...<br>Venus<br>{{c3::Earth}}",
        "Full": "{{c21::Mercury}}<br>{{c21::Venus}}<br>{{c21::Earth}}",
    },
    ".spacer { height: 0; visibility: hidden }",
    cloze=True,
    ordinal=1,
)

SCRIPTED_SIDE = "<p hidden>{{Text}}</p><p hidden>{{cloze:Text}}</p><script>draw()</script>"
SCRIPTED_CLOZE = Shape(
    SCRIPTED_SIDE,
    SCRIPTED_SIDE + "{{Back Extra}}",
    {"Text": "After Mercury comes {{c1::Venus}}", "Back Extra": "Hottest"},
    cloze=True,
)

LAPIS = Shape(
    "{{^IsSentenceCard}}{{Expression}}{{/IsSentenceCard}}",
    "<header>{{FreqSort}}<div class=list>{{Frequency}}</div></header>"
    "{{furigana:ExpressionFurigana}} {{kana:ExpressionFurigana}} <i>{{PitchPosition}}</i>"
    "<p>{{Sentence}}</p><p>{{MainDefinition}}</p><details>{{MiscInfo}}</details>",
    {
        "Expression": "図書館",
        "ExpressionFurigana": "図書館[としょかん]",
        "MainDefinition": "<i>(n, Dictionary)</i><ul><li>library</li></ul>",
        "Sentence": "<b>図書館</b>へ行く",
        "IsSentenceCard": "",
        "PitchPosition": "2",
        "Frequency": "News: 2841",
        "FreqSort": "2841",
        "MiscInfo": "Episode 3",
    },
    ".list { display: none } header:hover .list { display: block }",
)

MINING_DATA = "<div class=data>{{Key}} {{WordReading}} {{PAOverride}}</div><script>go()</script>"
JP_MINING_NOTE = Shape(
    MINING_DATA + "{{Word}}<details><summary>Hint</summary>{{Hint}}</details>",
    MINING_DATA + "{{FrequenciesStylized}} {{furigana:WordReading}} <p>{{PrimaryDefinition}}</p>"
    "<details><summary>More</summary>{{SecondaryDefinition}}</details>",
    {
        "Key": "図書館 (2)",
        "Word": "図書館",
        "WordReading": "図書館[としょかん]",
        "PAOverride": "2",
        "PrimaryDefinition": '<span data-sc-code="n">noun</span>'
        '<ul data-sc-content="glossary"><li>library</li></ul>',
        "SecondaryDefinition": "本を読む所",
        "FrequenciesStylized": "2841",
        "Hint": "Books",
    },
    ".data { display: none }",
)

KAISHI = Shape(
    "{{Word}}<p>{{Sentence}}</p>",
    "{{furigana:Word Furigana}}<p>{{Word Meaning}}</p><p>{{furigana:Sentence Furigana}}</p>"
    "<p>{{Sentence Meaning}}</p>{{Word Audio}}",
    {
        "Word": "図書館",
        "Word Meaning": "library",
        "Word Furigana": "図書館[としょかん]",
        "Word Audio": "[sound:word.mp3]",
        "Sentence": "<b>図書館</b>だ",
        "Sentence Meaning": "Here it is",
        "Sentence Furigana": "<b>図書館[としょかん]</b>だ",
    },
)

MIGAKU = Shape(
    '<p data-furigana="no">{{editable:Sentence}}</p>',
    '<p data-furigana="yes">{{editable:Sentence}}</p><p data-furigana="yes">{{Target Word}}</p>'
    "<p>{{editable:Definitions}}</p>",
    {
        "Sentence": "図書館[としょかん;n2] へ 行[い,いく;h]く",
        "Target Word": "図書館[としょかん;n2]",
        "Definitions": "library",
    },
)

MASKED = "{{Header}}<div>{{Image}}</div>"
OCCLUSION_ENHANCED = Shape(
    MASKED + "{{Question Mask}}",
    MASKED + "{{Answer Mask}}<p>{{Remarks}}</p>",
    {
        "ID (hidden)": "8c1f-ao-1",
        "Header": "Heart valves",
        "Image": "<img src=heart.png>",
        "Question Mask": "<img src=q.svg>",
        "Answer Mask": "<img src=a.svg>",
        "Remarks": "Anatomy lecture",
    },
)
OCCLUSION_ONE_BY_ONE = Shape(
    MASKED,
    MASKED + behind_button("Lecture Notes"),
    {"Header": "Heart valves", "Image": "<img src=heart.png>", "Lecture Notes": "Week four"},
)

MULTIPLE_CHOICE = Shape(
    "{{Question}}<p hidden>{{Q_1}} {{Q_2}} {{Answers}} {{QType}}</p><script>ask()</script>",
    "{{Question}}<p hidden>{{QType}} {{Answers}}</p><script>mark()</script>",
    {"Question": "A metal?", "QType": "2", "Q_1": "Neon", "Q_2": "Iron", "Answers": "0 1"},
)
