"""Small parts that the dialogs share."""

from aqt.qt import QLabel, Qt
from aqt.utils import showWarning


def paragraph(text: str = "") -> QLabel:
    label = QLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)  # A path or a server's reply may hold markup.
    label.setWordWrap(True)
    label.setText(text)
    return label


def warn_unsaved(error: OSError) -> None:
    showWarning(f"This could not be saved: {error.strerror}.", textFormat="plain")
