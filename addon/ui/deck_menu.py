"""The switch for new cards in a deck's gear menu."""

from collections.abc import Callable

from anki.collection import Collection
from anki.decks import DeckId
from aqt.qt import QAction, QMenu, qconnect

LABEL = "KAR³L Orders New Cards"


def add_new_card_switch(
    menu: QMenu,
    col: Collection,
    deck_id: DeckId,
    fixed_decks: tuple[int, ...],
    on_toggle: Callable[[bool], None],
) -> None:
    if col.decks.is_filtered(deck_id):
        return
    inherited = any(parent["id"] in fixed_decks for parent in col.decks.parents(deck_id))
    action = QAction(f"{LABEL} (Off in Parent Deck)" if inherited else LABEL, menu)
    action.setCheckable(True)
    action.setChecked(not inherited and deck_id not in fixed_decks)
    action.setEnabled(not inherited)
    qconnect(action.toggled, on_toggle)
    menu.addSeparator()
    menu.addAction(action)
