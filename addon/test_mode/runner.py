"""Runs a profile's test: begins it, gives the reviewer its cards, records answers, and ends it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from random import Random

from anki.collection import Collection
from anki.scheduler.v3 import QueuedCards

from ..files import ProfileFiles
from ..karl_shared.anki_data.decks import REVIEW, fsrs_is_on
from ..karl_shared.anki_data.records import CardRecord
from ..karl_shared.atomic import replace_file
from ..karl_shared.errors import KarlError
from ..karl_shared.experiment_report import LONGEST_SECONDS, POST_TEST, Response
from ..karl_shared.scheduling.candidates import Candidate
from ..karl_shared.scheduling.ordering import Pick, Ranked
from ..karl_shared.settings import TEST_POLICIES, ModelName
from ..reviewing import private
from ..reviewing.rankings import PrefetchedRankings
from .experiment import Experiment, Item, NewerExperimentError, Trial
from .matching import match
from .schedule import Schedule

_SHORTEST_SECONDS = 0.001
_NEEDS_FSRS = (
    "The test needs FSRS, which schedules one of the sets. Turn it on in any deck's options."
)
_NEEDS_KARL = "The test compares FSRS with KAR³L, so choose a KAR³L model in the settings."
_OTHER_MODEL = "The model was changed during the test. Change it back in the settings to go on."
_FILTERED = "Some of the test's cards are in a filtered deck. Empty that deck to go on."
_NO_CARDS = "The test's cards are suspended, buried or deleted."


@dataclass
class Attempt:
    pick: Pick
    test_day: int
    shown_at: float
    seconds: float | None = None  # Known once the answer has been asked for.

    def stop_clock(self, now: float) -> float:
        taken = min(max(round(now - self.shown_at, 3), _SHORTEST_SECONDS), LONGEST_SECONDS)
        self.seconds = self.seconds or taken
        return self.seconds


class ExperimentRunner:
    def __init__(self, col: Collection, files: ProfileFiles, clock: Callable[[], float]) -> None:
        self._col, self._files, self._clock = col, files, clock
        self.experiment: Experiment | None = None
        self.fault: KarlError | None = None
        self.pool: Sequence[CardRecord] = ()  # What a new test would be drawn from.
        self.dialog_open = False  # Whether its dialog is open.
        self.sitting = False  # Whether the reviewer shows its cards.
        self._attempt: Attempt | None = None
        self.progress = ""  # For the indicator, such as "day 1, card 3 of 20".
        try:
            self.experiment = Experiment.from_json(files.test.read_bytes())
        except FileNotFoundError:
            pass
        except OSError as error:
            self.fault = KarlError(f"The record of the test cannot be read: {error.strerror}.")
        except KarlError as error:
            self.fault = error

    @property
    def running(self) -> Experiment | None:
        return self.experiment if self.experiment and self.experiment.ended_ms is None else None

    @property
    def held_notes(self) -> frozenset[int]:
        """The running test's notes, whose cards ordinary study passes over."""
        items = self.running.items if self.running else ()
        return frozenset(item.note_id for item in items)

    @property
    def to_rank(self) -> tuple[int, ...]:
        """The cards that the link should have ranked by their Δ-scores."""
        if not (self.dialog_open or self.sitting):
            return ()
        if self.running:
            return tuple(item.card_id for item in self.running.items)
        return tuple(card.id for card in self.pool)

    @property
    def showing(self) -> int | None:
        return self._attempt.pick.card_id if self.sitting and self._attempt else None

    def reminder(self) -> str:
        schedule = self.schedule()
        return f"test day {schedule.day} to do" if schedule and schedule.left else ""

    def schedule(self) -> Schedule | None:
        """Returns None unless a test is running. It ends a test whose last card is answered."""
        schedule = Schedule(self._col, self.running) if self.running else None
        if schedule and schedule.is_over:
            self.end(finished=True)
            return None
        return schedule

    def obstacle(self, chosen: ModelName, schedule: Schedule | None) -> str:
        """Says what the participant must put right before going on, if anything."""
        if isinstance(self.fault, NewerExperimentError):
            return str(self.fault)
        if not fsrs_is_on(self._col):  # Anki would also misjudge the early reviews.
            return _NEEDS_FSRS
        if not (self.running and schedule):
            return _NEEDS_KARL if chosen == "mofacts" else ""
        if chosen != self.running.model and schedule.day < POST_TEST:
            return _OTHER_MODEL
        if schedule.in_filtered_deck:
            return _FILTERED
        return "" if schedule.left or schedule.done else _NO_CARDS

    def ranking(self, prefetched: PrefetchedRankings | None, model: ModelName) -> Ranked | None:
        """Returns the ranking if it is of our cards, is by this model, and is up to date."""
        if (
            prefetched
            and prefetched.model == model
            and prefetched.snapshot.test_cards == self.to_rank
        ):
            return prefetched.current(self._col, self._clock())
        return None

    def can_begin(self, ranked: Ranked | None) -> bool:
        return bool(self.pool and ranked and all(card.id in ranked.place for card in self.pool))

    def begin(self, ranked: Ranked, model: ModelName, rng: Random) -> None:
        """Starts a test from `pool`, and keeps the last one's report. It may raise `OSError`."""
        recall = dict(zip(ranked.ranking.card_ids, ranked.ranking.recall, strict=True))
        items = match(self.pool, recall, rng)
        experiment = Experiment(rng.randbytes(16).hex(), model, items, self._col.sched.today)
        path = self._files.test
        if last := self.experiment:
            report = last.report(self._col).to_json()
            replace_file(path.with_name(f"test-report-{last.id}.json"), report)
        elif self.fault:
            path.replace(path.with_suffix(".damaged"))
        replace_file(path, experiment.to_json(), durable=True)
        self._save(experiment)  # This replaces any write that a full disk has held up.
        self.fault, self.pool, self._attempt = None, (), None

    def end(self, *, finished: bool) -> None:
        if running := self.running:
            trials = tuple(running.kept_trials(self._col))
            now = int(self._clock() * 1000)
            self._save(replace(running, trials=trials, ended_ms=now, finished=finished))

    def next_card(self, prefetched: PrefetchedRankings | None, chosen: ModelName) -> QueuedCards:
        """Gives no card if the day is done, or if KAR³L's set could not have its own order."""
        earlier, self._attempt = self._attempt, None
        schedule = self.schedule()
        if not (schedule and schedule.left) or self.obstacle(chosen, schedule):
            return QueuedCards()
        self._attempt = attempt = self._choose(schedule, self.ranking(prefetched, chosen), earlier)
        if not attempt:
            return QueuedCards()
        total = schedule.done + schedule.left
        self.progress = f"day {schedule.day}, card {schedule.done + 1} of {total}"
        fresh = self._col.sched.get_queued_cards()  # type: ignore[union-attr]
        queued = private.with_card_on_top(self._col, fresh, attempt.pick.card_id)
        # One plain count, as the kinds of card to come could tell the sets apart.
        queued.new_count, queued.learning_count, queued.review_count = 0, 0, schedule.left
        queued.cards[0].queue = QueuedCards.REVIEW
        return queued

    def answer_shown(self) -> None:
        if self._attempt:
            self._attempt.stop_clock(self._clock())

    def record(self, review_id: int, ease: int) -> Pick:
        """Records the answer to the card on screen, and returns why that card was shown."""
        attempt, running, today = self._attempt, self.running, self._col.sched.today
        assert attempt
        assert running
        if attempt.test_day == 1 and not running.kept_trials(self._col):
            running = replace(running, first_day=today)
        seconds = attempt.stop_clock(self._clock())
        response = Response(attempt.test_day, today - running.first_day, ease, seconds)
        trial = Trial(review_id, attempt.pick.card_id, response)
        self._attempt = None
        self._save(replace(running, trials=(*running.trials, trial)))
        return attempt.pick

    def _choose(
        self, schedule: Schedule, ranked: Ranked | None, earlier: Attempt | None
    ) -> Attempt | None:
        """A card whose answer has been seen keeps the time that it took the first time."""
        assert self.running
        items = {item.card_id: item for item in self.running.items}
        seconds = None
        if undone := schedule.undone():
            item, seconds = items[undone.card_id], undone.response.seconds
        elif (
            earlier and earlier.test_day == schedule.day and schedule.is_open(earlier.pick.card_id)
        ):
            item, seconds = items[earlier.pick.card_id], earlier.seconds
        elif schedule.is_ranked_by(ranked):
            item = schedule.next_item(ranked)
        else:
            return None
        return Attempt(_pick(item, schedule.day, ranked), schedule.day, self._clock(), seconds)

    def _save(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self._files.keep(self._files.test, experiment.to_json())


def _pick(item: Item, test_day: int, ranked: Ranked | None) -> Pick:
    policy = TEST_POLICIES["last" if test_day == POST_TEST else item.arm]
    card = Candidate(item.card_id, item.note_id, 0, REVIEW, 0)
    return ranked.pick(card, policy) if ranked else Pick(item.card_id, "due", policy)
