"""The add-on's keys, beside those of a card template and of other add-ons, in real Anki."""

from dataclasses import asdict

import pytest

from karl_shared.settings import KeySettings
from tests.anki.real_anki import CONTROLLER
from tests.anki.test_research import open_from_menu, shoot
from tests.anki.test_screens import BROWSER, WHY, open_browser, press
from tests.collection_builder import add_deck, add_notes
from tests.live_server import wait_for

LISTENER = """<script>window.heard = [];
document.onkeydown = event => event.code.startsWith('Key') && heard.push(event.key)</script>"""
DEFAULTS = asdict(KeySettings())
PANEL_IS_OPEN = f"bool({WHY}) and {WHY}.isVisible()"


def add_listening_deck(col):
    basic = col.models.by_name("Basic")
    basic["tmpls"][0]["qfmt"] += LISTENER
    col.models.update_dict(basic)
    add_notes(col, add_deck(col, "Words"), 3, back="Canberra")
    add_notes(col, add_deck(col, "Other"), 1)
    filtered = col.sched.get_or_create_filtered_deck(0)
    filtered.name = "Filtered"
    filtered.config.search_terms[0].search = "deck:Other"
    col.sched.add_or_update_filtered_deck(filtered)


@pytest.fixture(scope="module")
def running(served_anki):
    with served_anki(add_listening_deck) as anki:
        yield anki


@pytest.fixture
def anki(running):
    running.open_deck(running("mw.col.decks.id('Words')"))
    change(running, "dialog.keys.restore.click(), dialog.model.hints.setChecked(True)")
    return running


def change(anki, steps):
    open_from_menu(anki, "Settings")
    anki(f"{steps}, dialog.accept()")
    anki.wait("not modal()")
    anki.wait_for_pages()


def key_set(name, key):
    return f"dialog.keys.edits[{name!r}].setKeySequence(qt.QKeySequence({key!r}))"


def held(anki, window="mw"):
    keys = f"sys.modules['karl.ui.keys'].keys_of({window})"
    return anki(f"{{key.name: key.label for key in {keys} if key.label}}")


def defaults(*names):
    return {name: DEFAULTS[name] for name in names}


def template_hears(anki, *keys):
    anki.javascript("mw.web", "heard.length = 0")
    anki("mw.web.setFocus()")
    press(anki, "mw", *keys, "z")
    wait_for(lambda: anki.javascript("mw.web", "heard.includes('z')"), "the last key")
    return anki.javascript("mw.web", "heard")[:-1]


def link(anki, name):
    code = f"(link => [link.textContent, link.title])(document.getElementById('karl-{name}'))"
    return anki.javascript("mw.bottomWeb", code)


def test_a_template_keeps_its_keys_until_the_user_gives_one_to_us(anki):
    card = anki.study()
    assert held(anki) == defaults("why", "hint", "dashboard")
    assert template_hears(anki, "w", "h") == ["w", "h"]
    assert link(anki, "hint") == ["Hint (Ctrl+Shift+H)", "Shortcut key: Ctrl+Shift+H"]
    assert link(anki, "why") == ["Why this card?", "Shortcut key: Ctrl+Shift+W"]
    assert not anki(PANEL_IS_OPEN)

    open_from_menu(anki, "Settings")
    anki("dialog.tabs.setCurrentWidget(dialog.keys), dialog.keys.edits['hint'].setFocus()")
    press(anki, "dialog", "h")
    anki.wait("dialog.keys.edits['hint'].keySequence().toString() == 'H'")
    anki(f"{key_set('why', 'H')}, dialog.accept()")
    assert "cannot have the same key" in anki("dialog.fault.text()")
    anki("dialog.keys.clear_buttons['why'].click(), dialog.accept()")
    assert anki.card_id == card
    assert template_hears(anki, "w", "h", "ctrl+shift+w") == ["w", "W"]
    assert anki.javascript("mw.web", "document.getElementById('karl-hint').innerText") == "Can…"
    assert link(anki, "hint") == ["Hint (H)", "Shortcut key: H"]
    assert link(anki, "why") == ["Why this card?", ""]

    change(anki, "dialog.model.hints.click()")
    assert template_hears(anki, "h") == ["h"]
    assert anki.javascript("mw.web", "!document.getElementById('karl-hint')")


