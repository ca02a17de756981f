"""The text that a learner sees on each side of a card.

Anki's own renderer would run other add-ons' hooks and LaTeX, and its HTML no longer tells a
note's words from the template's. So fields are placed here, by a layout worked out once.
"""

import re
from functools import lru_cache
from typing import Any
from zlib import crc32

from .cloze import BLANK, split_cloze
from .fields import plain_text
from .layout import Layout, Slot, card_layout, section_names
from .readings import with_readings

TEXT_FORMAT = 2  # Raise it when the same card gets other text, so that every stamp changes.
MAX_SIDE_LENGTH = 2000

_CLOZE_KIND = 1
_ALWAYS_FILLED = {"Card", "CardID", "Deck", "FrontSide", "Subdeck", "Type"}
_EMPTY_FIELD = re.compile(r"(?:\s|\u200b|</?(?:br|div) ?/?>)*+", re.I)


class NoteType:
    """Makes card text from the fields of one note type's notes."""

    def __init__(
        self, fields: tuple[str, ...], templates: tuple[tuple[str, str], ...], css: str, cloze: bool
    ) -> None:
        self.digest = crc32(ascii((fields, templates, css, cloze)).encode())
        self._fields, self._templates, self._css, self._cloze = fields, templates, css, cloze
        self._sections = [section_names(question + answer) for question, answer in templates]
        self._layouts: dict[tuple[int, frozenset[str]], Layout] = {}

    @staticmethod
    def from_anki(notetype: dict[str, Any] | None) -> "NoteType":
        """In a damaged collection a note's type can be missing. Its cards have no text."""
        if notetype is None:
            return _shared_notetype((), (), "", False)
        return _shared_notetype(
            tuple(field["name"] for field in notetype["flds"]),
            tuple((template["qfmt"], template["afmt"]) for template in notetype["tmpls"]),
            notetype["css"],
            notetype["type"] == _CLOZE_KIND,
        )

    def card_text(self, values: list[str], ordinal: int) -> tuple[str, str]:
        """Returns the front, and what the back adds to it."""
        note = dict(zip(self._fields, values, strict=False))
        layout = self.layout(note, ordinal)
        seen: set[str] = set()
        front = self._side(layout.front, note, ordinal, seen, answer=False)
        back = self._side(layout.back, note, ordinal, seen, answer=True)
        return (front if front.replace(BLANK, "").strip() else ""), back

    def layout(self, note: dict[str, str], ordinal: int) -> Layout:
        """Where this card of the note shows each field. `note` maps field names to their HTML."""
        template = 0 if self._cloze else ordinal
        if not 0 <= template < len(self._templates):
            return Layout([], [])
        filled = frozenset(
            name for name in self._sections[template] if _is_filled(name, note, ordinal)
        )
        if (template, filled) not in self._layouts:
            self._layouts[template, filled] = card_layout(
                *self._templates[template], self._css, fields={*self._fields}, filled=filled
            )
        return self._layouts[template, filled]

    def _side(
        self, slots: list[Slot], note: dict[str, str], ordinal: int, seen: set[str], *, answer: bool
    ) -> str:
        """Leaves out the fields in `seen`, and adds its own."""
        parts: list[str] = []
        for slot in slots:
            text = self._slot_text(slot, note.get(slot.field, ""), ordinal, answer=answer)
            # Two fields may rightly be equal, as in 7 × 7, but no field is read twice.
            key = f"{slot.field}\x1f{text}"
            if text and key not in seen:
                seen.add(key)
                parts.append(f"{slot.operator} {text}" if parts and slot.operator else text)
        return " ".join(parts)[:MAX_SIDE_LENGTH].rstrip()

    def _slot_text(self, slot: Slot, markup: str, ordinal: int, *, answer: bool) -> str:
        markup, clozed = with_readings(markup, slot.filters), slot.is_cloze
        # Some templates hand a script the raw field, to make the blanks itself.
        if not clozed and not (self._cloze and "{{c" in markup):
            return plain_text(markup)
        question, answers = split_cloze(markup, ordinal + 1)
        if answer and answers:
            return ", ".join(dict.fromkeys(filter(None, map(plain_text, answers))))
        # Anki shows nothing for a cloze field that lacks this card's deletion.
        return plain_text(question) if answers or not clozed else ""


# Cards are read a few hundred at a time, and working out a layout takes milliseconds.
_shared_notetype = lru_cache(maxsize=256)(NoteType)


def _is_filled(name: str, note: dict[str, str], ordinal: int) -> bool:
    if name in note:
        return not _EMPTY_FIELD.fullmatch(note[name])
    return name in _ALWAYS_FILLED or name == f"c{ordinal + 1}"
