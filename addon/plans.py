"""The plans that shape a sitting: a time limit, a topic, or an exam."""

import math
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace

from anki.collection import Collection

from .client.link import Link
from .karl_shared.api.messages import Outlook
from .karl_shared.scheduling.planner import TimeBudget
from .karl_shared.settings import ExamSettings
from .profile_settings import ProfileSettings
from .reviewing import exams
from .reviewing.chooser import Chooser
from .reviewing.eligibility import Eligibility
from .reviewing.session import Preview, Session

_SHORTEST_SESSION_SECONDS = 60


@dataclass
class Plans:
    col: Collection
    chooser: Chooser
    link: Link
    config: ProfileSettings
    clock: Callable[[], float]
    on_change: Callable[[], None]  # Called when a plan needs other cards to be ranked.
    session: Session | None = None  # The timed sitting or topic that is under way.
    preparing: bool = False  # Whether the user is choosing the minutes for one.

    @property
    def exam(self) -> ExamSettings | None:
        """The exam that the current deck is studied for."""
        return exams.exam_of(self.col, self.config.settings.exams, self.col.decks.get_current_id())

    def set_exam(self, deck_id: int, exam: ExamSettings | None) -> None:
        """Replaces or removes the deck's exam, and drops those that are over."""
        settings = self.config.settings
        others = [e for e in exams.coming(self.col, settings.exams) if e.deck_id != deck_id]
        self.config.save(replace(settings, exams=(*others, exam) if exam else tuple(others)))

    def ask_outlook(self, exam: ExamSettings) -> Future[Outlook | None]:
        off_decks = self.config.settings.off_decks
        return self.link.ask_outlook(
            lambda col: exams.outlook_request(col, exam, self.clock(), off_decks)
        )

    def prepare_session(self, wanted: bool) -> None:
        """Has the link fetch what `preview` and a session's first card need."""
        self.preparing = wanted
        self.on_change()

    def preview(self, minutes: int) -> Preview | None:
        """What a session of this length would hold. None until its ranking has come."""
        col, rankings = self.col, self.link.rankings
        if not (rankings and rankings.snapshot.timed and rankings.is_about_today(col)):
            return None
        limits = Eligibility(col, new_first=True).limits
        return self._session_of(60 * minutes).preview(rankings, limits, self.chooser.progress)

    def start_session(self, seconds: float) -> None:
        self.session = self._session_of(seconds)

    def start_exam_session(self) -> None:
        """Starts a session with what is left of today's minutes, if the deck has an exam."""
        if not self.session and (exam := self.exam):
            seconds = exams.seconds_left_today(self.col, exam)
            if seconds >= _SHORTEST_SESSION_SECONDS:
                self.start_session(seconds)

    def start_topic(self, notes: frozenset[int]) -> None:
        """Until the reviewer is left, only these notes' due and new cards are picked."""
        self.session = Session(self.clock(), TimeBudget(math.inf), notes)
        self.on_change()

    def end_session(self) -> None:
        self.session, self.preparing = None, False

    def _session_of(self, seconds: float) -> Session:
        budget = TimeBudget(seconds)
        if exam := self.exam:
            unseen = exams.unseen_by_deck(self.col, self.col.decks.get_current_id()).total()
            budget = TimeBudget(seconds, unseen, exams.days_until(self.col, exam))
        return Session(self.clock(), budget)
