"""The user's controls: the switch, the settings and the set-up, with the runtime behind them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from anki.buildinfo import version as anki_version
from aqt.main import AnkiQt
from aqt.qt import QApplication, QMainWindow, qconnect
from aqt.utils import tooltip

from ..client.link import LinkState
from ..controller import ProfileController
from ..files import remove_profile_files
from ..karl_shared.home import karl_home
from ..karl_shared.settings import Settings
from ..runtime.bundle import Bundle
from ..runtime.diagnostics import diagnostics
from ..runtime.platforms import platform_of, this_machine
from ..runtime.problems import problem_of
from ..runtime.runtime import Runtime
from . import setup_pages
from .keys import keys_of, refresh_keys
from .menu import ToolsMenu
from .setup_dialog import SetupDialog, ask_to_remove
from .widgets import after_a_breath, once_free, warn_unsaved

_SECONDS_TO_STOP = 0.3  # Enough to end a download. The server goes by itself.
_OFFER_DELAY_MS = 200


class Controls:
    def __init__(
        self,
        mw: AnkiQt,
        menu: ToolsMenu,
        controller: Callable[[], ProfileController | None],
        *,
        show_notice: Callable[[], None],
        close_profile: Callable[[], None],
        open_profile: Callable[[], None],
    ) -> None:
        self._mw, self._controller = mw, controller
        self._show_notice = show_notice
        self._close_profile, self._open_profile = close_profile, open_profile
        platform = platform_of(this_machine())
        self.runtime = Runtime(
            karl_home(),
            Bundle.of(platform) if platform else None,
            lambda: once_free(mw, self._runtime_changed),
        )
        self.setup: SetupDialog | None = None
        self._started = False
        self._seen = self.runtime.state
        self.switch = menu.add("&Use KAR³L's Order", self._flip_switch)
        self.switch.setCheckable(True)
        menu.add("&Settings…", self.open_settings)
        menu.add("Status and Set-u&p…", self.open_setup)
        qconnect(menu.aboutToShow, self._show_switch)
        qconnect(mw.app.aboutToQuit, lambda: self.runtime.stop(_SECONDS_TO_STOP))
        mw.addonManager.setConfigAction(__name__, self.open_settings)

    def profile_opened(self) -> None:
        self._show_switch()
        self._refresh_setup()
        if self._started:
            return
        self._started = True
        self.runtime.start()
        choices = self.runtime.choices
        if not choices.asked and self.runtime.state.name in ("missing", "unsupported"):
            with suppress(OSError):  # Then it asks again next time.
                self.runtime.choose(replace(choices, asked=True))
            # Anki shows its window only later, and would cover this one.
            self._mw.progress.single_shot(_OFFER_DELAY_MS, self.open_setup)

    def link_changed(self) -> None:
        if self._link_state().name == "failed":
            self.runtime.doubt()
        self._refresh_setup()

    def open_setup(self) -> None:
        self.setup = self.setup or SetupDialog(self._mw, self._act)
        self._refresh_setup()
        self.setup.show()
        self.setup.raise_()
        self.setup.activateWindow()

    def open_settings(self, *, at_server: bool = False) -> None:
        from .server_page import ServerPage  # These two are kept out of Anki's start-up.
        from .settings_dialog import SettingsDialog

        def save(settings: Settings) -> None:
            before, choices = runtime.choices, server.choices(runtime.choices)
            self._apply(settings)
            runtime.choose(choices)
            self._reconnect()
            if not choices.own_server and (before.own_server or before.encoder != choices.encoder):
                self._mw.progress.single_shot(0, self.open_setup)

        def build_the_rest() -> None:
            if not (controller := self._controller()):
                return
            parent = QApplication.activeWindow() or mw
            dialog = SettingsDialog(parent, mw, controller.settings, server, save)
            if controller.config.fault:
                dialog.show_fault(controller.config.fault.detail)
            if at_server:
                dialog.tabs.setCurrentWidget(server)
            after_a_breath(dialog.open)

        runtime, mw = self.runtime, self._mw
        supported = runtime.bundle is not None
        server = ServerPage(mw, runtime.folder.home, runtime.choices, supported=supported)
        after_a_breath(build_the_rest)

    def _flip_switch(self) -> None:
        if not (controller := self._controller()):
            return
        if controller.config.fault:
            self.open_settings()
            return
        enabled = not controller.settings.enabled
        try:
            self._apply(replace(controller.settings, enabled=enabled))
        except OSError as error:
            warn_unsaved(error)
        else:
            tooltip("Cards now come in KAR³L's order." if enabled else "Back to Anki's order.")

    def _apply(self, settings: Settings) -> None:
        if controller := self._controller():
            was_off, keys = controller.why_off, controller.settings.keys
            controller.config.save(settings)
            if was_off != controller.why_off:
                controller.leave_reviewer()
                self._show_screen_afresh()
            elif keys != settings.keys and self._mw.state == "overview":
                self._mw.overview.refresh()  # Its buttons' tooltips name their keys.
            for window in QApplication.topLevelWidgets():
                if isinstance(window, QMainWindow) and keys_of(window):
                    refresh_keys(window)
        self._show_switch()
        self._show_notice()
        self._refresh_setup()

    def _show_screen_afresh(self) -> None:
        """A card of our choice must not stay on screen, as Anki would refuse its answer."""
        if self._mw.state == "review":
            self._mw.reviewer.nextCard()
        elif self._mw.state == "overview":
            self._mw.overview.refresh()

    def _show_switch(self) -> None:
        controller = self._controller()
        self.switch.setEnabled(bool(controller))
        self.switch.setChecked(bool(controller and controller.settings.enabled))

    def _act(self, action: setup_pages.Action) -> None:
        runtime, dialog = self.runtime, self.setup
        assert dialog
        if action in ("agree", "continue", "cancel"):
            try:
                runtime.choose(replace(runtime.choices, asked=True, agreed=action != "cancel"))
            except OSError as error:
                problem = problem_of(error)
                dialog.present(setup_pages.Page(problem.title, problem.advice, (action, "copy")))
        elif action == "retry":
            runtime.retry()
        elif action == "repair":
            runtime.repair()
        elif action == "remove":
            ask_to_remove(dialog, self._remove)
        elif action == "settings":
            self.open_settings(at_server=self._link_state().name != "ready")
        elif action == "copy":
            self._copy_diagnostics()
        else:
            dialog.reject()

    def _copy_diagnostics(self) -> None:
        if clipboard := QApplication.clipboard():
            clipboard.setText(diagnostics(self.runtime, anki_version, self._link_state().name))
            tooltip("Copied. It holds no card text and no token.", parent=self.setup)

    def _remove(self, study_data: bool) -> None:
        self.runtime.remove(study_data=study_data)
        if study_data:
            self._close_profile()  # Which saves what it holds, so it comes first.
            profiles = [Path(self._mw.pm.base, name) for name in self._mw.pm.profiles()]
            remove_profile_files(self.runtime.folder.home, profiles)
            self._open_profile()
            self._show_screen_afresh()

    def _runtime_changed(self) -> None:
        before, state = self._seen, self.runtime.state
        self._seen = state
        if state.name != before.name:
            self._reconnect()
        hidden = not (self.setup and self.setup.isVisible())
        if hidden and self._controller() and state.problem and not before.problem:
            # A dialog that took the keys in the middle of a review would be worse than the fault.
            tooltip(f"{state.problem.title}. See Tools > KAR³L > Status and Set-up.", period=8000)
        self._refresh_setup()
        self._show_notice()

    def _reconnect(self) -> None:
        if controller := self._controller():
            controller.link.wake()

    def _refresh_setup(self) -> None:
        if self.setup:
            controller = self._controller()
            if not (controller and self._started):
                self.setup.present(setup_pages.NOT_STARTED)
                return
            why_off = controller.why_off if self._mw.col and self._mw.col.db else None
            self.setup.present(setup_pages.page(self.runtime, self._link_state(), why_off))

    def _link_state(self) -> LinkState:
        controller = self._controller()
        return controller.link.state if controller else LinkState("absent")
