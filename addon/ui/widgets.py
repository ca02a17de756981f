"""Small parts that the set-up and settings dialogs share."""

from aqt.qt import QLabel, Qt


def paragraph(text: str = "") -> QLabel:
    label = QLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)  # A path or a server's reply may hold markup.
    label.setWordWrap(True)
    label.setText(text)
    return label
