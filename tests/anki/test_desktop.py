"""The indicator, the deck menu and the hooks, in real Anki."""

import json
import time
import zipfile

import psutil
import pytest

from karl.demo.profile import create_profile
from karl.demo.sample_deck import create_sample_collection
from tests.addon.scripted_server import ScriptedServer, reverse_order
from tests.anki.real_anki import CONTROLLER, RealAnki
from tests.live_server import wait_for

MENU = "qt.QApplication.activePopupWidget()"
ANKIS_TOP = "mw.col.sched.get_queued_cards().cards[0].card.id"


@pytest.fixture(scope="module")
def running(tmp_path_factory, package, display):
    folder = tmp_path_factory.mktemp("desktop")
    create_sample_collection(folder / "sample.anki2", time.time())
    for name in ("Demo", "Second"):
        create_profile(folder / "base", folder / "sample.anki2", name)
    with (
        ScriptedServer(folder / "home", reverse_order) as server,
        RealAnki(folder / "base", package, display, server.home) as anki,
    ):
        yield anki, server


@pytest.fixture
def anki(running):
    anki = running[0]
    anki.open_deck(anki("mw.col.decks.id('Sample')"))
    anki.wait_for_rankings()
    return anki


@pytest.fixture
def server(running):
    running[1].changes.clear()
    yield running[1]
    running[1].override = None


def sent(server, field):
    return [item for changes in server.changes for item in changes[field]]


def test_the_package_holds_the_shared_code_and_no_caches(package):
    with zipfile.ZipFile(package) as archive:
        names = archive.namelist()
    assert {"manifest.json", "__init__.py", "karl_shared/scheduling/ordering.py"} <= set(names)
    assert len(set(names)) == len(names)
    assert not [name for name in names if "__pycache__" in name]


def test_anki_accepts_the_manifest(anki, package):
    manifest = anki(
        f"mw.addonManager.readManifestFile(sys.modules['zipfile'].ZipFile('{package}'))"
    )
    assert manifest["package"] == "karl"
    assert manifest["min_point_version"] <= anki("sys.modules['anki.utils'].int_version()")


@pytest.mark.parametrize("theme", ["DARK", "LIGHT"])
def test_the_indicator_says_why_anki_chooses_and_its_text_stays_text(anki, server, theme):
    anki(f"mw.set_theme(sys.modules['aqt.theme'].Theme.{theme})")
    anki.wait_for_indicator("KAR³L order")
    anki.screenshot(f"overview-{theme.lower()}")
    detail = '"><img src=x> 3 of 9'
    server.override = lambda: json.dumps(
        {"status": {"state": "indexing", "detail": detail}}
    ).encode()
    anki(f"{CONTROLLER}.refresh()")
    anki.wait_for_indicator("Anki order\nindexing")

    assert anki.study() == anki(ANKIS_TOP)
    anki.wait_for_indicator("Anki order\nindexing")
    title = anki.javascript(
        "mw.toolbar.web", "document.querySelector('#karl-indicator span').title"
    )
    assert title.endswith(detail)
    anki.screenshot(f"indexing-{theme.lower()}")
    server.override = None


def test_the_gear_menu_switches_a_decks_new_cards_back_to_anki(anki):
    deck = anki("mw.col.decks.id('Sample')")
    anki("mw.moveToState('deckBrowser')")
    for checked in (True, False):
        anki(f"qt.QCursor.setPos(420, 160), mw.deckBrowser._showOptions('{deck}')")
        anki.wait(f"bool({MENU})")
        assert anki(f"{MENU}.actions()[-1].isChecked()") == checked
        anki.screenshot(f"gear-menu-{'on' if checked else 'off'}")
        anki(f"{MENU}.actions()[-1].trigger(), {MENU}.close()")
        assert anki(f"{CONTROLLER}.settings.new_cards.fixed_decks") == ([deck] if checked else [])


def test_edits_deletions_and_synced_reviews_reach_the_server(anki, server):
    card = anki.study()
    anki("(note := mw.reviewer.card.note()).fields.__setitem__(0, 'Edited {{c1::text}}')")
    anki("sys.modules['aqt.operations.note'].update_note(parent=mw, note=note).run_in_background()")
    wait_for(lambda: any("Edited" in c["front"] for c in sent(server, "cards")), "the edit")
    assert anki.card_id == card

    anki("mw.reviewer.delete_current_note()")
    wait_for(lambda: card in sent(server, "deleted_cards"), "the deletion")

    anki("mw.col.db.execute('insert into revlog values (86400000, 1, 5, 3, 1, 1, 0, 9, 1)')")
    anki("sys.modules['aqt'].gui_hooks.sync_did_finish()")
    wait_for(lambda: 1 in [day["day"] for day in sent(server, "review_days")], "the review")


