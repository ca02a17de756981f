"""The text that a learner sees on each side of a card."""

import html
import re
from dataclasses import dataclass
from typing import Any
from zlib import crc32

TEXT_FORMAT = 0


@dataclass(frozen=True)
class NoteType:
    digest: int

    @classmethod
    def from_anki(cls, notetype: dict[str, Any] | None) -> "NoteType":
        return cls(crc32(repr(notetype and notetype["tmpls"]).encode()))

    def card_text(self, fields: list[str], ordinal: int) -> tuple[str, str]:
        texts = [html.unescape(re.sub(r"<[^>]*>|\[sound:.*?\]", " ", f)) for f in fields]
        return " ".join(texts[0].split())[:2000], " ".join(" ".join(texts[1:]).split())[:2000]
