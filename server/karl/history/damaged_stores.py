"""Stores that were set aside. They are kept, but not at the price of keeping a deleted note."""

import re
import tempfile
from pathlib import Path

PAGE_BYTES = 4096
_WAL_HEADER, _FRAME_HEADER = 32, 24
_TEXTLESS_PAGES, _TABLE_LEAF = (2, 5, 10), 13  # Inner pages and index leaves hold only numbers.
# A row's size and id, then its header. Only cards and outcomes have one of over 7 bytes, and the
# fourth column is a number in a card and a string in an outcome.
_ROW_START = rb"(?:[\x80-\xff]{8}.|[\x80-\xff]{0,7}[\x00-\x7f]){2}"
_NO_CARD = re.compile(
    _ROW_START + rb"(?:[\x02-\x07]|[\x09\x0a]\x00[\x01-\x09]{2}[\x0d-\xff])", re.S
)
_ERASED = "text-erased"


def move_aside(store: Path) -> Path:
    """Returns its new path."""
    aside = Path(tempfile.mkdtemp(prefix="damaged-", dir=store.parent))
    for part in sorted(store.parent.glob(f"{store.name}*")):
        part.rename(aside / part.name)
    return aside / store.name


def erase_text(store: Path) -> None:
    """Blanks all card text in the copies beside a store. SQL cannot, so it goes by pages."""
    for aside in store.parent.glob("damaged-*/"):
        if not (aside / _ERASED).exists():
            _blank_pages(aside / store.name, PAGE_BYTES, PAGE_BYTES)
            wal = aside / f"{store.name}-wal"
            _blank_pages(wal, _WAL_HEADER + _FRAME_HEADER, _FRAME_HEADER + PAGE_BYTES)
            (aside / _ERASED).touch(mode=0o600)


def _blank_pages(path: Path, first: int, step: int) -> None:
    if path.exists():
        with path.open("r+b") as file:
            for start in range(first, path.stat().st_size, step):
                file.seek(start)
                if _may_hold_text(page := file.read(PAGE_BYTES)):
                    file.seek(start)
                    file.write(bytes(len(page)))


def _may_hold_text(page: bytes) -> bool:
    if page[0] == _TABLE_LEAF:
        return not _NO_CARD.match(page, int.from_bytes(page[8:10]))
    return page[0] not in _TEXTLESS_PAGES
