"""KAR³L for one open profile, with no Qt: a reviewer needs only `next_card` and `answer`."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, NamedTuple

from anki.collection import Collection, OpChanges
from anki.scheduler.v3 import CardAnswer, QueuedCards

from . import notices
from .client.link import Link
from .client.mirror import Reader
from .client.outbox import Outbox
from .client.query import RankingSpec
from .files import ProfileFiles, read_or_empty
from .karl_shared.anki_data.decks import deck_path, read_tree
from .karl_shared.api.messages import Outcome, Outlook
from .karl_shared.errors import KarlError
from .karl_shared.scheduling.ordering import ANKI, EARLY, Pick, Ranked
from .karl_shared.settings import (
    DEFAULT_MODEL,
    ExamSettings,
    ModelName,
    NewerSettingsError,
    Settings,
)
from .logs import log_fault
from .notices import Notice
from .reviewing import exams, private
from .reviewing.answering import record_answer
from .reviewing.chooser import Chooser, Shown
from .reviewing.eligibility import Eligibility
from .reviewing.given_hints import GivenHints
from .reviewing.progress import Progress
from .reviewing.rankings import review_of
from .reviewing.session import Preview, Session

if TYPE_CHECKING:
    from .test_mode.proctor import Proctor

_SHORTEST_SESSION_SECONDS = 60


class _Graded(NamedTuple):
    """A card, and whichever of the two had put it on screen."""

    card_id: int
    shown: Shown | None
    sitting: "Proctor | None"


class ProfileController:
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
        self.chooser = Chooser(col, Progress.from_json(read_or_empty(files.progress)).pruned(col))
        self._outbox = Outbox(files.outbox)
        self.link = Link(
            home, files.claim_id(home), self._outbox, read=read, clock=clock, on_state=on_state
        )
        self.settings = Settings()
        self.session: Session | None = None
        self._preparing_session = False
        self.settings_fault: Notice | None = None
        self.rival: Notice | None = None  # About another add-on that chooses the cards.
        self._card_notice: Notice | None = None
        self._graded: _Graded | None = None
        self.hints = GivenHints(col)
        self.proctor: Proctor | None = None
        if files.test.exists():
            self.open_test_mode()
        self.leave_reviewer()

    @property
    def why_off(self) -> Notice | None:
        """What keeps KAR³L from choosing in the current deck, whatever the server does."""
        if not self.settings.enabled:
            return notices.OFF
        off = set(self.settings.off_decks)
        if off and off.intersection(deck_path(self._col, self._col.decks.get_current_id())):
            return notices.DECK_OFF
        return self.rival

    @property
    def notice(self) -> Notice:
        """About the card on screen, or else about the cards to come."""
        if sitting := self.test_sitting:
            return sitting.notice
        notice = self.settings_fault or self.why_off or self._card_notice
        notice = notice or notices.link_notice(self.link.state)
        if notice is notices.ACTIVE and self.link.state.model != self.settings.model:
            notice = notices.stand_in_notice(self.link.state)
        if not self.session:
            reminder = self.proctor and not self.chooser.showing and self.proctor.reminder()
            return replace(notice, progress=reminder) if reminder else notice
        if self.session.topic:
            return replace(notice, progress="one topic")
        minutes = max(1, math.ceil(self.session.seconds_left(self._clock()) / 60))
        early = self.chooser.showing and self.chooser.showing.pick.policy == EARLY
        return replace(notice, progress=f"{'early · ' if early else ''}{minutes} min left")

    @property
    def exam(self) -> ExamSettings | None:
        """The one that the current deck is studied for."""
        return exams.exam_of(self._col, self.settings.exams, self._col.decks.get_current_id())

    @property
    def gives_hints(self) -> bool:
        return self.settings.hints and not self.test_sitting

    @property
    def test_sitting(self) -> "Proctor | None":
        return self.proctor if self.proctor and self.proctor.sitting else None

    @property
    def test_ranking(self) -> Ranked | None:
        proctor = self.proctor
        return proctor.ranking(self.link.forecast, self.settings.model) if proctor else None

    def serves(self, col: Collection) -> bool:
        return col.path == self._col.path

    def open_test_mode(self) -> "Proctor":
        from .test_mode.proctor import Proctor  # Few use it, so it is kept out of Anki's start-up.

        self.proctor = self.proctor or Proctor(self._col, self._files, self._clock)
        return self.proctor

    def begin_test(self, rng: Random) -> None:
        """Once the proctor `can_begin`."""
        if self.proctor and (ranked := self.test_ranking):
            self.proctor.begin(ranked, self.settings.model, rng)
            self.refresh()

    def enter_reviewer(self) -> None:
        """Before an exam, a sitting is what is left of the day's minutes."""
        if not (self.session or self.why_off or self.test_sitting) and (exam := self.exam):
            seconds = exams.seconds_left_today(self._col, exam)
            if seconds >= _SHORTEST_SESSION_SECONDS:
                self.start_session(seconds)

    def leave_reviewer(self) -> None:
        """Get ready for a sitting with the current deck."""
        self.chooser.restart()
        self.session, self._preparing_session = None, False
        self._card_notice = None
        if self.proctor:
            self.proctor.sitting = False
        self.flush()
        try:
            self.settings, self.settings_fault = self._files.read_settings(), None
        except NewerSettingsError as error:
            self.settings_fault = Notice("check settings", str(error))
        except KarlError as error:
            self.settings_fault = Notice(
                "check settings", f"{error}. Saving under Tools > KAR³L replaces them."
            )
        self.refresh()

    def flush(self) -> None:
        """Save whatever a full disk has held up."""
        self._files.flush()
        self._outbox.flush()

    def refresh(self) -> None:
        if proctor := self.proctor:
            self.chooser.held_notes = proctor.held_notes
            if cards := proctor.to_rank:
                self.link.want(RankingSpec(self.settings, proctor.showing, test_cards=cards))
                return
        shown = self.chooser.showing
        timed = bool(self.session or self._preparing_session or (not shown and self.exam))
        topic = self.session.topic if self.session else None
        self.link.want(RankingSpec(self.settings, shown.card.id if shown else None, timed, topic))

    def prepare_session(self, wanted: bool) -> None:
        """Fetch what `preview` and a session's first card need."""
        self._preparing_session = wanted
        self.refresh()

    def preview(self, minutes: int) -> Preview | None:
        col, forecast = self._col, self.link.forecast
        if not (forecast and forecast.snapshot.timed and forecast.is_about_today(col)):
            return None
        tree = read_tree(col, col.decks.get_current_id(), col.sched.today)
        return self._session_of(60 * minutes).preview(forecast, Eligibility(col, tree))

    def start_session(self, seconds: float) -> None:
        self.session = self._session_of(seconds)

    def start_topic(self, notes: frozenset[int]) -> None:
        """Until the reviewer is left, only these notes' due and new cards are picked."""
        self.session = Session(self._clock(), math.inf, topic=notes)
        self.refresh()

    def ask_outlook(self, exam: ExamSettings) -> Future[Outlook | None]:
        return self.link.ask(lambda col: exams.outlook_request(col, exam, self._clock()))

    def set_exam(self, deck_id: int, exam: ExamSettings | None) -> None:
        others = [e for e in exams.coming(self._col, self.settings.exams) if e.deck_id != deck_id]
        kept = (*others, exam) if exam else tuple(others)
        self._files.save_settings(replace(self.settings, exams=kept))
        self.leave_reviewer()

    def change_settings(self, settings: Settings) -> None:
        """The card on screen stays."""
        self._files.save_settings(settings)
        self.settings, self.settings_fault = settings, None
        self.refresh()

    def collection_changed(self, changes: OpChanges) -> None:
        """For any operation but an answer."""
        if changes.note_text or changes.notetype:
            self.link.rescan()
        elif changes.card:
            self.link.check_cards()
        if changes.deck or changes.deck_config:
            self.link.renew_shortlist()
        if changes.study_queues:
            self.refresh()

    def collection_replaced(self) -> None:
        """After a sync or a reopening, anything may differ."""
        self.link.discard_forecast()
        self.link.rescan()
        self.refresh()

    def set_new_cards_fixed(self, deck_id: int, fixed: bool) -> None:
        new_cards = self.settings.new_cards
        decks = set(new_cards.fixed_decks) - {deck_id} | ({deck_id} if fixed else set())
        new_cards = replace(new_cards, fixed_decks=tuple(sorted(decks)))
        self._files.save_settings(replace(self.settings, new_cards=new_cards))
        self.leave_reviewer()

    def next_card(self) -> QueuedCards:
        if sitting := self.test_sitting:
            queued = sitting.next_card(self.link.forecast, self.settings.model)
            self.refresh()
            return queued
        queued = self.chooser.next_card(
            None if self.settings_fault or self.why_off else self.link.forecast,
            window_days=self.settings.new_cards.window_days,
            now=self._clock(),
            session=self.session,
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

    def card_graded(self, card_id: int) -> None:
        """Anki queues the answer behind other work, and the reviewer may be left meanwhile."""
        self._graded = self._on_screen(card_id)

    def answer(self, answer: CardAnswer, native: private.NativeAnswer) -> OpChanges:
        graded, self._graded = self._graded, None
        if not graded or graded.card_id != answer.card_id:
            graded = self._on_screen(answer.card_id)
        shown, sitting, progress = graded.shown, graded.sitting, self.chooser.progress
        if sitting:
            changes = record_answer(self._col, answer, native, out_of_turn=True)
        else:
            changes = self.chooser.answer(shown, answer, native) if shown else native(answer)
        try:
            review = review_of(self._col, answer)
            if sitting:
                self._log_outcome(review, sitting.record(*review), self.settings.model)
            elif shown:
                self._log_outcome(review, shown.pick, shown.model)
            else:  # Anki chose after a fault of ours, or another add-on answered.
                self._log_outcome(review, Pick(answer.card_id, "due", ANKI), DEFAULT_MODEL)
                self.refresh()
            if self.chooser.progress is not progress:
                self._files.keep(self._files.progress, self.chooser.progress.to_json())
            self._files.flush()
        except Exception as error:  # The answer stands, and must not look as if it had failed.
            log_fault("Could not record an answer", error)
        return changes

    def _on_screen(self, card_id: int) -> _Graded:
        shown, sitting = self.chooser.showing, self.test_sitting
        return _Graded(
            card_id,
            shown if shown and shown.card.id == card_id else None,
            sitting if sitting and sitting.showing == card_id else None,
        )

    def _session_of(self, seconds: float) -> Session:
        if not (exam := self.exam):
            return Session(self._clock(), seconds)
        unseen = exams.unseen_by_deck(self._col, self._col.decks.get_current_id()).total()
        return Session(self._clock(), seconds, unseen, exams.days_until(self._col, exam))

    def _log_outcome(self, review: tuple[int, int], pick: Pick, model: ModelName) -> None:
        review_id, ease = review
        hint = self.hints.count(pick.card_id, review_id)
        why = pick.policy, pick.recall, pick.score, model
        self._outbox.add(Outcome(review_id, pick.card_id, ease, *why, hint))
