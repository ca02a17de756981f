"""The first syllables of a card's answer, as MoFaCTS gives them."""

import re
import unicodedata

from anki.cards import Card

from ..karl_shared.card_text import NoteType
from ..karl_shared.field_text import plain_text
from ..karl_shared.records import MOST_HINT_SYLLABLES
from .syllables import syllable_ends

_MOST_WORDS, _MOST_CHARACTERS = 6, 60
_BREAK = " ¶ "  # Card text is one line, so this marks where its fields and lines end.
_LINE_END = re.compile(r"(?=</?(?:br|div|p|li|tr|h[1-6r])\b)", re.I)
_ASIDE = re.compile(r"[(（\[【].*?[)）\]】]|^\s*\d+[.)] ")  # Or the number of a list's item.
_ALTERNATIVE = re.compile(r"[;；，、/|=]|[,:] ")


def hints_for(card: Card) -> list[str]:
    """What one, then two, syllables reveal. Empty if the answer allows no hint."""
    fields = [
        f"{_BREAK}{_LINE_END.sub(_BREAK, markup)}{_BREAK}" if plain_text(markup) else markup
        for markup in card.note().fields
    ]
    front, back = NoteType.from_anki(card.note_type()).card_text(fields, card.ord)
    shown, hidden = (
        [line.strip() for line in side.split(_BREAK.strip())] for side in (front, back)
    )
    return openings(next((line for line in hidden if line and line not in shown), ""))


def openings(line: str) -> list[str]:
    """Of "cat, feline" or "猫(ねこ)" the first part is a whole answer, so only that counts."""
    line = unicodedata.normalize("NFC", _ASIDE.sub("", line)).strip()
    if len(line) > _MOST_CHARACTERS or len(line.split()) > _MOST_WORDS or "\\" in line:
        return []
    answer = _ALTERNATIVE.split(line)[0]
    return [answer[:end] for end in syllable_ends(answer)[:-1][:MOST_HINT_SYLLABLES]]
