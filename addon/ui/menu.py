"""Tools > KAR³L."""

from collections.abc import Callable

from aqt.main import AnkiQt
from aqt.qt import QAction, QMenu, qconnect


class ToolsMenu(QMenu):
    def __init__(self, mw: AnkiQt) -> None:
        super().__init__("&KAR³L", mw)
        mw.form.menuTools.addMenu(self)

    def add(self, label: str, run: Callable[[], object]) -> QAction:
        action = QAction(label, self)
        # macOS would otherwise move an entry called "Settings" to the application's menu.
        action.setMenuRole(QAction.MenuRole.NoRole)
        qconnect(action.triggered, lambda: run())
        self.addAction(action)
        return action
