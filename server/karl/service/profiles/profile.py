"""One Anki profile while it is in use: its store, and a learner that follows the store."""

import logging
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import replace
from functools import partial

from karl.history.history import History
from karl.history.store import LAST_ID, Store
from karl.history.store_file import DamagedStoreError
from karl.service.heap import give_back
from karl.service.insight.dashboard import DashboardJob
from karl.service.jobs.background import Report
from karl.service.jobs.scheduler import JobScheduler
from karl.service.jobs.tasks import JOB_FOR, Job, learn, training_is_due
from karl.service.jobs.worker import Task, Worker
from karl.service.options import ModelOptions
from karl.service.profiles.folders import ProfileFolder
from karl.service.profiles.ranker import Ranker
from karl_shared.api.messages import (
    Changes,
    Inventory,
    OutlookReply,
    OutlookRequest,
    RankReply,
    RankRequest,
    Status,
)
from karl_shared.atomic import remove_abandoned_drafts
from karl_shared.errors import KarlError
from karl_shared.settings import ModelName

_NEXT_PART_SECONDS = 30  # How long a promise of `more` holds indexing back.
_INDEX_RETRY_SECONDS = 30

log = logging.getLogger(__name__)


class _ClosedError(Exception):
    """Ends the indexing of a profile that is no longer in use."""


def wait_for_indexing(folder: ProfileFolder) -> None:
    """Indexing goes on for a moment after its profile is closed, and may still write files."""
    for thread in threading.enumerate():
        if thread.name == _indexing_thread(folder) and thread.is_alive():
            thread.join()


def _indexing_thread(folder: ProfileFolder) -> str:
    return f"indexing {folder.id}"


