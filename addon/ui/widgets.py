"""Small parts that the dialogs share."""

from collections.abc import Callable

from aqt.main import AnkiQt
from aqt.qt import QLabel, Qt, QTimer
from aqt.utils import showWarning


def paragraph(text: str = "") -> QLabel:
    label = QLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)  # A path or a server's reply may hold markup.
    label.setWordWrap(True)
    label.setText(text)
    return label


def after_a_breath(step: Callable[[], None]) -> None:
    """Building a large window and drawing it would together hold up Anki for too long."""
    QTimer.singleShot(5, step)


def once_free(mw: AnkiQt, step: Callable[[], None]) -> None:
    """From any thread to the main one. During a sync, a read of the collection would freeze it."""
    mw.taskman.run_on_main(lambda: mw.progress.single_shot(0, step, requires_collection=False))


def warn_unsaved(error: OSError) -> None:
    showWarning(f"This could not be saved: {error.strerror}.", textFormat="plain")
