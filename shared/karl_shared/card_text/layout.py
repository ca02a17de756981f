"""Which fields a card template shows on each side. Its own words are boilerplate, and left out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from .fields import SPOKEN
from .visibility import hidden_elements, parse_card

_PLACEHOLDER = re.compile(r"\{\{+\s*([^{}]*?)\s*\}\}")
_SECTION = re.compile(r"\{\{\s*([#^/])\s*([^{}]*?)\s*\}\}")
_COMMENT = re.compile(r"<!--.*?-->", re.S)
_OPERATORS = {*"+-−×÷*/^="}
# What a script does with a hidden field can be told only from the field's name.
CHOICE = re.compile(r"(q|option|choice)(s|[ _-]?\d+|[ _-][a-h])$", re.I)
_ANSWER_KEY = re.compile(r"answer|solution|correct|\bkey\b|back|explanation|extra|hint", re.I)
_ANSWER = re.compile(r"answer|solution|back|meaning|definition|translation", re.I)
_SETTING = re.compile(r"\b(q?type|mode|settings?|id)\b|_id$", re.I)


@dataclass(frozen=True)
class Slot:
    """A place where a template shows a field."""

    field: str
    filters: tuple[str, ...]
    hidden: bool
    operator: str  # As in `{{A}} × {{B}}`, which without it would read like any other sum.
    marginal: bool  # In a header, a footer or small print.

    @property
    def is_cloze(self) -> bool:
        return "cloze" in self.filters or "cloze-only" in self.filters


@dataclass(frozen=True)
class Layout:
    front: list[Slot]
    back: list[Slot]


def section_names(template: str) -> set[str]:
    """The names that `{{#Name}}` and `{{^Name}}` test."""
    return {name for _, name in _SECTION.findall(template)}


def card_layout(
    question: str, answer: str, css: str, *, fields: set[str], filled: frozenset[str]
) -> Layout:
    """`filled` names the template's `{{#Name}}` conditions that are true for the note."""
    on_question, on_answer = (
        [slot for slot in _slots(_choose_sections(side, filled), css) if slot.field in fields]
        for side in (question, answer)
    )
    typed = [replace(slot, hidden=False) for slot in on_question if "type" in slot.filters]
    on_question = [slot for slot in on_question if not {"type", "hint"} & {*slot.filters}]

    # A side that shows no field outright is drawn by a script, from the hidden ones.
    shown = {slot.field for slot in on_question if not slot.hidden}
    revealed = {slot.field for slot in on_answer if not slot.hidden} - shown

    def on_scripted_front(field: str) -> bool:
        if CHOICE.match(field):
            return "<script" in question.lower()
        return not (shown or field in revealed or _ANSWER_KEY.search(field))

    front = [slot for slot in on_question if not slot.hidden or on_scripted_front(slot.field)]
    asked = {slot.field for slot in front}
    clozes = {slot.field for slot in on_question + on_answer if slot.is_cloze} & asked
    shows_answer = bool(revealed or typed or clozes)
    optional = section_names(answer)

    def on_scripted_back(field: str) -> bool:
        if shows_answer or _SETTING.search(field):
            return field in clozes
        return field not in optional or bool(_ANSWER.search(field))

    back = [slot for slot in on_answer if not slot.hidden or on_scripted_back(slot.field)]
    return Layout(front, typed + back)


def _choose_sections(template: str, filled: frozenset[str]) -> str:
    first, *rest = _SECTION.split(_COMMENT.sub("", template))
    kept, holds = [first], list[bool]()
    for sign, name, text in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        holds = holds[:-1] if sign == "/" else [*holds, (name in filled) == (sign == "#")]
        if all(holds):
            kept.append(text)
    return "".join(kept)


def _slots(template: str, css: str) -> Iterator[Slot]:
    page = parse_card(SPOKEN.sub("", template))
    hidden = {id(element) for element in hidden_elements(page, css)}
    for text in page.find_all(string=_PLACEHOLDER):
        is_hidden = any(id(parent) in hidden for parent in text.parents)
        # With this attribute, Migaku's script draws readings as Anki's filter would.
        scripted = ["furigana"] if text.find_parent(attrs={"data-furigana": "yes"}) else []
        marginal = bool(text.find_parent(["header", "footer", "small"]))
        parts = _PLACEHOLDER.split(str(text))
        for index in range(1, len(parts), 2):
            *filters, field = (word.strip() for word in parts[index].split(":"))
            between = parts[index - 1].strip()
            operator = between if index > 1 and between in _OPERATORS else ""
            if not any(name.split(" ")[0] == "tts" for name in filters):
                hides = is_hidden or "hint" in filters
                yield Slot(field, (*reversed(filters), *scripted), hides, operator, marginal)