def test_a_collection_closed_for_a_while_is_picked_up_again(anki):
    anki(f"mw.col.close_for_full_sync(), {CONTROLLER}.refresh()")
    anki.wait(f"{CONTROLLER}.link._connection is None")
    anki("mw.reopen(after_full_sync=True)")
    anki.wait_for_rankings()
    assert anki.study() != anki(ANKIS_TOP)


def test_a_server_may_start_during_a_sync_or_an_import(anki):
    def report(state):
        anki(f"(runtime := desktop().controls.runtime)._report(type(runtime.state)({state!r}))")

    seen = "desktop().controls._seen.name"
    anki("desktop().controls.open_setup(), desktop().controls.setup.hide(), mw.progress.start()")
    report("starting")
    assert [anki(seen) for _ in range(5)] == ["elsewhere"] * 5, "it would wait for the collection"
    anki("mw.progress.finish()")
    anki.wait(f"{seen} == 'starting'")

    anki("mw.unloadCollection(lambda: None)")
    anki.wait("mw.col is None")
    report("elsewhere")
    anki.wait(f"{seen} == 'elsewhere'")
    anki("mw.loadCollection()")
    anki.wait_for_indicator("KAR³L order")


def test_a_fault_while_choosing_leaves_the_card_to_anki_with_no_dialog(anki):
    anki(f"setattr({CONTROLLER}.chooser, '_among_due', None)")
    anki("__import__('logging').disable()")  # Leaving Anki checks for tracebacks.
    assert anki.study() == anki(ANKIS_TOP)
    anki.wait_for_indicator("Anki order\nadd-on fault")
    anki.answer(3)
    anki(f"delattr({CONTROLLER}.chooser, '_among_due'), __import__('logging').disable(0)")


def test_nothing_is_written_or_held_open_in_the_addons_own_folder(anki, package):
    anki.study()
    anki.answer(3)
    anki("setattr(log := __import__('logging').getLogger('addon.karl'), 'propagate', False)")
    anki("sys.modules['karl.logs'].log_fault('A trial', ValueError('card text'))")
    anki("setattr(log, 'propagate', True)")
    logged = (anki.base / "logs" / "addons" / "karl" / "karl.log").read_text()
    assert "A trial" in logged
    assert "card text" not in logged

    folder = anki.base / "addons21" / "karl"
    held = [file.path for file in psutil.Process(anki.process.pid).open_files()]
    assert not [path for path in held if path.startswith(str(folder))]
    files = {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}
    with zipfile.ZipFile(package) as archive:
        added = files - {*archive.namelist(), "meta.json"}
    assert not [name for name in added if "__pycache__" not in name]


def test_an_exam_that_a_full_disk_keeps_from_being_saved_is_said_to_be(anki):
    draft = f"sys.modules['os'].open('/dev/full', 1), {str(anki.base / 'draft')!r}"
    patch = "__import__('unittest.mock').mock.patch"
    anki(f"(full_disk := {patch}('tempfile.mkstemp', lambda *_: ({draft}))).start()")
    anki("mw.overview.bottom.web.onBridgeCmd('karl-exam')")
    anki.wait("bool(modal())")
    anki("qt.QTimer.singleShot(0, modal().accept)")
    anki.wait("isinstance(modal(), qt.QMessageBox)")
    assert anki("modal().text()") == "This could not be saved: No space left on device."
    anki("modal().accept(), full_disk.stop()")


def switch_profile(anki, name):
    anki(f"mw.unloadProfile(lambda: (mw.pm.load({name!r}), mw.loadProfile()))")
    anki.wait(f"mw.pm.name == {name!r} and mw.state == 'deckBrowser'")
    anki.open_deck(anki("mw.col.decks.id('Sample')"))


def test_each_profile_is_its_own_learner(anki):
    known_as = anki(f"{CONTROLLER}.link._profile_id")
    switch_profile(anki, "Second")
    anki.wait_for_rankings()
    assert anki(f"{CONTROLLER}.link._profile_id") != known_as
    assert anki.study() != anki(ANKIS_TOP)


def test_an_anki_without_the_private_apis_keeps_its_own_order(anki):
    anki("delattr(type(mw.col), 'merge_undo_entries')")
    switch_profile(anki, "Demo")
    anki.wait_for_indicator("Anki order\nunsupported Anki")
    assert anki.study() == anki(ANKIS_TOP)
    assert anki.answer(3)
