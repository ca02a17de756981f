"""Where syllables end, by rules of thumb that need to know the script but not the language."""

import re
import unicodedata

_VOWELS = set("aeiouæøœıəɛɔαεηιουω")
_LONE_VOWELS = set("аеиоуыэюяіє")  # Two Cyrillic vowels in a row are two syllables.
_ALPHABETS = ("LATIN", "CYRILLIC", "GREEK")
# Pairs of consonants that open a syllable together.
_ONSET = re.compile("[bcfgkp][lr]|[dt]r|[cpst]h|[бвгкпф][лр]|[дт]р|[βγδθκπτφχ][λρ]")
_ENDS_A_KANA = set("ぁぃぅぇぉゃゅょゎっんァィゥェォャュョヮッンー")
_VIRAMA = 9  # The combining class of the mark that joins two consonants in Indic scripts.
# Over the letters' kinds: Vowel, Lone vowel, Consonant, the Second of an onset, or a Whole one.
_SYLLABLE = re.compile(r"W|[CS]*(?:V+|L)(?:[CS]*?(?=CS?[VL])|[CS]*)|[CS]+")


def syllable_ends(text: str) -> list[int]:
    """A digit, a hanzi, a Hangul block and a letter of any other script each count as one."""
    letters = _letters(unicodedata.normalize("NFC", text))
    plain = [_unaccented(letter) for letter in letters]
    neighbours = zip(["", *plain], plain, [*plain[1:], ""], strict=False)
    kinds = "".join(_kind(*three) for three in neighbours)
    return [len("".join(letters[: found.end()])) for found in _SYLLABLE.finditer(kinds)]


def _letters(text: str) -> list[str]:
    """Each with the marks and small kana that belong to it."""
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
