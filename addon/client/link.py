"""One background thread that keeps the server current and fetches the next forecast."""

import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Literal

from anki.collection import Collection

from ..karl_shared.api.connection import (
    Connection,
    LinkError,
    ServerAbsentError,
    ServerSlowError,
    VersionError,
)
from ..karl_shared.api.messages import Changes, Outlook, OutlookRequest
from ..karl_shared.settings import DEFAULT_MODEL, ModelName, Settings
from ..logs import log_fault
from ..reviewing.rankings import PrefetchedRankings
from ..runtime.choices import Choices
from .mirror import Mirror, Reader
from .outbox import Outbox
from .query import RankingQuery, RankingSpec
from .shortlist import Shortlist

_INDEXING_POLL_SECONDS = 0.2
_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 0.5, 8.0
_TURN_SECONDS = 0.0005

_Asking = Callable[[Collection], OutlookRequest]  # It reads a whole deck, so not on the UI thread.


class CollectionBusyError(Exception):
    """Raised by a `Reader` while the collection is closed, as for a full sync."""


@dataclass(frozen=True)
class LinkState:
    name: Literal["absent", "slow", "indexing", "failed", "mismatched", "ready"]
    detail: str = ""
    model: ModelName = DEFAULT_MODEL


class Link:
    """Other threads call the methods above `catch_up`, and read `forecast` and `state`."""

    def __init__(
        self,
        home: Path,
        profile_id: str,
        outbox: Outbox,
        *,
        read: Reader,
        clock: Callable[[], float],
        on_state: Callable[[], None],
    ) -> None:
        self._home, self._profile_id, self._outbox = home, profile_id, outbox
        self._read, self._clock, self._on_state = read, clock, on_state
        self.forecast: PrefetchedRankings | None = None
        self._generation = 0  # How often the forecast has been discarded.
        self._forecast_lock = threading.Lock()
        self.state = LinkState("absent")
        self._wish = RankingSpec(Settings())
        self._questions: deque[tuple[_Asking, Future[Outlook | None]]] = deque(maxlen=1)
        self._wake, self._stopped = threading.Event(), threading.Event()
        self._forecast_wanted, self._scan_wanted = threading.Event(), threading.Event()
        self._check_wanted, self._renewal_wanted = threading.Event(), threading.Event()
        self._shortlist: Shortlist | None = None
        self._connection: tuple[Connection, Mirror] | None = None
        self._scan: Iterator[None] | None = None
        self._copied = False  # Whether one whole scan has ended on this connection.
        self._model_sent: ModelName | None = None  # On this connection.

    def start(self) -> None:
        # While this thread computes, each Qt call on the UI thread would wait 5 ms for its turn.
        sys.setswitchinterval(min(sys.getswitchinterval(), _TURN_SECONDS))
        threading.Thread(target=self._run, name="karl-link", daemon=True).start()

    def stop(self) -> None:
        """Returns at once. What has not been sent is found again at the next connection."""
        self._stopped.set()
        self._wake.set()

    def want(self, wish: RankingSpec) -> None:
        before, self._wish = self._wish, wish
        if not wish.is_met_by(before):
            self.discard_forecast()
        self.wake()

    def discard_forecast(self) -> None:
        """Drops the present forecast, and any that is on its way."""
        with self._forecast_lock:
            self._generation += 1
            self.forecast = None

    def wake(self) -> None:
        """Fetch the forecast anew, as from a server that has just started."""
        self._forecast_wanted.set()
        self._wake.set()

    def ask(self, request: _Asking) -> Future[Outlook | None]:
        """It waits for a ready server, and is dropped if another question comes first."""
        reply: Future[Outlook | None] = Future()
        self._questions.append((request, reply))
        self._wake.set()
        return reply

    def new_client(self) -> Connection:
        """For a call from another thread, which must not wait behind this one's work."""
        return Connection(Choices.read(self._home).address(self._home), self._profile_id)

    def rescan(self) -> None:
        """Compare everything: cards, or reviews of any date, may have changed."""
        self._scan_wanted.set()
        self.renew_shortlist()

    def check_cards(self) -> None:
        """After a change to cards but to no text. Burying or an undo then costs no scan."""
        self._check_wanted.set()
        self.renew_shortlist()

    def renew_shortlist(self) -> None:
        """Other cards may have become due, or have room."""
        self._renewal_wanted.set()
        self._wake.set()

    def catch_up(self) -> bool:
        """Do all waiting work on the calling thread. False if the server failed."""
        try:
            while not self._stopped.is_set() and self._step():
                pass
        except CollectionBusyError:
            self._disconnect()
            return False
        except Exception as error:
            self._disconnect()
            self._report(explain(error))
            return False
        return True

    def _run(self) -> None:
        retry = _FIRST_RETRY_SECONDS
        while not self._stopped.is_set():
            self._wake.clear()
            if self.catch_up():
                retry = _FIRST_RETRY_SECONDS
                pauses = {"ready": None, "failed": _LAST_RETRY_SECONDS}
                self._wake.wait(pauses.get(self.state.name, _INDEXING_POLL_SECONDS))
            else:
                # Each card may look for an absent server, but must not hurry a struggling one.
                struggling = self.state.name in ("slow", "failed", "mismatched")
                (self._stopped if struggling else self._wake).wait(retry)
                retry = min(2 * retry, _LAST_RETRY_SECONDS)
        self._disconnect()

    def _step(self) -> bool:
        """One forecast if it is wanted, and one step of any scan. True if more work waits."""
        client, mirror = self._connect()
        if self._copied and self.state.name != "ready" and not self._forecast_wanted.is_set():
            status = client.call("status")
            if status.state == "ready":
                self._forecast_wanted.set()
            else:
                self._report(LinkState(status.state, status.detail))
        if self._copied and self._forecast_wanted.is_set():
            self._forecast_wanted.clear()
            self._fetch_forecast(client, mirror)
        if self._renewal_wanted.is_set() and not self._forecast_wanted.is_set():
            self._renewal_wanted.clear()
            if self._shortlist:
                self._fetch_forecast(client, mirror, renewing=True)
        if self._check_wanted.is_set():
            self._check_wanted.clear()
            if self._scan or self._read(mirror.cards_have_moved):
                self._scan_wanted.set()
        if self._copied and self.state.name == "ready" and self._questions:
            self._answer_question(client)
        if not self._scan and self._scan_wanted.is_set():
            self._scan_wanted.clear()
            self._scan = self._send_differences(client, mirror)
        if self._scan and next(self._scan, True):
            self._scan = None
        return bool(self._scan) or self._forecast_wanted.is_set() or self._scan_wanted.is_set()

    def _connect(self) -> tuple[Connection, Mirror]:
        address = Choices.read(self._home).address(self._home)
        if not self._connection or self._connection[0].address != address:
            self._disconnect()
            client = Connection(address, self._profile_id)
            client.check()
            self._connection = client, Mirror(client.call("inventory"))
            self._scan_wanted.set()
            self._report(LinkState("indexing", "Reading the collection"))
        return self._connection

    def _disconnect(self) -> None:
        if self._connection:
            self._connection[0].close()
        self._connection, self._scan, self._copied = None, None, False
        self._shortlist, self._model_sent = None, None

    def _send_differences(self, client: Connection, mirror: Mirror) -> Iterator[None]:
        sent = False
        for part in chain(mirror.scan_cards(self._read), mirror.scan_reviews(self._read)):
            if part:
                client.call("changes", replace(part, more=True))
                sent = True
            yield
        if sent or not self._copied:
            client.call("changes", self._read(mirror.closing_part))
            self._copied = True
            self._forecast_wanted.set()

    def _fetch_forecast(
        self, client: Connection, mirror: Mirror, *, renewing: bool = False
    ) -> None:
        """When `renewing`, all is ranked for the shortlist's sake, and the forecast stays."""

        def read_together(col: Collection) -> tuple[Changes, RankingQuery]:
            """In one job, so that no answer comes between what is sent and what is asked."""
            now = self._clock()
            question = RankingQuery.read(
                col, self._wish, None if renewing else self._shortlist, now
            )
            if not question.shortlist:
                self._renewal_wanted.clear()
            return mirror.recent_changes(col, now), question

        generation = self._generation
        changes, question = self._read(read_together)
        model = question.wish.settings.model
        unsent = mirror.is_news(changes) or model != self._model_sent
        for outcomes in self._outbox.batches():
            client.call("changes", replace(changes, outcomes=outcomes, model=model))
            unsent = False
        if unsent:
            client.call("changes", replace(changes, model=model))
        self._model_sent = model

        reply = client.call("rank", question.request(self._clock()))
        forecast = question.forecast(reply)
        with self._forecast_lock:
            if generation != self._generation:
                self._forecast_wanted.set()
                return
            if not renewing:
                self.forecast = forecast
        self._report(LinkState(reply.status.state, reply.status.detail, reply.status.model))
        if not question.shortlist:
            self._shortlist = question.new_shortlist(forecast, self._clock()) if forecast else None
            if self._shortlist and question.wish.showing and not renewing:
                self._forecast_wanted.set()  # This one did not look past the card on screen.
        elif question.shortlist.spend(self._clock()):
            self._renewal_wanted.set()

    def _answer_question(self, client: Connection) -> None:
        request, reply = self._questions.pop()
        outlook = None
        try:
            outlook = client.call("outlook", self._read(request)).outlook
        finally:
            reply.set_result(outlook)

    def _report(self, state: LinkState) -> None:
        if state != self.state:
            self.state = state
            self._on_state()


def explain(error: Exception) -> LinkState:
    if isinstance(error, ServerAbsentError):
        return LinkState("absent", str(error))
    if isinstance(error, ServerSlowError):
        return LinkState("slow")
    if isinstance(error, VersionError):
        return LinkState("mismatched", str(error))
    if isinstance(error, LinkError):
        return LinkState("failed", str(error))
    log_fault("The link to the server failed", error)
    return LinkState("failed", f"Talking to the server failed with {type(error).__name__}")
