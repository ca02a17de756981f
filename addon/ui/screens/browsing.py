"""The browser's KAR³L menu, and the hooks of its column."""

import html
from collections.abc import Callable, Sequence

from anki.cards import CardId
from anki.collection import BrowserColumns, OpChanges
from aqt.browser.browser import Browser
from aqt.browser.table import CellRow, SearchContext
from aqt.qt import QAction, QMenu, qconnect
from aqt.utils import tooltip
from PyQt6 import sip

from ...karl_shared.api.insight import SimilarRequest
from ...reviewing import private
from ..keys import Key, refresh_keys
from ..tasks import after_repaint
from ..widgets import add_action
from . import recall_column
from .asking import Reply, ask
from .recall_column import RecallColumn, once_saved
from .reports import search_for


class Browsing:
    """One instance serves, since Anki has one browser open at most."""

    def __init__(self, open_look_alikes: Callable[[], object]) -> None:
        self._open_look_alikes = open_look_alikes
        self._column: RecallColumn | None = None
        self._closest_first: list[CardId] = []  # The order for the next search.
        self._similar_action: QAction | None = None

    def add_column(self, columns: dict[str, BrowserColumns.Column]) -> None:
        columns[recall_column.KEY] = recall_column.COLUMN

    def add_menu(self, browser: Browser) -> None:
        def is_shown() -> bool:
            notes, col = browser.table.is_notes_mode(), browser.col
            active = col.load_browser_note_columns() if notes else col.load_browser_card_columns()
            return recall_column.KEY in active

        def toggle() -> None:
            card = browser.table.get_current_card()
            browser.table.clear_selection()  # Anki would drop it, and go on counting it.
            private.show_browser_column(browser, recall_column.KEY, not is_shown())
            if card:
                browser.table.select_single_card(card.id)

        self._column = RecallColumn(browser)
        menu = QMenu("&KAR³L", browser)
        browser.form.menubar.insertMenu(browser.form.menu_Help.menuAction(), menu)
        column = add_action(menu, "Predicted &Recall Column", lambda: once_saved(browser, toggle))
        column.setCheckable(True)
        qconnect(menu.aboutToShow, lambda: column.setChecked(is_shown()))
        self._similar_action = add_action(
            menu, "Show &Similar Cards", lambda: self._show_similar(browser)
        )
        Key(browser, "similar", self._similar_action)
        # Other add-ons may add their keys after this hook.
        after_repaint(lambda: None if sip.isdeleted(browser) else refresh_keys(browser))
        add_action(menu, "&Look-Alikes You Keep Failing", self._open_look_alikes)

    def extend_context_menu(self, browser: Browser, menu: QMenu) -> None:
        menu.addSeparator()
        menu.addAction(self._similar_action)

    def fill_row(self, item: int, notes_mode: bool, row: CellRow, columns: Sequence[str]) -> None:
        if self._column:
            self._column.fill(item, notes_mode, row, columns)

    def will_search(self, context: SearchContext) -> None:
        if self._column:
            self._column.will_search(context, context.browser.table.is_notes_mode())

    def did_search(self, context: SearchContext) -> None:
        cards, self._closest_first = self._closest_first, []
        if cards and context.ids and context.search == search_for(cards):
            col = context.browser.col
            find = col.find_notes if context.browser.table.is_notes_mode() else col.find_cards
            items = (item for card in cards for item in find(search_for([card])))
            context.ids = list(dict.fromkeys(items))
        elif self._column:
            self._column.did_search(context)

    def operation_done(self, changes: OpChanges, initiator: object | None) -> None:
        if self._column and changes.card:
            self._column.forget()

    def _show_similar(self, browser: Browser) -> None:
        def receive(reply: Reply) -> None:
            if sip.isdeleted(browser) or not browser.editor:
                return
            if not reply.found:
                say(reply.problem or "KAR³L has not read this card yet.")
            elif not reply.found["card_ids"]:
                say("No other card has text like this one's.")
            else:
                cards = [card.id, *(CardId(int(other)) for other in reply.found["card_ids"])]
                once_saved(browser, lambda: search(cards))

        def search(cards: list[CardId]) -> None:
            self._closest_first = cards
            browser.search_for(search_for(cards))
            browser.table.select_single_card(cards[0])

        def say(text: str) -> None:
            tooltip(html.escape(text), parent=browser)

        if selected := browser.table.get_current_card():
            card = selected
            ask("similar", SimilarRequest(card.id), receive)
        else:
            say("Select a card first.")
