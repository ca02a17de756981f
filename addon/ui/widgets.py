"""Small parts that the menus and dialogs share."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from aqt import mw
from aqt.qt import (
    QAction,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QLabel,
    QLayout,
    QMenu,
    QMessageBox,
    QPushButton,
    Qt,
    QVBoxLayout,
    QWidget,
    qconnect,
)
from aqt.utils import showWarning

from . import current

_POLL_MS = 250


def paragraph(text: str = "") -> QLabel:
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)  # A path or a server's reply may hold markup.
    label.setWordWrap(True)
    return label


def button(text: str, run: Callable[[], object]) -> QPushButton:
    """Makes a button that leaves Enter to its dialog's default button."""
    made = QPushButton(text)
    made.setAutoDefault(False)
    qconnect(made.clicked, lambda: run())
    return made


def add_action(parent: QMenu | QWidget, label: str, run: Callable[[], object]) -> QAction:
    """Adds an entry to a menu, or to a window an action that only a shortcut key can trigger."""
    action = QAction(label, parent)
    # macOS would otherwise move an entry called "Settings" to the application's menu.
    action.setMenuRole(QAction.MenuRole.NoRole)
    qconnect(action.triggered, lambda: run())
    parent.addAction(action)
    return action


def combo_box(labels: Mapping[Any, str], chosen: object, *, narrow: bool = False) -> QComboBox:
    """Offers the keys of `labels`. If it is `narrow`, a long label does not widen the dialog."""
    box = QComboBox()
    for value, label in labels.items():
        box.addItem(label, value)
    box.setCurrentIndex(max(0, box.findData(chosen)))
    if narrow:
        box.setSizeAdjustPolicy(box.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        box.setMinimumContentsLength(24)
    return box


def confirm(
    parent: QWidget, question: str, details: str, label: str, run: Callable[[], object]
) -> QMessageBox:
    """Builds a box that asks before something is lost. Its default button is Cancel."""
    box = QMessageBox(parent)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.setWindowTitle("KAR³L")
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setText(question)
    box.setInformativeText(details)
    box.addButton(button(label, run), QMessageBox.ButtonRole.DestructiveRole)
    box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
    return box


def ask_where_to_save(
    parent: QWidget, title: str, kind: str, name: str, save: Callable[[Path], None]
) -> None:
    suffix = Path(name).suffix
    chooser = QFileDialog(parent, title, str(Path.home() / name), f"{kind} (*{suffix})")
    chooser.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    chooser.setDefaultSuffix(suffix)
    qconnect(chooser.fileSelected, lambda path: save(Path(path)))
    chooser.open()


@contextmanager
def warning_if_unsaved() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        showWarning(f"This could not be saved: {error.strerror}.", textFormat="plain")


class LiveDialog(QDialog):
    """A column of widgets above buttons. It polls, as the link does not announce its rankings."""

    def __init__(self, title: str, width: int, close: QDialogButtonBox.StandardButton) -> None:
        super().__init__(mw)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._width, self._buttons = width, QDialogButtonBox(close)
        qconnect(self._buttons.rejected, self.reject)
        # Anki's timer skips its turn during a sync.
        self._timer = mw.progress.timer(_POLL_MS, self._poll, True, False, parent=self)
        qconnect(self.finished, self._timer.stop)

    def _add_button(
        self, text: str, run: Callable[[], object], role: QDialogButtonBox.ButtonRole
    ) -> QPushButton:
        self._buttons.addButton(made := button(text, run), role)
        return made

    def _lay_out(self, *parts: QWidget) -> None:
        page = QVBoxLayout(self)
        page.setSpacing(14)
        page.setSizeConstraint(QLayout.SizeConstraint.SetFixedSize)
        for part in parts:
            part.setFixedWidth(self._width)
            page.addWidget(part)
        page.addWidget(self._buttons)
        for each in self.findChildren(QPushButton):
            each.setAutoDefault(False)

    def _poll(self) -> None:
        if current.collection_is_open():
            self._update()

    def _update(self) -> None:
        raise NotImplementedError
