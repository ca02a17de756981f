"""Hints as MoFaCTS gives them: an answer's first syllables, found by its script's rules."""

import re
import unicodedata

from anki.cards import Card

from ..karl_shared.anki_data.records import MOST_HINT_SYLLABLES
from ..karl_shared.settings import AnswerField
from .answer_text import answer_of, first_alternative, without_asides

_MOST_WORDS, _MOST_CHARACTERS = 6, 60
_VOWELS = set("aeiouæøœıəɛɔαεηιουω")
_LONE_VOWELS = set("аеиоуыэюяіє")  # Two Cyrillic vowels in a row are two syllables.
_ALPHABETS = ("LATIN", "CYRILLIC", "GREEK")
# Pairs of consonants that open a syllable together.
_ONSET = re.compile("[bcfgkp][lr]|[dt]r|[cpst]h|[бвгкпф][лр]|[дт]р|[βγδθκπτφχ][λρ]")
_ENDS_A_KANA = set("ぁぃぅぇぉゃゅょゎっんァィゥェォャュョヮッンー")
_VIRAMA = 9  # The combining class of the mark that joins two consonants in Indic scripts.
# It matches letters' kinds: Vowel, Lone vowel, Consonant, Second of an onset, Whole syllable.
_SYLLABLE = re.compile(r"W|[CS]*(?:V+|L)(?:[CS]*?(?=CS?[VL])|[CS]*)|[CS]+")


def hints_for(card: Card, named: tuple[AnswerField, ...] = ()) -> list[str]:
    """Returns the hints of one and of two syllables, as far as the answer allows them."""
    return openings(answer_of(card, named))


def openings(line: str) -> list[str]:
    """Returns a line's hints. None may be a whole answer, so only its first alternative counts."""
    line = unicodedata.normalize("NFC", without_asides(line))
    if len(line) > _MOST_CHARACTERS or len(line.split()) > _MOST_WORDS or {*"\\{"} & {*line}:
        return []
    answer = first_alternative(line)
    return [answer[:end] for end in syllable_ends(answer)[:-1][:MOST_HINT_SYLLABLES]]


def syllable_ends(text: str) -> list[int]:
    """A digit, a hanzi, a Hangul block and a letter of any other script are each a syllable."""
    letters = _letters(unicodedata.normalize("NFC", text))
    plain = [_unaccented(letter) for letter in letters]
    neighbours = zip(["", *plain], plain, [*plain[1:], ""], strict=False)
    kinds = "".join(_kind(*three) for three in neighbours)
    return [len("".join(letters[: found.end()])) for found in _SYLLABLE.finditer(kinds)]


def _letters(text: str) -> list[str]:
    """Splits text into letters, each with the marks and small kana that belong to it."""
    letters: list[str] = []
    for char in text:
        follows = unicodedata.category(char)[0] == "M" or char in _ENDS_A_KANA
        if letters and (follows or unicodedata.combining(letters[-1][-1]) == _VIRAMA):
            letters[-1] += char
        else:
            letters.append(char)
    return letters


def _unaccented(letter: str) -> str:
    lower = letter.lower()[0]
    return lower if lower == "й" else unicodedata.normalize("NFD", lower)[0]


def _kind(before: str, letter: str, after: str) -> str:
    if not letter.isalnum():
        return " "
    if not unicodedata.name(letter, "").startswith(_ALPHABETS):
        return "W"
    if letter in _VOWELS or (letter == "y" and after not in _VOWELS):
        return "V"
    if letter in _LONE_VOWELS:
        return "L"
    return "S" if _ONSET.fullmatch(before + letter) else "C"
