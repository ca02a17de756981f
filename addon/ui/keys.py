"""The add-on's shortcut keys. Each is held only while it is of use and nothing else has it."""

from collections.abc import Callable, Iterator

from aqt.main import AnkiQt
from aqt.qt import (
    QAction,
    QKeySequence,
    QMainWindow,
    QMenu,
    QObject,
    QShortcut,
    Qt,
    QWidget,
    pyqtSignal,
    qconnect,
)

from ..controller import ProfileController


class Key(QObject):
    """Gives `action` the key that the setting `name` holds, whenever `usable` allows."""

    refreshed = pyqtSignal()

    def __init__(
        self,
        window: QMainWindow,
        name: str,
        action: QAction,
        controller: Callable[[], ProfileController | None],
        usable: Callable[[ProfileController], bool] = lambda controller: True,
    ) -> None:
        super().__init__(window)
        self.name, self.action = name, action
        self._controller, self._usable = controller, usable
        self.taken: set[QKeySequence] = set()  # Others' keys, when this one was last wanted.
        action.setAutoRepeat(False)

    @property
    def label(self) -> str:
        """As the system writes it. Empty while no key is held."""
        return self.action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)

    def wanted(self) -> QKeySequence:
        controller = self._controller()
        on = controller and controller.settings.enabled and not controller.config.fault
        if controller and on and self._usable(controller):
            return parse_key(getattr(controller.settings.keys, self.name))
        return QKeySequence()


def parse_key(text: str) -> QKeySequence:
    """Empty if the text names no key."""
    key = QKeySequence(text)
    return key if key.toString() else QKeySequence()


def window_action(window: QMainWindow, run: Callable[[], object]) -> QAction:
    """An action that is in no menu, so that only its key triggers it."""
    action = QAction(window)
    qconnect(action.triggered, lambda: run())
    window.addAction(action)
    return action


def orders_current_deck(mw: AnkiQt, controller: ProfileController) -> bool:
    return not (mw.col.decks.current()["dyn"] or controller.why_off)


def keys_of(window: QWidget) -> list[Key]:
    return window.findChildren(Key, options=Qt.FindChildOption.FindDirectChildrenOnly)


def refresh_keys(window: QMainWindow) -> None:
    """Qt obeys neither holder of a key that is held twice, so ours give way."""
    keys = keys_of(window)
    others = _keys_of_others(window, [key.action for key in keys])
    held: set[QKeySequence] = set()
    for key in keys:
        if not (wanted := key.wanted()).isEmpty():
            key.taken = others
        key.action.setShortcut(QKeySequence() if wanted in others or wanted in held else wanted)
        held.add(wanted)
        key.refreshed.emit()


def _keys_of_others(window: QMainWindow, ours: list[QAction]) -> set[QKeySequence]:
    keys: set[QKeySequence] = set()
    for shortcut in window.findChildren(QShortcut):
        owner = shortcut.parent()
        everywhere = shortcut.context() == Qt.ShortcutContext.ApplicationShortcut
        here = isinstance(owner, QWidget) and owner.window() is window
        if shortcut.isEnabled() and (here or everywhere):
            keys.update(shortcut.keys())
    menus = bar.actions() if (bar := window.menuBar()) else []
    keys.update(QKeySequence.mnemonic(menu.text()) for menu in menus)
    for action in _with_submenus(menus + window.actions()):
        if action not in ours:
            keys.update(action.shortcuts())
    return keys - {QKeySequence()}


def _with_submenus(actions: list[QAction]) -> Iterator[QAction]:
    for action in actions:
        yield action
        if isinstance(menu := action.menu(), QMenu):
            yield from _with_submenus(menu.actions())
