"""The first syllables of a card's answer, as MoFaCTS gives them."""

import unicodedata

from anki.cards import Card

from ..karl_shared.anki_data.records import MOST_HINT_SYLLABLES
from ..karl_shared.settings import AnswerField
from .answers import answer_of, first_alternative, without_asides
from .syllables import syllable_ends

_MOST_WORDS, _MOST_CHARACTERS = 6, 60


def hints_for(card: Card, named: tuple[AnswerField, ...] = ()) -> list[str]:
    """What one, then two, syllables reveal. Empty if the answer allows no hint."""
    return openings(answer_of(card, named))


def openings(line: str) -> list[str]:
    """A hint never shows a whole answer, so only the line's first alternative counts."""
    line = unicodedata.normalize("NFC", without_asides(line))
    if len(line) > _MOST_CHARACTERS or len(line.split()) > _MOST_WORDS or {*"\\{"} & {*line}:
        return []
    answer = first_alternative(line)
    return [answer[:end] for end in syllable_ends(answer)[:-1][:MOST_HINT_SYLLABLES]]
