"""The settings' page for shortcut keys."""

from dataclasses import asdict, replace
from itertools import combinations

from aqt import mw
from aqt.qt import (
    QGridLayout,
    QKeyCombination,
    QKeySequence,
    QKeySequenceEdit,
    QLabel,
    QPushButton,
    Qt,
    QWidget,
    qconnect,
)

from ..karl_shared.settings import KeySettings, Settings
from .keys import keys_of, parse_key
from .widgets import button, paragraph

# Each key's label, and the screens on which it works.
_KEYS = {
    "why": ("Why this card?", {"reviewer"}),
    "hint": ("Hint", {"reviewer"}),
    "minutes": ("I Have 10 Min", {"overview"}),
    "exam": ("Exam Date", {"overview"}),
    "dashboard": ("Dashboard", {"reviewer", "overview"}),
    "similar": ("Show Similar Cards", {"browser"}),
}
_DIALOG_KEYS = (Qt.Key.Key_Tab, Qt.Key.Key_Backtab, Qt.Key.Key_Escape, Qt.Key.Key_Return)
_NOTE = (
    "Click a box and press the new key. A key is held only while its feature is on, and one that"
    " Anki or another add-on has stays theirs. A card template's keys cannot be detected, so in"
    " the reviewer avoid plain letters."
)


class KeysPage(QWidget):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._taken = {key.name: key.taken for key in keys_of(mw)}
        self.edits: dict[str, QKeySequenceEdit] = {}
        self.clear_buttons: dict[str, QPushButton] = {}
        self.warning = paragraph()
        grid = QGridLayout(self)
        for row, (name, (text, _)) in enumerate(_KEYS.items()):
            self.edits[name] = edit = QKeySequenceEdit()
            edit.setMaximumSequenceLength(1)
            edit.setFinishingKeyCombinations(map(QKeyCombination, _DIALOG_KEYS))
            edit.setAccessibleName(text)
            qconnect(edit.keySequenceChanged, self._warn)
            self.clear_buttons[name] = clear = button("Clear", edit.clear)
            clear.setAccessibleName(f"Clear the key for {text}")
            for column, widget in enumerate((QLabel(text), edit, clear)):
                grid.addWidget(widget, row, column)
        self.restore = button("&Restore Defaults", lambda: self._show(KeySettings()))
        grid.addWidget(self.restore, len(_KEYS), 1, 1, 2, Qt.AlignmentFlag.AlignRight)
        grid.addWidget(paragraph(_NOTE), len(_KEYS) + 1, 0, 1, 3)
        grid.addWidget(self.warning, len(_KEYS) + 2, 0, 1, 3, Qt.AlignmentFlag.AlignTop)
        grid.setRowStretch(len(_KEYS) + 2, 1)
        grid.setColumnStretch(1, 1)
        self._show(settings.keys)

    @property
    def clash(self) -> str:
        """Says which two keys of one screen are the same, if any are."""
        chosen = self._chosen()
        for first, second in combinations(_KEYS, 2):
            (one, here), (other, there) = _KEYS[first], _KEYS[second]
            if here & there and chosen[first] and chosen[first] == chosen[second]:
                return f"“{one}” and “{other}” cannot have the same key."
        return ""

    def applied_to(self, settings: Settings) -> Settings:
        return replace(settings, keys=KeySettings(**self._chosen()))

    def _chosen(self) -> dict[str, str]:
        return {name: edit.keySequence().toString() for name, edit in self.edits.items()}

    def _show(self, keys: KeySettings) -> None:
        for name, text in asdict(keys).items():
            self.edits[name].setKeySequence(parse_key(text))

    def _warn(self, _: QKeySequence) -> None:
        self.warning.setText(
            "\n".join(
                f"⚠ Anki or another add-on has the key for “{_KEYS[name][0]}”, and keeps it."
                for name, edit in self.edits.items()
                if edit.keySequence() in self._taken.get(name, ())
            )
        )