def test_no_key_is_held_while_its_feature_is_off(anki):
    assert held(anki) == defaults("minutes", "exam", "dashboard")
    anki.study()
    anki("desktop().controls.switch.trigger()")
    assert held(anki) == {}
    anki("desktop().controls.switch.trigger()")
    assert held(anki) == defaults("why", "hint", "dashboard")
    anki.wait_for_pages()
    change(anki, "dialog.decks.off_decks.add(mw.col.decks.id('Words'))")
    assert held(anki) == {}
    anki.open_deck(anki("mw.col.decks.id('Words')"))
    assert held(anki) == defaults("dashboard")
    change(anki, "dialog.decks.off_decks.clear()")

    anki.open_deck(anki("mw.col.decks.id('Filtered')"))
    assert held(anki) == defaults("dashboard")
    anki.study()
    assert held(anki) == defaults("hint")


def test_keys_of_anki_and_of_other_add_ons_stay_theirs(anki):
    change(anki, ", ".join([key_set("minutes", "O"), key_set("exam", "Ctrl+E")]))
    assert held(anki) == defaults("dashboard")
    open_from_menu(anki, "Settings")
    anki("dialog.tabs.setCurrentWidget(dialog.keys)")
    assert anki("dialog.keys.warning.text()").count("keeps it") == 2
    shoot(anki, "settings-keys")
    anki(f"{key_set('exam', 'Shift+X')}, dialog.accept()")
    anki.wait_for_pages()
    titles = "[...document.querySelectorAll('button')].slice(-2).map(button => button.title)"
    minutes, exam = anki.javascript("mw.bottomWeb", titles)
    assert not minutes
    assert "Shift+X" in exam

    anki.study()
    anki("(pressed := []), (theirs := qt.QShortcut(qt.QKeySequence('Ctrl+Shift+W'), mw)) and 0")
    anki("theirs.activated.connect(lambda: pressed.append(1)) and 0")
    anki.answer(3)
    press(anki, "mw", "ctrl+shift+w")
    anki.wait("pressed")
    assert not anki(PANEL_IS_OPEN)
    anki("theirs.setEnabled(False)")


def test_the_browsers_key_changes_while_it_is_open(anki):
    open_browser(anki, "deck:Words")
    assert wait_for(lambda: held(anki, BROWSER), "its key") == defaults("similar")
    change(anki, "dialog.keys.clear_buttons['similar'].click()")
    assert held(anki, BROWSER) == {}
    anki("sys.modules['aqt'].dialogs.closeAll(lambda: None)")
    anki.wait("sys.modules['aqt'].dialogs.allClosed()")


def test_the_answers_field_is_named_for_the_note_type_on_screen(anki):
    anki.study()
    open_from_menu(anki, "Settings")
    anki("dialog.tabs.setCurrentWidget(page := dialog.model)")
    assert anki("page.notetype.currentText()") == "Basic"
    anki("page.answer_field.setCurrentText('Never hinted')")
    shoot(anki, "settings-hints")
    anki("dialog.accept()")
    press(anki, "mw", "ctrl+shift+h")
    hint = "document.getElementById('karl-hint')?.innerText"
    assert "No hint" in wait_for(lambda: anki.javascript("mw.web", hint), "a reply")

    open_from_menu(anki, "Settings")
    assert anki("(page := dialog.model).answer_field.currentText()") == "Never hinted"
    anki("page.answer_field.setCurrentText('Back'), dialog.accept()")
    assert anki(f"[each.field for each in {CONTROLLER}.settings.answer_fields]") == ["Back"]
