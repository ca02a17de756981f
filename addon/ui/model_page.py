"""The settings' page for the model and for hints."""

from dataclasses import replace

from aqt import mw
from aqt.qt import QFormLayout, QSignalBlocker, QWidget, qconnect

from ..karl_shared.settings import AnswerField, ModelName, Settings
from .widgets import check_box, combo_box, explained_box, offer, paragraph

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
        self._answer_fields = {each.notetype_id: each.field for each in settings.answer_fields}
        self._form = form = QFormLayout(self)
        form.setVerticalSpacing(10)
        self.model, explanation = explained_box(_MODELS, settings.model)
        agreement = "I a&gree to the download of about 440 MB"
        self.download = check_box(agreement, settings.model == "karl-paper")
        self.hints = check_box("Offer a &hint under each question", settings.hints)
        form.addRow("&Predict with:", self.model)
        form.addRow(explanation)
        form.addRow(self.download)
        form.addRow(paragraph())
        form.addRow(self.hints)
        note = (
            "It shows the first syllable of a short answer, then the second, but never all of it."
            " The model is told of each hint. Anki is not, so grade yourself with that in mind."
        )
        form.addRow(paragraph(note))
        self._add_answer_rows()
        qconnect(self.model.currentIndexChanged, self._show_download)
        self._show_download()

    @property
    def lacks_agreement(self) -> bool:
        return self.model.currentData() == "karl-paper" and not self.download.isChecked()

    def applied_to(self, settings: Settings) -> Settings:
        named = tuple(AnswerField(*each) for each in self._answer_fields.items() if each[1] != "")
        model, hints = self.model.currentData(), self.hints.isChecked()
        return replace(settings, model=model, hints=hints, answer_fields=named)

    def _add_answer_rows(self) -> None:
        card = mw.reviewer.card if mw.state == "review" else None
        names = {notetype.id: notetype.name for notetype in mw.col.models.all_names_and_ids()}
        self.notetype = combo_box(names, card and card.note().mid, narrow=True)
        self.answer_field = combo_box({}, None, narrow=True)
        rows = {"For the &note type:": self.notetype, "The &answer is:": self.answer_field}
        for label, box in rows.items():
            box.setEnabled(self.hints.isChecked())
            qconnect(self.hints.toggled, box.setEnabled)
            self._form.addRow(label, box)
        self._list_fields()
        qconnect(self.notetype.currentIndexChanged, self._list_fields)
        qconnect(self.answer_field.currentIndexChanged, self._name_field)

    def _list_fields(self) -> None:
        notetype_id = self.notetype.currentData()
        notetype = mw.col.models.get(notetype_id) if notetype_id else None
        names = mw.col.models.field_names(notetype) if notetype else []
        choices = {"": "Found automatically", None: "Never hinted"} | {name: name for name in names}
        with QSignalBlocker(self.answer_field):
            offer(self.answer_field, choices, self._answer_fields.get(notetype_id, ""))

    def _name_field(self) -> None:
        self._answer_fields[self.notetype.currentData()] = self.answer_field.currentData()

    def _show_download(self) -> None:
        self._form.setRowVisible(self.download, self.model.currentData() == "karl-paper")
