"""Tools > KAR³L > Status and Set-up: consent, progress, failures and removal."""

from collections.abc import Callable
from functools import partial

from aqt import mw
from aqt.qt import (
    QCheckBox,
    QDialog,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QLayout,
    QProgressBar,
    QPushButton,
    Qt,
    QVBoxLayout,
    QWidget,
    qconnect,
)

from ..runtime.installer import STEPS
from .setup_pages import Action, Page
from .widgets import confirm, paragraph

_WIDTH = 520
# The buttons from left to right. The first three stand apart.
_LABELS: dict[Action, str] = {
    "settings": "&Settings…",
    "remove": "Re&move…",
    "copy": "Copy &Diagnostics",
    "cancel": "&Cancel Set-up",
    "later": "&Not Now",
    "hide": "&Hide",
    "retry": "&Try Again",
    "repair": "&Repair",
    "continue": "&Continue",
    "agree": "&Download and Set Up",
}
_SIDE_ACTIONS = ("settings", "remove", "copy")


class SetupDialog(QDialog):
    """The dialog is not modal, so that studying goes on beside it."""

    def __init__(self, act: Callable[[Action], None]) -> None:
        super().__init__(mw)
        self.setWindowTitle("KAR³L")
        self.page: Page | None = None
        layout = QVBoxLayout(self)
        layout.setContentsMargins(20, 18, 20, 16)
        layout.setSpacing(14)
        layout.setSizeConstraint(QLayout.SizeConstraint.SetFixedSize)
        self.title, self.text = paragraph(), paragraph()
        font = self.title.font()
        font.setBold(True)
        font.setPointSizeF(1.25 * self.title.fontInfo().pointSizeF())
        self.title.setFont(font)
        self.text.setMinimumWidth(_WIDTH)
        self._steps, self._step_rows = _step_list()
        self.bar = QProgressBar()
        self.bar.setTextVisible(False)
        self.bar.setFixedHeight(10)
        for widget in (self.title, self.text, self._steps, self.bar):
            layout.addWidget(widget)

        row = QHBoxLayout()
        row.setSpacing(6)
        self.buttons = {action: QPushButton(label) for action, label in _LABELS.items()}
        self._close = QPushButton("Close")
        qconnect(self._close.clicked, self.reject)
        for action, button in self.buttons.items():
            qconnect(button.clicked, partial(lambda action, _: act(action), action))
            row.addWidget(button)
            if action == _SIDE_ACTIONS[-1]:
                row.addStretch()
                row.addWidget(self._close)
        layout.addLayout(row)

    def present(self, page: Page) -> None:
        before, self.page = self.page, page
        self.title.setText(page.title)
        self.text.setText(page.text)
        self._steps.setVisible(bool(page.step))
        self.bar.setVisible(bool(page.step))
        if page.step:
            self._show_step(list(STEPS).index(page.step), page.percent)
        if not before or before.actions != page.actions:
            self._show_buttons(page.actions)

    def _show_step(self, current: int, percent: int | None) -> None:
        self.bar.setRange(0, 0 if percent is None else 100)
        self.bar.setValue(percent or 0)
        for place, (name, note) in enumerate(self._step_rows):
            name.setEnabled(place <= current)
            doing = "working…" if percent is None else f"{percent}%"
            note.setText("done" if place < current else doing if place == current else "")

    def _show_buttons(self, actions: tuple[Action, ...]) -> None:
        for action, button in self.buttons.items():
            button.setVisible(action in actions)
        self._close.setVisible(not {"later", "hide"} & set(actions))
        first = self._close if actions[0] in _SIDE_ACTIONS else self.buttons[actions[0]]
        first.setDefault(True)
        first.setFocus()


def _step_list() -> tuple[QWidget, list[tuple[QLabel, QLabel]]]:
    widget = QWidget()
    grid = QGridLayout(widget)
    grid.setContentsMargins(0, 0, 0, 0)
    rows = [(QLabel(f"{n}.  {name}"), QLabel()) for n, name in enumerate(STEPS.values(), 1)]
    for place, (name, note) in enumerate(rows):
        grid.addWidget(name, place, 0)
        grid.addWidget(note, place, 1, Qt.AlignmentFlag.AlignRight)
    return widget, rows


def ask_to_remove(parent: QWidget, remove: Callable[[bool], None]) -> None:
    """`remove` is told whether the user's own logs and settings should go too."""
    question = "Remove what KAR³L downloaded?"
    details = (
        "Your collection and its review history stay as they are, and cards come in Anki's order."
        " You can set KAR³L up again at any time."
    )
    everything = QCheckBox("&Also delete my KAR³L settings and study logs, in every profile")
    box = confirm(parent, question, details, "&Remove", lambda: remove(everything.isChecked()))
    box.setCheckBox(everything)
    box.open()
