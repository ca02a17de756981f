"""Test mode's design (Shu et al. 2024, section 7.2), and the report that a participant saves."""

import json
import re
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Annotated, Literal, NamedTuple

from .anki_data.records import AGAIN, EASY
from .errors import KarlError
from .settings import ModelName
from .typed_json import Range, from_json_value

REPORT_FORMAT, REPORT_KIND = 1, "karl-test-report"
SET_SIZE, CARDS_A_DAY, POST_TEST = 20, 10, 6  # The days before the post-test are for study.
LONGEST_SECONDS = 60.0  # Longer is taken for a break, as by Anki's own default.

Arm = Literal["fsrs", "karl"]
ARMS: dict[Arm, str] = {"fsrs": "FSRS", "karl": "KAR³L + Δ"}


class Measures(NamedTuple):
    """One set's figures, as in the paper's Table 4. Each is None without an answer to measure."""

    pre_test_accuracy: float | None
    post_test_accuracy: float | None
    seconds_correct: float | None
    seconds_all: float | None
    throughput: float | None

    def shown(self) -> list[str]:
        return ["–" if value is None else f"{value:.2f}" for value in self]


MEASURE_LABELS = (
    "Pre-test accuracy",
    "Post-test accuracy",
    "Response time, correct (s)",
    "Response time, all (s)",
    "Testing throughput",
)


def throughput(accuracy: float | None, seconds: float | None) -> float | None:
    return SET_SIZE * accuracy / seconds if accuracy is not None and seconds else None


@dataclass(frozen=True)
class Response:
    test_day: int  # From 1 to POST_TEST.
    days_since_start: int  # It exceeds `test_day - 1` once a day has been missed.
    ease: int
    seconds: Annotated[float, Range(0, LONGEST_SECONDS)]  # Until the answer was asked for.

    def __post_init__(self) -> None:
        if not (1 <= self.test_day <= POST_TEST and AGAIN <= self.ease <= EASY):
            raise ValueError("test_day or ease is out of range")
        if not 0 < self.seconds <= LONGEST_SECONDS:
            raise ValueError("seconds is out of range")


@dataclass(frozen=True)
class ReportedCard:
    arm: Arm
    predicted_recall: float  # The prediction by which it was matched.
    outside_reviews: int  # Its note's other reviews while the test ran.
    responses: tuple[Response, ...]  # Oldest first.

    def __post_init__(self) -> None:
        if not (0 <= self.predicted_recall <= 1 and self.outside_reviews >= 0):
            raise ValueError("predicted_recall or outside_reviews is out of range")


@dataclass(frozen=True)
class Report:
    id: str
    model: ModelName
    finished: bool
    cards: tuple[ReportedCard, ...]  # Matched pairs are next to each other.

    def __post_init__(self) -> None:
        if not re.fullmatch("[0-9a-f]{32}", self.id):
            raise ValueError("id must be 32 hexadecimal digits")
        if sorted(card.arm for card in self.cards) != sorted([*ARMS] * SET_SIZE):
            raise ValueError(f"cards must hold two sets of {SET_SIZE} cards")

    def measures(self, arm: Arm) -> Measures:
        """The pre-test is a card's first showing on a day of study."""
        seen = [card.responses for card in self.cards if card.arm == arm and card.responses]
        first = [responses[0] for responses in seen if responses[0].test_day < POST_TEST]
        last = [responses[-1] for responses in seen if responses[-1].test_day == POST_TEST]
        before, after = (_mean([r.ease > AGAIN for r in some]) for some in (first, last))
        correct = _mean([r.seconds for r in last if r.ease > AGAIN])
        seconds = _mean([r.seconds for r in last])
        return Measures(before, after, correct, seconds, throughput(after, seconds))

    @property
    def outside_reviews(self) -> int:
        return sum(card.outside_reviews for card in self.cards)

    @property
    def missed_days(self) -> int:
        responses = [response for card in self.cards for response in card.responses]
        return max([0, *(r.days_since_start + 1 - r.test_day for r in responses)])

    @property
    def untested_cards(self) -> int:
        return sum(all(r.test_day < POST_TEST for r in card.responses) for card in self.cards)

    def to_json(self) -> str:
        return json.dumps({"kind": REPORT_KIND, "format": REPORT_FORMAT, **asdict(self)}, indent=1)

    @classmethod
    def from_json(cls, data: bytes) -> "Report":
        try:
            stored = json.loads(data)
            if not isinstance(stored, dict) or stored.pop("kind", None) != REPORT_KIND:
                raise KarlError("it is not a report of test mode")
            if from_json_value(int, stored.pop("format", None), "format") > REPORT_FORMAT:
                raise KarlError("it was saved by a newer version of KAR³L")
            return from_json_value(cls, stored)
        except (ValueError, RecursionError) as error:
            raise KarlError(f"it is damaged: {error}") from error


def _mean(values: list[float]) -> float | None:
    return fmean(values) if values else None
