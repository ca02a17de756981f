"""The replies to the requests in `insight`. Each comes wrapped in an `Answer`."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from .messages import Status

T = TypeVar("T")


@dataclass(frozen=True)
class Answer(Generic[T]):
    status: Status
    found: T | None = None  # Absent until the profile is ready, and for a card not yet indexed.


@dataclass(frozen=True)
class CardSummary:
    id: int
    front: str  # Plain text, cut short.
    back: str
    passes: list[bool]  # The first answer on each of its latest days of study, oldest first.


@dataclass(frozen=True)
class Why:
    recall: float
    unseen: bool  # Then `recall` is of a first answer, and `without_review` is 0 throughout.
    has_text: bool
    gain: float  # In recall at the horizon.
    days: list[float]  # From now to the horizon, for the two curves.
    with_review: list[float]  # Passing and failing, each weighted by its chance.
    without_review: list[float]
    similar: list[CardSummary]  # The studied cards that weigh most, closest first.


@dataclass(frozen=True)
class Recalls:
    """Parallel lists, without the cards that the server has not indexed."""

    card_ids: list[int]
    recall: list[float]
    unseen: list[bool]


@dataclass(frozen=True)
class Similar:
    card_ids: list[int]  # Studied or not, closest first.


@dataclass(frozen=True)
class Known:
    at: float
    studied: int
    known: float  # The sum of the studied cards' recall.


@dataclass(frozen=True)
class Topic:
    words: list[str]
    example: str
    card_ids: list[int]
    studied: int
    recall: float  # The mean over studied cards.


@dataclass(frozen=True)
class Score:
    log_loss: float
    calibration_error: float
    calibration: list[tuple[float, float, int]]  # Predicted, observed, and reviews.


@dataclass(frozen=True)
class Comparison:
    """Scores are absent with too few reviews, or with hardly any of one outcome."""

    reviews: int
    failures: int
    since: float = 0.0
    karl: Score | None = None  # Knowing all earlier reviews.
    fsrs: Score | None = None
    margin: float = 0.0  # Half the 95% interval of the difference in log loss.
    karl_ahead: Score | None = None  # Knowing the reviews up to the card's previous one.
    margin_ahead: float = 0.0  # The margin between `karl_ahead` and `fsrs`.


@dataclass(frozen=True)
class Dashboard:
    """A part is absent until it has first been worked out."""

    working: bool
    failure: str = ""
    known: list[Known] | None = None
    topics: list[Topic] | None = None  # The weakest first.
    pairs: list[tuple[CardSummary, CardSummary]] | None = None  # The most troublesome first.
    comparison: Comparison | None = None
