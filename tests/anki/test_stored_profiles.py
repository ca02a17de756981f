"""Deleting profiles in real Anki's profile manager, and removing stored ones from the settings."""

import shutil
import sqlite3
import time
from contextlib import closing

from addon.files import ProfileFiles
from karl.demo.profile import create_profile
from karl.demo.sample_deck import create_sample_collection
from tests.anki.real_anki import RealAnki
from tests.live_server import wait_for
from tests.study_records import CARDS, changes, past_reviews

PAGE = "sys.modules[type(desktop()).__module__.replace('desktop', 'server_page')].ServerPage"
ITEMS = "[dialog.table.topLevelItem(n) for n in range(dialog.table.topLevelItemCount())]"


def holds_text(profile):
    return (profile.folder / "store.sqlite").exists()


def test_cards_go_with_their_profile_and_stored_ones_can_be_removed(
    tmp_path, package, display, live_server, monkeypatch
):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))  # Which holds the trash.
    base, sample = tmp_path / "base", tmp_path / "sample.anki2"
    create_sample_collection(sample, time.time())
    stored = {}
    for name in "Demo", "Deleted", "Deleted earlier", "Spanish":
        files = ProfileFiles(create_profile(base, sample, name).parent)
        stored[name] = live_server.profile(files.claim_id(live_server.home))
        if name != "Demo":
            stored[name].send(changes(CARDS, past_reviews(100), more=True))
    delete_while_anki_is_closed(base, "Deleted earlier")

    with RealAnki(base, package, display, live_server.home) as anki:
        wait_for(lambda: not holds_text(stored["Deleted earlier"]), "the earlier removal", 120)
        anki.wait_for_pages()
        anki("mw.unloadProfileAndShowProfileManager()")
        anki.wait("mw.state == 'profileManager' and mw.profileDiag.isVisible()")
        choose(anki, "Spanish")
        anki("mw.pm.rename('<b>Español'), mw.refreshProfilesList()")
        choose(anki, "Deleted")
        anki("qt.QTimer.singleShot(0, mw.profileForm.delete_2.click)")
        anki.wait("isinstance(modal(), qt.QMessageBox)")
        anki("modal().button(qt.QMessageBox.StandardButton.Yes).click()")
        wait_for(lambda: not holds_text(stored["Deleted"]), "the removal", 120)
        assert holds_text(stored["Spanish"])
        choose(anki, "Demo")
        anki("mw.profileForm.login.click()")
        anki.wait("mw.state == 'deckBrowser'")
        anki.wait_for_indicator("KAR³L order")

        anki("desktop().controls.open_settings(at_server=True)")
        anki.wait(f"modal() and bool(page := modal().findChild({PAGE}))")
        anki.screenshot("server-page")
        anki("page.stored.click(), (dialog := modal())")
        anki.wait("dialog.table.isEnabled()")
        find = f"[item for item in {ITEMS} if item.text(0) == {stored['Spanish'].id[:8]!r}]"
        row = anki(f"[{find}[0].text(column) for column in (1, 3, 4)]")
        assert row == ["<b>Español", "40", "100"]
        anki(f"dialog.table.setCurrentItem({find}[0])")
        anki.screenshot("stored-profiles")
        anki("dialog.remove.click()")
        anki.screenshot("stored-profiles-question")
        anki("next(b for b in modal().buttons() if 'Remove' in b.text()).click()")
        anki.wait(f"dialog.table.isEnabled() and not {find}")
        assert not holds_text(stored["Spanish"])
        assert holds_text(stored["Demo"])
        anki("dialog.reject(), page.window().reject()")


def choose(anki, name):
    anki(f"mw.profileForm.profiles.setCurrentRow(mw.pm.profiles().index({name!r}))")
    assert anki("mw.pm.name") == name


def delete_while_anki_is_closed(base, name):
    shutil.rmtree(base / name)
    with closing(sqlite3.connect(base / "prefs21.db")) as db, db:
        db.execute("delete from profiles where name = ?", (name,))
