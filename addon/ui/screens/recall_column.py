"""A browser's column of predicted recall, which fills in as the server answers."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from anki.collection import BrowserColumns, Collection, OpChanges
from anki.notes import NoteId
from aqt import mw
from aqt.browser.browser import Browser
from aqt.browser.table import CellRow, SearchContext
from aqt.qt import QMenu, qconnect
from aqt.utils import tooltip
from PyQt6 import sip

from ...karl_shared.api.insight import MOST_RECALLS, RecallRequest
from ...reviewing import private
from .. import current
from ..asking import Reply, ask
from ..tasks import query
from ..widgets import add_action

_KEY = "karlRecall"
_COLUMN = BrowserColumns.Column(
    key=_KEY,
    cards_mode_label="KAR³L Recall",
    notes_mode_label="KAR³L Recall",
    cards_mode_tooltip="KAR³L's estimate of the chance that you would pass the card now",
    notes_mode_tooltip="KAR³L's estimate of the chance that you would pass its weakest card now",
    sorting_cards=BrowserColumns.SORTING_ASCENDING,
    sorting_notes=BrowserColumns.SORTING_ASCENDING,
    alignment=BrowserColumns.ALIGNMENT_CENTER,
)
_WAITING, _UNKNOWN = "…", "–"
_NO_FIGURE = 2.0  # Sorts after every chance.
_RETRY_MS, _FRESH_SECONDS = 3000, 600


class _Batch(NamedTuple):
    items: list[int]
    cache: dict[int, float]  # Where their figures belong.
    figures: defaultdict[int, list[tuple[bool, float]]]  # Each card's (unseen, recall), by item.


def once_saved(browser: Browser, then: Callable[[], None]) -> None:
    """Saves what is being typed in the editor first, as a search would drop it."""
    if browser.editor:
        browser.editor.call_after_note_saved(then, keepFocus=True)


class RecallColumn:
    """An item is a row's id: a card's, or a note's in the browser's notes mode."""

    def __init__(self) -> None:
        self._notes_mode = self._asking = self._failing = False
        self.forget()

    def add_to_browser(self, columns: dict[str, BrowserColumns.Column]) -> None:
        columns[_KEY] = _COLUMN

    def attach(self, browser: Browser, menu: QMenu) -> None:
        """Starts afresh in a browser that has just opened, and adds the column's switch."""

        def is_shown() -> bool:
            notes, col = browser.table.is_notes_mode(), browser.col
            active = col.load_browser_note_columns() if notes else col.load_browser_card_columns()
            return _KEY in active

        def toggle() -> None:
            card = browser.table.get_current_card()
            browser.table.clear_selection()  # Anki would drop it, and go on counting it.
            private.show_browser_column(browser, _KEY, not is_shown())
            if card:
                browser.table.select_single_card(card.id)

        self._browser, self._asking, self._failing = browser, False, False
        self.forget()
        switch = add_action(menu, "Predicted &Recall Column", lambda: once_saved(browser, toggle))
        switch.setCheckable(True)
        qconnect(menu.aboutToShow, lambda: switch.setChecked(is_shown()))

    def operation_done(self, changes: OpChanges, initiator: object | None) -> None:
        if changes.card:
            self.forget()

    def forget(self) -> None:
        """Drops the figures. Rows keep theirs on screen until they are drawn again."""
        self._recall: dict[int, float] = {}
        self._unseen: set[int] = set()
        self._on_screen: dict[int, None] = {}  # Items that wait for a figure, the latest last.
        self._to_sort: list[int] = []
        self._since = time.monotonic()

    def fill(self, item: int, notes_mode: bool, row: CellRow, columns: Sequence[str]) -> None:
        if _KEY not in columns:
            return
        self._use_mode(notes_mode)
        recall = self._recall.get(item)
        if recall is None:
            text = _UNKNOWN if self._failing else _WAITING
            self._on_screen[item] = None
            self._ask_soon()
        elif recall == _NO_FIGURE:
            text = _UNKNOWN
        else:
            text = f"{min(recall, 0.99):.0%}{' (new)' if item in self._unseen else ''}"
        row.cells[columns.index(_KEY)].text = text

    def will_search(self, context: SearchContext) -> None:
        """Anki's own search cannot sort by an add-on's column."""
        self._use_mode(context.browser.table.is_notes_mode())
        self._to_sort = []
        if time.monotonic() - self._since > _FRESH_SECONDS:
            self.forget()
        if getattr(context.order, "key", None) == _KEY:
            context.order = False
            context.addon_metadata = {**(context.addon_metadata or {}), _KEY: True}

    def did_search(self, context: SearchContext) -> None:
        if not (context.ids and (context.addon_metadata or {}).get(_KEY)):
            return
        missing: list[int] = [item for item in context.ids if item not in self._recall]
        if missing:
            self._to_sort = missing
            if len(missing) > 10 * MOST_RECALLS:
                tooltip("The rows will be sorted once all are worked out.", parent=self._browser)
            self._ask_soon()
        else:
            context.ids = sorted(context.ids, key=self._recall.__getitem__, reverse=context.reverse)

    def _use_mode(self, notes_mode: bool) -> None:
        if notes_mode != self._notes_mode:
            self._notes_mode = notes_mode
            self.forget()

    def _ask_soon(self, pause_ms: int = 0) -> None:
        """Asks once the rows on screen have all been drawn."""
        if not self._asking:
            self._asking = True
            mw.progress.single_shot(pause_ms, self._ask, requires_collection=False)

    def _ask(self) -> None:
        def cards_of_notes(col: Collection) -> dict[int, int]:
            return {card: note for note in items for card in col.card_ids_of_note(NoteId(note))}

        items = list(islice(reversed(self._on_screen or self._to_sort), MOST_RECALLS))
        batch = _Batch(items, self._recall, defaultdict(list))
        if not items or self._closed() or not current.collection_is_open():
            self._asking = False
        elif self._notes_mode:
            query(cards_of_notes, partial(self._ask_about, batch))
        else:
            self._ask_about(batch, {card: card for card in items})

    def _ask_about(self, batch: _Batch, item_of: dict[int, int], start: int = 0) -> None:
        """Asks in parts, as a batch of notes may have more cards than one request takes."""

        def receive(reply: Reply) -> None:
            if not (found := reply.found):
                self._finish(None)
                return
            figures = zip(map(bool, found["unseen"]), map(float, found["recall"]), strict=True)
            for card, figure in zip(found["card_ids"], figures, strict=True):
                batch.figures[item_of[card]].append(figure)
            if end < len(item_of):
                self._ask_about(batch, item_of, end)
            else:
                self._finish(batch)

        end = start + MOST_RECALLS
        ask("recall", RecallRequest(time.time(), list(item_of)[start:end]), receive)

    def _finish(self, batch: _Batch | None) -> None:
        self._asking, was_failing, self._failing = False, self._failing, batch is None
        if self._closed():
            return
        redraw = bool(self._on_screen) and not (was_failing and self._failing)
        sorting = bool(self._to_sort)
        if batch and batch.cache is self._recall:  # Otherwise they have been forgotten since.
            for item in batch.items:
                # A note's weakest studied card, or failing that its hardest new one.
                unseen, self._recall[item] = min(batch.figures[item], default=(False, _NO_FIGURE))
                self._unseen.update([item] if unseen else [])
                self._on_screen.pop(item, None)
            while self._to_sort and self._to_sort[-1] in self._recall:
                self._to_sort.pop()
        self._ask_soon(_RETRY_MS if self._failing else 0)
        if sorting and not self._to_sort:
            once_saved(self._browser, self._browser.search)
        elif redraw:
            self._browser.table.op_executed(OpChanges(browser_table=True), None, True)

    def _closed(self) -> bool:
        return sip.isdeleted(self._browser) or not self._browser.isVisible()
