"""Shows the profiles that the server stores, and removes the one that the user picks."""

from aqt.qt import Qt, QTreeWidget, QTreeWidgetItem, QWidget, qconnect

from ..karl_shared.api.messages import StoredProfile
from ..karl_shared.stored_profiles import COLUMNS, ProfileStorage
from .tasks import off_thread
from .widgets import Dialog, column, confirm, paragraph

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


class StoredProfilesDialog(Dialog):
    def __init__(self, parent: QWidget, storage: ProfileStorage) -> None:
        super().__init__("KAR³L: Stored Profiles", parent=parent)
        self._storage = storage
        self._profiles: list[StoredProfile] = []
        self.resize(780, 340)
        self.table, self.message = QTreeWidget(), paragraph()
        self.table.setHeaderItem(_item(COLUMNS))
        self.table.setRootIsDecorated(False)
        self.remove = self._add_button("&Remove…", self._confirm)
        column(self, paragraph(_ABOUT), self.table, self.message, self._buttons)
        qconnect(self.table.itemSelectionChanged, self._enable_removal)
        self._refresh()

    def _refresh(self, removing: str | None = None) -> None:
        def work() -> list[StoredProfile]:
            if removing:
                self._storage.remove(removing)
            return self._storage.profiles()

        self.table.setEnabled(False)
        self.remove.setEnabled(False)
        self.message.setText("Removing…" if removing else "Loading…")
        off_thread(self, work, self._show)

    def _show(self, result: list[StoredProfile] | Exception) -> None:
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
        for place in range(len(COLUMNS) - 1):
            self.table.resizeColumnToContents(place)
            self.table.setColumnWidth(place, self.table.columnWidth(place) + 12)

    def _enable_removal(self) -> None:
        self.remove.setEnabled(bool(self.table.selectedItems()))

    def _confirm(self) -> None:
        [item] = self.table.selectedItems()
        profile = self._profiles[self.table.indexOfTopLevelItem(item)]
        question = f"Remove what the server stores of “{item.text(_NAME) or item.text(_ID)}”?"
        confirm(self, question, _WHAT_GOES, "&Remove", lambda: self._refresh(profile.id)).open()


def _item(cells: tuple[str, ...]) -> QTreeWidgetItem:
    item = QTreeWidgetItem(cells)
    for place in _NUMBERS:
        item.setTextAlignment(place, _RIGHT)
    return item
