"""Loads the starting weights that a study's researchers gave out, or goes back to the shipped."""

from functools import partial
from pathlib import Path

from aqt.qt import QFileDialog, qconnect

from ...karl_shared.api.connection import Connection
from ...karl_shared.api.sharing import PriorRequest
from ..asking import call_for
from ..widgets import Dialog, column, paragraph

_ABOUT = (
    "If a study gave you a .safetensors file, KAR³L's default model can start from it in this"
    " profile, and then adapts to you as usual.\n\n"
    "Such a file holds only numbers: it cannot run code or change your cards. It does change the"
    " order in which they come."
)
_MOST_BYTES = 2**24  # More than the server takes, so that it is the one to refuse.


class WeightsDialog(Dialog):
    def __init__(self) -> None:
        super().__init__("Weights from a Study")
        self.status = paragraph()
        self.choose = self._add_button("&Load a File…", self._choose_file)
        self.shipped = self._add_button("Use the &Shipped Weights", lambda: self.load(None))
        column(self, paragraph(_ABOUT), self.status, self._buttons)
        self.resize(520, 220)
        self.show()

    def load(self, path: Path | None) -> None:
        def done(_: None) -> None:
            self._say(f"KAR³L now starts from {path.name if path else 'the shipped weights'}.")

        self.status.setText("Checking…")
        self._buttons.setEnabled(False)
        call_for(self, partial(_send, path), done, self._say)

    def _say(self, news: str) -> None:
        self.status.setText(news)
        self._buttons.setEnabled(True)

    def _choose_file(self) -> None:
        chooser = QFileDialog(self, "Load Weights", str(Path.home()), "Weights (*.safetensors)")
        chooser.setFileMode(QFileDialog.FileMode.ExistingFile)
        qconnect(chooser.fileSelected, lambda path: self.load(Path(path)))
        chooser.open()


def _send(path: Path | None, client: Connection) -> None:
    weights = None
    if path:
        with path.open("rb") as file:
            weights = file.read(_MOST_BYTES)
    client.call("prior", PriorRequest(weights))
