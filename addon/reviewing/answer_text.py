"""Finds the words on a card's back that are its answer, and finds none where in doubt."""

import re

from anki.cards import Card

from ..karl_shared.card_text.cloze import split_cloze
from ..karl_shared.card_text.fields import plain_text
from ..karl_shared.card_text.layout import CHOICE, Layout, Slot
from ..karl_shared.card_text.readings import with_readings
from ..karl_shared.card_text.sides import NoteType
from ..karl_shared.settings import AnswerField

_BREAK = "\ue000"  # Plain text is one line, so this private character marks where lines end.
_LINE_END = re.compile(r"(?=</?(?:br|div|p|li|tr|h[1-6r])\b)", re.I)
# Yomitan puts a dictionary's labels in front of the element that holds the meanings.
_BEFORE_GLOSSARY = re.compile(r'\A.*?(?=<[^<>]*data-sc-content="glossary")', re.S)
_SOUND_ONLY = re.compile(r"(?:\s|\[sound:[^\]]*\])*+")
_ASIDE = re.compile(
    r"[(（\[【].*?[)）\]】]|~~.*?~~|^\s*\d+[.)](?: |$)"
)  # Also a list item's number.
_ALTERNATIVE = re.compile(r"[;；，、/|=]|, | [-–—] ")
_LABELLED = re.compile(r":(?: |$)|：")
_WORD_CLASS = re.compile(r"noun|(?:ad)?verb|adjective|(?:n|v|adj|adv)\.", re.I)

_NOT_AN_ANSWER = re.compile(
    r"freq|rank|index|pitch|audio|sound|extra|note|remark|comment|source|hint|info|example"
    r"|sentence|mnemonic|speech|level|lesson|chapter|\b(?:tags?|id|pos|url|link)\b",
    re.I,
)
# If the back adds several fields, the first of these patterns that fits one names the answer.
_ANSWER_NAMES = [
    re.compile(names, re.I)
    for names in (
        r"answer|solution|^back$|^front$|antwort|rückseite|réponse|verso|respuesta|reverso",
        r"meaning|definition|translation|gloss|english|意味",
        r"^(?:target |vocab\w* )?(?:word|expression|term|vocab\w*|kanji|hanzi)$",
    )
]


def answer_of(card: Card, named: tuple[AnswerField, ...] = ()) -> str:
    """Returns the line that states the answer, without its asides, or an empty string."""
    note = dict(card.note().items())
    notetype = card.note_type()
    layout = NoteType.from_anki(notetype).layout(note, card.ord)
    asked = {slot.field for slot in layout.front}
    chosen = {each.notetype_id: each.field for each in named}.get(notetype["id"], "")
    if chosen is None:
        return ""
    # On a reversed card, the field that the user named is the question.
    if chosen in note and chosen not in asked:
        filters = next((slot.filters for slot in layout.back if slot.field == chosen), ())
        markup = with_readings(note[chosen], filters)
    elif notetype["type"]:
        return next(iter(_lines(_first_deletion(layout, note, card.ord))), "")
    else:
        slot = _answer_slot(layout, note, asked)
        markup = with_readings(note[slot.field], slot.filters) if slot else ""
    question = {
        line.casefold()
        for slot in layout.front
        for line in _lines(with_readings(note[slot.field], slot.filters))
    }
    for line in _lines(_BEFORE_GLOSSARY.sub("", markup)):
        if line.casefold() not in question and not _WORD_CLASS.fullmatch(line):
            repeats = first_alternative(line).casefold() in question
            return "" if repeats or _LABELLED.search(line) else line
    return ""


def without_asides(line: str) -> str:
    return _ASIDE.sub("", line).strip()


def first_alternative(line: str) -> str:
    """Returns "cat" for "cat, feline", since that part is already a whole answer."""
    return _ALTERNATIVE.split(line)[0].strip()


def _lines(markup: str) -> list[str]:
    lines = plain_text(_LINE_END.sub(_BREAK, markup)).split(_BREAK)
    return [line for line in map(without_asides, lines) if line]


def _first_deletion(layout: Layout, note: dict[str, str], ordinal: int) -> str:
    """Returns a cloze card's first hidden text. An image occlusion has none."""
    for slot in layout.front:
        if answers := split_cloze(with_readings(note[slot.field], slot.filters), ordinal + 1)[1]:
            return answers[0]
    return ""


def _answer_slot(layout: Layout, note: dict[str, str], asked: set[str]) -> Slot | None:
    if any(CHOICE.match(field) for field in asked):
        return None  # What the back adds is a key or an explanation.
    added: dict[str, Slot] = {}
    for slot in layout.back:
        if "type" in slot.filters:
            return slot
        if slot.field not in asked and not _NOT_AN_ANSWER.search(slot.field):
            added.setdefault(slot.field, slot)
    filled = [slot for field, slot in added.items() if not _SOUND_ONLY.fullmatch(note[field])]
    for name in _ANSWER_NAMES:
        if any(map(name.search, added)):
            return next((slot for slot in filled if name.search(slot.field)), None)
    main = [slot for slot in filled if not slot.marginal]
    return main[0] if len(main) == 1 else None
