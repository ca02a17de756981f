"""Starts real Anki with the built add-on, and drives it from a test.

ANKI_PYTHON names the Python of another Anki to run. KARL_SHOTS names a folder for screenshots.
"""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

from karl.demo.profile import anki_command, anki_environment, install_addon
from tests.live_server import wait_for

ANKI_PYTHON = os.environ.get("ANKI_PYTHON", sys.executable)
CONTROLLER = "sys.modules['karl.ui.current'].controller"
# Real card templates ask for fonts and scripts from the web.
_OFFLINE = '--host-resolver-rules="MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"'
# Anki's media server can fail a request that is under way as it shuts down.
_ANKIS_OWN = re.compile(
    r"ERROR:waitress: Exception when servicing .*\nTraceback|Traceback.*\n.*aqt/mediasrv\.py"
)


class RealAnki:
    """`base` must hold a profile. Leaving closes Anki and checks that it met no fault."""

    def __init__(self, base, package, display, home):
        self.base, self.display, self.home = base, display, home
        self.log = base / "anki.log"
        install_addon(base, package)
        driver = Path(__file__).with_name("driver")
        shutil.copytree(driver, base / "addons21" / "driver", dirs_exist_ok=True)

    def __enter__(self):
        self._crashed = False
        self._channel, theirs = socket.socketpair()
        self._channel.settimeout(120)
        self._replies = self._channel.makefile()
        environment = anki_environment(self.base) | {
            "DISPLAY": self.display,
            "QT_QPA_PLATFORM": "xcb",
            "KARL_HOME": str(self.home),
            "KARL_DRIVER_FD": str(theirs.fileno()),
        }
        flags = environment.get("QTWEBENGINE_CHROMIUM_FLAGS", "")
        environment["QTWEBENGINE_CHROMIUM_FLAGS"] = f"{flags} {_OFFLINE}"
        with theirs, self.log.open("ab") as log:
            self._log_start = len(self.log.read_text())
            self.process = subprocess.Popen(
                [ANKI_PYTHON, "-u", *anki_command(self.base)[1:]],
                env=environment,
                cwd=self.base,
                pass_fds=[theirs.fileno()],
                stdout=log,
                stderr=log,
            )
        try:
            self.wait("mw.state == 'deckBrowser'")
        except BaseException:
            self._end()
            raise
        return self

    def __exit__(self, failure, *_):
        try:
            if not failure and not self._crashed:
                assert self("qt.QApplication.activeModalWidget()") is None
                self.wait("is_at_rest()")
                assert "Traceback" not in self.log.read_text()[self._log_start :]
                self("qt.QTimer.singleShot(0, mw.close)")
                assert self.process.wait(60) == 0
                assert "Traceback" not in _ANKIS_OWN.sub("", self.log.read_text())
        finally:
            self._end()

    def crash(self):
        self._crashed = True
        self.process.kill()

    def _end(self):
        self.process.kill()
        self.process.wait()
        self._replies.close()
        self._channel.close()
        print(self.log.read_text())

    def __call__(self, expression):
        """Its value inside Anki. See the driver for the names that it may use."""
        self._channel.sendall(json.dumps(expression).encode() + b"\n")
        reply = json.loads(self._replies.readline() or '{"error": "Anki has exited"}')
        assert "error" not in reply, reply["error"]
        return reply["value"]

    def wait(self, expression):
        return wait_for(lambda: self(expression), expression, seconds=120)

    def javascript(self, web, code):
        # Anki queues code for a page that is loading, and drops it if another page follows.
        self.wait(f"{web}._domDone and [result := javascript({web}, {code!r})]")
        return self.wait("result")[0]

    def wait_for_indicator(self, text):
        code = "document.getElementById('karl-indicator')?.innerText ?? ''"
        try:
            wait_for(lambda: text in self.javascript("mw.toolbar.web", code), text, seconds=120)
        except AssertionError as error:
            error.add_note(self("sys.modules['karl.ui.indicator']._shown"))
            raise

    def screenshot(self, name):
        if folder := os.environ.get("KARL_SHOTS"):
            self("qt.QThread.msleep(400)")  # For Chromium to paint.
            for web in ("mw.web", "mw.bottomWeb", "mw.toolbar.web"):
                self.javascript(web, "1")
            self("qt.QThread.msleep(200)")
            path = str(Path(folder).resolve() / f"{name}.png")
            assert self(f"mw.screen().grabWindow(0).save({path!r})")

    @property
    def card_id(self):
        return self("mw.reviewer.card and mw.reviewer.card.id")

    def open_deck(self, deck_id):
        self.wait_for_pages()
        self("mw.moveToState('deckBrowser')")
        self.wait_for_pages()
        self(f"mw.deckBrowser.set_current_deck({deck_id})")
        self.wait("mw.state == 'overview'")
        self.wait_for_pages()

    def wait_for_pages(self):
        """As a user would. A page that is left while it loads takes the next one's scripts, and
        a finished deck's raises an alert."""
        blank = "location.pathname.includes('congrats') && !document.body.innerText.trim()"
        drawn = f"!!window.pycmd && !({blank})"

        def settled():
            return (
                self("is_at_rest()")
                and all(self.javascript(web, drawn) for web in ("mw.web", "mw.bottomWeb"))
                and self("is_at_rest()")
            )

        wait_for(settled, "Anki's pages", seconds=120)

    def wait_for_rankings(self):
        """Until the server has replied about the card on screen, or the overview."""
        self.wait(
            f"(f := {CONTROLLER}.link.rankings) and f.current(mw.col, __import__('time').time())"
            " is f.now and f.snapshot.showing == (mw.reviewer.card and mw.reviewer.card.id)"
        )

    def study(self):
        self.wait_for_pages()
        card = self._next_card_after("mw.overview._linkHandler('study')")
        self.wait_for_pages()
        return card

    def answer(self, ease):
        self("mw.reviewer._showAnswer()")
        return self._next_card_after(f"mw.reviewer._answerCard({ease})")

    def undo(self):
        return self._next_card_after("mw.undo()")

    def redo(self):
        return self._next_card_after("mw.redo()")

    def bury(self):
        return self._next_card_after("mw.reviewer.bury_current_card()")

    def _next_card_after(self, action):
        self(f"events.clear(), {action}")
        # With no window manager nothing has the focus, without which Anki puts off a refresh.
        self.wait(
            "not mw._background_op_count and (mw.reviewer.refresh_if_needed() or True)"
            " and (mw.state != 'review' or events and mw.reviewer._states_mutated)"
        )
        if not (card := self.card_id):
            self.wait_for_pages()
        return card
