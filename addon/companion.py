"""KAR³L for one open profile, with no Qt: a reviewer needs only `next_card` and `answer`."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from anki.collection import Collection, OpChanges
from anki.scheduler.v3 import CardAnswer, QueuedCards

from . import notices
from .files import ProfileFiles, replace_file
from .karl_shared.decks import database
from .karl_shared.errors import KarlError
from .karl_shared.messages import Outcome
from .karl_shared.ordering import ANKI, Pick
from .karl_shared.settings import Settings
from .link.link import Link, Wish
from .link.mirror import Reader
from .link.outbox import Outbox
from .notices import Notice
from .reviewing.chooser import Chooser
from .reviewing.private import NativeAnswer
from .reviewing.progress import Progress

log = logging.getLogger(f"addon.{__name__}")  # Anki keeps a log file for such names.


class Companion:
    def __init__(
        self,
        col: Collection,
        files: ProfileFiles,
        home: Path,
        *,
        read: Reader,
        clock: Callable[[], float] = time.time,
        on_state: Callable[[], None] = lambda: None,
    ) -> None:
        self._col, self._files, self._clock = col, files, clock
        saved = files.progress.read_bytes() if files.progress.exists() else b""
        self.chooser = Chooser(col, Progress.from_json(saved).pruned(col))
        self._outbox = Outbox(files.outbox)
        self.link = Link(
            home, files.profile_id(), self._outbox, read=read, clock=clock, on_state=on_state
        )
        self.settings = Settings()
        self.settings_fault: Notice | None = None
        self._card_notice: Notice | None = None
        self.leave_reviewer()

    @property
    def notice(self) -> Notice:
        """About the card on screen, or else about the cards to come."""
        return self.settings_fault or self._card_notice or notices.link_notice(self.link.state)

    def leave_reviewer(self) -> None:
        """Get ready for a sitting with the current deck."""
        self.chooser.restart()
        self._card_notice = None
        try:
            self.settings, self.settings_fault = self._files.read_settings(), None
        except KarlError as error:
            self.settings_fault = Notice("check settings", f"{error} ({self._files.settings})")
        self.refresh()

    def refresh(self) -> None:
        shown = self.chooser.showing
        self.link.want(Wish(self.settings, shown.card.id if shown else None))

    def collection_changed(self, changes: OpChanges) -> None:
        """For any operation but an answer."""
        if changes.card or changes.note_text or changes.notetype:
            self.link.rescan()
        if changes.study_queues:
            self.refresh()

    def set_new_cards_fixed(self, deck_id: int, fixed: bool) -> None:
        new_cards = self.settings.new_cards
        decks = set(new_cards.fixed_decks) - {deck_id} | ({deck_id} if fixed else set())
        new_cards = replace(new_cards, fixed_decks=tuple(sorted(decks)))
        self._files.save_settings(replace(self.settings, new_cards=new_cards))
        self.leave_reviewer()

    def next_card(self) -> QueuedCards:
        queued = self.chooser.next_card(
            None if self.settings_fault else self.link.forecast,
            window_days=self.settings.new_cards.window_days,
            now=self._clock(),
        )
        shown, state = self.chooser.showing, self.link.state
        if shown is None:
            self._card_notice = None
        elif queued.cards[0].card.original_deck_id:
            self._card_notice = notices.FILTERED
        elif shown.ranked:
            self._card_notice = notices.ACTIVE
        else:
            late = state.name == "ready"
            self._card_notice = notices.SLOW if late else notices.link_notice(state)
        self.refresh()
        return queued

    def answer(self, answer: CardAnswer, native: NativeAnswer) -> OpChanges:
        shown, progress = self.chooser.showing, self.chooser.progress
        changes = self.chooser.answer(answer, native)
        try:
            if shown and shown.card.id == answer.card_id:
                self._log_outcome(answer, shown.pick)
            else:  # Anki chose after a fault of ours, or another add-on answered.
                self._log_outcome(answer, Pick(answer.card_id, "due", ANKI))
                self.refresh()
            if self.chooser.progress is not progress:
                replace_file(self._files.progress, self.chooser.progress.to_json())
        except Exception:  # The answer stands, and must not look as if it had failed.
            log.exception("Could not record an answer")
        return changes

    def _log_outcome(self, answer: CardAnswer, pick: Pick) -> None:
        # Anki moves a review's id on from the time of the answer where that one is taken.
        [(review_id, ease)] = database(self._col).all(
            "select id, ease from revlog where cid = ? and id >= ? order by id limit 1",
            answer.card_id,
            answer.answered_at_millis,
        )
        self._outbox.add(
            Outcome(review_id, answer.card_id, ease, pick.policy, pick.recall, pick.score)
        )
