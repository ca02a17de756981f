"""The JSON bodies of API version 1. Times are seconds since the epoch.

GET  /v1/health                      -> Health
GET  /v1/profiles/ID/inventory       -> Inventory
POST /v1/profiles/ID/changes Changes -> Status
GET  /v1/profiles/ID/status          -> Status
POST /v1/profiles/ID/rank RankRequest -> RankReply
POST /v1/profiles/ID/outlook OutlookRequest -> OutlookReply
"""

from dataclasses import dataclass, field
from typing import Literal

from ..anki_data.records import DAY_SECONDS, CardRecord, ReviewRecord
from ..settings import DEFAULT_MODEL, ModelName, PolicySettings

API_VERSION = 1
REVIEW_DAY_MS = DAY_SECONDS * 1000
ALIKE_WITHIN = 4  # Answers, over which look-alikes are reported.

# Both sides run this on their own `revlog`, between two ids. It yields `Inventory.review_days`.
REVIEW_DAYS_SQL = f"""select id / {REVIEW_DAY_MS}, count(),
    sum((id % {REVIEW_DAY_MS} + 1) * (1 + ease + 5 * type) + cid % 1000003 + factor + time)
    from revlog where id between ? and ? group by 1"""


@dataclass(frozen=True)
class Health:
    version: str
    api: int


@dataclass(frozen=True)
class Inventory:
    """What the server holds of a profile, so that a client can send only what differs."""

    created: int | None
    cards: list[tuple[int, int]]  # Card id and stamp.
    review_days: list[tuple[int, int, int]]  # Day, row count and checksum.


@dataclass(frozen=True)
class ReviewDay:
    """Every revlog row whose `id // REVIEW_DAY_MS` is `day`. It replaces what the server held."""

    day: int
    reviews: list[ReviewRecord]


@dataclass(frozen=True)
class Outcome:
    """Why the card of one review was shown. Sending it twice is harmless."""

    review_id: int
    card_id: int
    ease: int
    policy: str  # A policy's name, "overdue", "early", or "anki" where Anki's own order chose.
    recall: float | None = None
    score: float | None = None
    model: ModelName = DEFAULT_MODEL  # Which gave `recall` and `score`.
    hint: int = 0  # Syllables of the answer that were revealed.


@dataclass(frozen=True)
class Changes:
    """One atomic, repeatable update of the server's copy."""

    created: int  # The collection's `crt`.
    cards: list[CardRecord] = field(default_factory=list)
    deleted_cards: list[int] = field(default_factory=list)
    review_days: list[ReviewDay] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)
    more: bool = False  # Another part follows at once, so indexing can wait for it.
    model: ModelName | None = None  # The one that predicts from now on. None changes nothing.
    # Anki's rollover, in seconds after midnight UTC. None changes nothing. Until one is sent, days
    # start at the time of day of `created`.
    day_start: int | None = None


@dataclass(frozen=True)
class Status:
    state: Literal["indexing", "ready", "failed"]
    detail: str = ""  # In plain words: progress, or why it failed.
    model: ModelName = DEFAULT_MODEL  # The one in use, while another that was chosen gets ready.


@dataclass(frozen=True)
class ExamCards:
    at: float
    card_ids: list[int]


@dataclass(frozen=True)
class RankRequest:
    at: float
    card_ids: list[int]
    policy: PolicySettings = field(default_factory=PolicySettings)
    showing: int | None = None  # The card on screen, whose answer the reply should anticipate.
    exams: list[ExamCards] = field(default_factory=list)  # With any, the policy is `gain`.
    timed: bool = False  # Whether rankings should give `seconds`.


@dataclass(frozen=True)
class Ranking:
    """Parallel lists, best card first. Cards that the server does not hold are left out."""

    card_ids: list[int]
    recall: list[float]
    score: list[float]
    textless: list[int]  # The ids above that have no text.
    seconds: list[float] = field(default_factory=list)  # Expected, with the learning steps.
    # Cards that resemble one just answered, each with how many answers ago that was, from 1.
    alike: list[tuple[int, int]] = field(default_factory=list)


@dataclass(frozen=True)
class RankReply:
    """Rankings are absent until the profile is ready."""

    status: Status
    now: Ranking | None = None
    after_pass: Ranking | None = None
    after_failure: Ranking | None = None


@dataclass(frozen=True)
class OutlookRequest:
    at: float
    exam_at: float
    seconds_a_day: float
    new_per_day: int
    reviews_per_day: int
    early: bool  # Whether cards may be brought forward.
    # Every card of the exam: its id, the days until it is due, and its interval, 0 if unseen.
    cards: list[tuple[int, int, int]]
    deck_size: int | None = None  # Where `cards` is an even sample of more.
    # The cards of subdecks that are switched off. They keep Anki's order and never come early.
    off_card_ids: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class Outlook:
    """Mean recall at the exam, an unseen card counting as 0."""

    with_plan: float
    without_plan: float  # In Anki's order, for at most the same time a day.
    without_study: float
    unseen: int  # Cards that the plan does not reach.


@dataclass(frozen=True)
class OutlookReply:
    status: Status
    outlook: Outlook | None = None  # Absent until the profile is ready.
