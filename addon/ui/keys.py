"""The add-on's shortcut keys. Each is held only while it is of use and nothing else has it."""

import json
from collections.abc import Callable, Iterator

from aqt import mw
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
)
from aqt.reviewer import ReviewerBottomBar
from aqt.webview import WebContent

from . import current


class Key(QObject):
    """Gives `action` the key that the setting `name` holds, whenever `usable` allows."""

    refreshed = pyqtSignal()

    def __init__(
        self,
        window: QMainWindow,
        name: str,
        action: QAction,
        usable: Callable[[], bool] = lambda: True,
    ) -> None:
        super().__init__(window)
        self.name, self.action, self._usable = name, action, usable
        self.taken: set[QKeySequence] = set()  # The keys of others when this was last wanted.
        action.setAutoRepeat(False)

    @property
    def label(self) -> str:
        """The key as the system writes it, or nothing while none is held."""
        return self.action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)

    def wanted(self) -> QKeySequence:
        config = current.controller and current.controller.config
        if config and config.settings.enabled and not config.fault and self._usable():
            return parse_key(getattr(config.settings.keys, self.name))
        return QKeySequence()


class ReviewerLink:
    """A link in the reviewer's bottom bar that does what a key does.

    It sits over the Edit button, where it moves none of Anki's own, so show one at a time.
    """

    def __init__(self, command: str, label: str, key: Key) -> None:
        self._command, self._label, self._key = command, label, key
        self._drawn: dict[str, object] = {}

    def add_to_bar(self, content: WebContent, context: object) -> None:
        if isinstance(context, ReviewerBottomBar):
            self._drawn = {}
            content.body += f"""<a id="{self._command}" href="#" hidden
            onclick="return pycmd('{self._command}')"
            style="position: fixed; top: 3px; inset-inline-start: 12px; font-size: small"></a>"""

    def clicked(self, handled: object, message: str, context: object) -> object:
        if message != self._command or not isinstance(context, ReviewerBottomBar):
            return handled
        self._key.action.trigger()
        return True, None

    def show(self, shown: bool, *, with_key: bool = False) -> None:
        """The tooltip names the key. So can the label, unless answer buttons need the space."""
        key = self._key.label
        look: dict[str, object] = {
            "hidden": not shown,
            "textContent": f"{self._label} ({key})" if key and with_key else self._label,
            "title": key and f"Shortcut key: {key}",
        }
        if look != self._drawn and mw.state == "review":
            self._drawn = look
            mw.bottomWeb.eval(
                f"document.querySelectorAll('#{self._command}')"
                f".forEach(link => Object.assign(link, {json.dumps(look)}))"
            )


def parse_key(text: str) -> QKeySequence:
    """Returns an empty sequence if the text names no key."""
    key = QKeySequence(text)
    return key if key.toString() else QKeySequence()


def keys_of(window: QWidget) -> list[Key]:
    return window.findChildren(Key, options=Qt.FindChildOption.FindDirectChildrenOnly)


def refresh_keys(window: QMainWindow) -> None:
    """Sets our keys. Qt ignores a key that two actions hold, so ours give way to others'."""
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
