"""Shows the profiles that the server stores, and removes the one that the user picks."""

from aqt.operations import QueryOp
from aqt.qt import (
    QDialog,
    QDialogButtonBox,
    Qt,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
    qconnect,
)
from PyQt6 import sip

from ..karl_shared.api.messages import StoredProfile
from ..karl_shared.stored_profiles import COLUMNS, ProfileStorage
from .widgets import button, confirm, paragraph

_ABOUT = (
    "The server keeps a copy of each Anki profile's cards and reviews. When you delete a profile"
    " in Anki, that copy goes too. KAR³L's logged predictions, which hold no card text, stay"
    " until you remove them here."
)
_WHAT_GOES = (
    "The server deletes its copy of the cards and reviews, its logged predictions and its personal"
    " weights. Nothing changes in Anki. If you go on using this profile, its cards are read again."
)
_ID, _NAME = range(2)
_NUMBERS = range(2, 6)
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class StoredProfilesDialog(QDialog):
    def __init__(self, parent: QWidget, storage: ProfileStorage) -> None:
        super().__init__(parent)
        self._storage = storage
        self._profiles: list[StoredProfile] = []
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle("KAR³L: Stored Profiles")
        self.resize(780, 340)
        self.table, self.message = QTreeWidget(), paragraph()
        self.table.setHeaderItem(_item(COLUMNS))
        self.table.setRootIsDecorated(False)
        self.remove = button("&Remove…", self._confirm)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        buttons.addButton(self.remove, QDialogButtonBox.ButtonRole.ActionRole)
        layout = QVBoxLayout(self)
        for widget in (paragraph(_ABOUT), self.table, self.message, buttons):
            layout.addWidget(widget)
        qconnect(buttons.rejected, self.reject)
        qconnect(self.table.itemSelectionChanged, self._enable_removal)
        self._refresh()

    def _refresh(self, removing: str | None = None) -> None:
        def work(_: object) -> list[StoredProfile]:
            if removing:
                storage.remove(removing)
            return storage.profiles()

        storage = self._storage
        self.table.setEnabled(False)
        self.remove.setEnabled(False)
        self.message.setText("Removing…" if removing else "Loading…")
        load = QueryOp(parent=self, op=work, success=self._show)
        load.failure(self._show).without_collection().run_in_background()

    def _show(self, result: list[StoredProfile] | Exception) -> None:
        if sip.isdeleted(self):
            return
        if isinstance(result, Exception):
            self.message.setText(f"✗ {result}")
        else:
            self._profiles = result
            self.message.setText("" if self._profiles else "No profile is stored.")
            self._fill_table()
        self.table.setEnabled(True)
        self._enable_removal()

    def _fill_table(self) -> None:
        self.table.clear()
        for row in self._storage.rows(self._profiles):
            self.table.addTopLevelItem(_item(row))
        for column in range(len(COLUMNS) - 1):
            self.table.resizeColumnToContents(column)
            self.table.setColumnWidth(column, self.table.columnWidth(column) + 12)

    def _enable_removal(self) -> None:
        self.remove.setEnabled(bool(self.table.selectedItems()))

    def _confirm(self) -> None:
        [item] = self.table.selectedItems()
        profile = self._profiles[self.table.indexOfTopLevelItem(item)]
        question = f"Remove what the server stores of “{item.text(_NAME) or item.text(_ID)}”?"
        confirm(self, question, _WHAT_GOES, "&Remove", lambda: self._refresh(profile.id)).open()


def _item(cells: tuple[str, ...]) -> QTreeWidgetItem:
    item = QTreeWidgetItem(cells)
    for column in _NUMBERS:
        item.setTextAlignment(column, _RIGHT)
    return item
