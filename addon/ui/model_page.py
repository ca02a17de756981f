"""The settings' page for the model and for hints."""

from dataclasses import replace

from aqt.qt import QCheckBox, QComboBox, QFormLayout, QWidget, qconnect

from ..karl_shared.settings import ModelName, Settings
from .hint_key import KEY
from .widgets import paragraph

_MODELS: dict[ModelName, tuple[str, str]] = {
    "karl": (
        "KAR³L (recommended)",
        "It reads your cards, learns from related ones, and predicts best of the three.",
    ),
    "karl-paper": (
        "KAR³L as published, for research",
        "The model of the 2024 paper. The computer that runs the server downloads"
        " bert-base-uncased, about 440 MB, from Hugging Face. It reads cards slowly, so a"
        " large collection takes long. The recommended model serves until it is ready.",
    ),
    "mofacts": (
        "MoFaCTS, for research",
        "The model of the 2021 paper: a formula over your recent passes, failures and hints."
        " It downloads nothing.",
    ),
}
UNAGREED = "To use KAR³L as published, tick the box that agrees to its download."


class ModelPage(QWidget):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._form = form = QFormLayout(self)
        form.setVerticalSpacing(10)
        self.model, self._explanation = QComboBox(), paragraph()
        for name, (label, _) in _MODELS.items():
            self.model.addItem(label, name)
        self.model.setCurrentIndex(self.model.findData(settings.model))
        self.download = QCheckBox("I a&gree to the download of about 440 MB")
        self.download.setChecked(settings.model == "karl-paper")
        self.hints = QCheckBox(f"Give a &hint when I press {KEY}")
        self.hints.setChecked(settings.hints)
        form.addRow("&Predict with:", self.model)
        form.addRow(self._explanation)
        form.addRow(self.download)
        form.addRow(paragraph())
        form.addRow(self.hints)
        note = (
            "It shows the first syllable of a short answer, then the second, but never all of it."
            " The model is told of each hint. Anki is not, so grade yourself with that in mind."
        )
        form.addRow(paragraph(note))
        qconnect(self.model.currentIndexChanged, self._explain)
        self._explain()

    @property
    def lacks_agreement(self) -> bool:
        return self.model.currentData() == "karl-paper" and not self.download.isChecked()

    def applied_to(self, settings: Settings) -> Settings:
        return replace(settings, model=self.model.currentData(), hints=self.hints.isChecked())

    def _explain(self) -> None:
        name = self.model.currentData()
        self._explanation.setText(_MODELS[name][1])
        self._form.setRowVisible(self.download, name == "karl-paper")