class Profile:
    """Safe to share between threads. Work starts on a request or a report, never on a timer."""

    def __init__(
        self, folder: ProfileFolder, options: ModelOptions, worker: Worker, fetcher: Worker
    ) -> None:
        folder.create()
        self._folder, self._options, self._worker = folder, options, worker
        self._lock = threading.RLock()
        self._store = Store.recovering(folder.store)
        self._learner: Ranker | None = None
        self._ranked: set[int] = set()  # Cards, which the next model should be ready for.
        self._closed = False
        self.renewal = DashboardJob(folder, options, worker)
        self.built = 0.0  # When the learner was.
        self.damaged = False  # Closing the profile will then set its store aside.

        self._outdated = self._store.created() is not None  # A new learner is needed.
        self._indexing = False
        self._index_after = 0.0
        self._index_progress = "Reading the collection"
        self._index_failure = ""
        self._first_change_while_indexing = LAST_ID
        self._indexed_weights = self._folder.weights_version()

        self._chore: Job | None = None  # What the learner lacks.
        self._rota = JobScheduler(worker, fetcher)

    def inventory(self) -> Inventory:
        with self._lock:
            self._start_due_work()
            return self._store.inventory()

    def apply(self, changes: Changes) -> Status:
        with self._lock:
            applied = self._store.apply(changes)
            self._outdated |= applied.cards_changed or applied.model_changed
            if applied.model_changed:
                self._rota.model_changed()
            if (first := applied.first_changed_review) is not None:
                self._first_change_while_indexing = min(self._first_change_while_indexing, first)
                if self._learner:
                    self._learner.revlog_changed(first)
            if changes.more:
                self._index_after = time.monotonic() + _NEXT_PART_SECONDS
            elif applied.cards_changed or applied.model_changed or not self._index_failure:
                self._index_after = 0.0
            return self.status()

    def status(self) -> Status:
        with self._lock:
            self._start_due_work()
            if self._learner:
                return Status("ready", self._background_news(), self._learner.name)
            if self._index_failure:
                return Status("failed", self._index_failure)
            waiting = "Waiting for the collection"
            return Status("indexing", self._index_progress if self._indexing else waiting)

    def rank(self, request: RankRequest) -> RankReply:
        with self._lock:
            status = self.status()
            if not self._learner:
                return RankReply(status)
            if self._outdated or self._indexing:  # The learner may know deleted cards.
                request = replace(request, card_ids=self._store.held(request.card_ids))
            self._learner.catch_up(self._store, request.at)
            rankings = self._learner.rank(request)
            self._ranked.update(rankings.now.card_ids)
            return RankReply(status, *rankings)

    def outlook(self, request: OutlookRequest) -> OutlookReply:
        with self._lock:
            status = self.status()
            if not self._learner:
                return OutlookReply(status)
            self._learner.catch_up(self._store, request.at)
            return OutlookReply(status, self._learner.outlook(request))

    @contextmanager
    def consulting(self, at: float | None = None) -> Iterator[tuple[Status, Ranker | None, Store]]:
        """Rankings wait for the block to end. With `at`, the learner has caught up."""
        with self._lock:
            status = self.status()
            if self._learner and at is not None:
                self._learner.catch_up(self._store, at)
            yield status, self._learner, self._store

    def alone(self) -> AbstractContextManager[None]:
        """For work that needs much memory: the worker is stopped meanwhile."""
        return self._worker.held()

    def close(self) -> None:
        self.renewal.close()
        with self._lock:
            self._closed = True
            self._learner = None
            self._store.close()
            remove_abandoned_drafts(self._folder.path)  # The worker may have been stopped.
            if self.damaged:
                Store.set_aside(self._folder.store)

    def _background_news(self) -> str:
        if self._index_failure:
            return self._index_failure
        if self._outdated or self._indexing:
            return "Updating the model"
        return self._rota.news

    def _start_due_work(self) -> None:
        if self._closed or self._indexing:
            return
        if self._learner and self._folder.weights_version() != self._indexed_weights:
            self._outdated = True
        if self._outdated:
            if time.monotonic() >= self._index_after:
                self._outdated, self._indexing = False, True
                self._first_change_while_indexing = LAST_ID
                self._indexed_weights = self._folder.weights_version()
                name = _indexing_thread(self._folder)
                threading.Thread(target=self._index, name=name, daemon=True).start()
        elif self._learner and self._rota.is_free:
            self._start_upkeep()

    def _start_upkeep(self) -> None:
        training = learn if training_is_due(self._store) else None
        due: list[Job] = [chore for chore in (self._chore, training) if chore]
        if due:
            self._rota.start(due, self._task_of)

    def _task_of(self, chore: Job) -> Task:
        work = partial(chore, self._folder, self._options)
        return Task(work, self._hear, lambda: not self._closed)

    def _index(self) -> None:
        """Builds a new learner while the old one goes on serving."""
        try:
            with self._worker.held():
                self.renewal.wait()  # Or it could bring back the vectors of deleted text.
                learner, chore = self._built()
                with self._lock:
                    likely = list(self._ranked)
                learner.find_neighbours(likely)
                with self._lock:
                    self._raise_if_closed()
                    learner.revlog_changed(self._first_change_while_indexing)
                    self._learner, self._chore = learner, chore
                    self._indexing, self._index_failure, self.built = False, "", time.time()
                    self.renewal.prepare(max(self._store.review_counts()[0], len(learner.cards)))
                    self._start_due_work()
                give_back()
        except _ClosedError:
            pass
        except (KarlError, OSError) as error:
            log.warning("Indexing failed: %s", error)
            self.damaged |= isinstance(error, DamagedStoreError)
            self._fail(str(error))
        except Exception as error:
            log.exception("Indexing failed")
            self._fail(f"Indexing failed with {type(error).__name__}: see the server's log")

    def _built(self) -> tuple[Ranker, Job | None]:
        def read() -> tuple[History, ModelName]:
            with closing(Store(self._folder.store)) as store:
                return store.history().before(time.time()), store.model()

        with ThreadPoolExecutor(1) as reader:  # Meanwhile, torch takes a second to import.
            stored = reader.submit(read)
            from karl.service.profiles.indexing import index_profile
        built = index_profile(self._folder, self._options, *stored.result(), self._show_progress)
        return built.ranker, JOB_FOR[built.need] if built.need else None

    def _fail(self, reason: str) -> None:
        with self._lock:
            self._outdated, self._indexing, self._index_failure = True, False, reason
            self._index_after = time.monotonic() + _INDEX_RETRY_SECONDS

    def _show_progress(self, done: int, total: int) -> None:
        self._raise_if_closed()
        self._index_failure = ""
        self._index_progress = f"Reading cards: {done:,} of {total:,}"

    def _raise_if_closed(self) -> None:
        if self._closed:
            raise _ClosedError

    def _hear(self, report: Report) -> None:
        with self._lock:
            self._rota.hear(report)
            if report.kind == "finished":
                self._outdated |= bool(self._chore)
            if report.kind != "working":
                self._start_due_work()
