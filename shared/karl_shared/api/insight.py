"""The requests behind the add-on's screens. Their replies are in `insight_replies`."""

from dataclasses import dataclass, field
from typing import Annotated

from ..typed_json import MaxLength
from .messages import Time

MOST_RECALLS = 200  # In one request, so that a ranking never waits long behind it.
FEWEST_SCORED = 100  # With fewer reviews than this, models are not compared.


@dataclass(frozen=True)
class WhyRequest:
    at: Time
    card_id: int
    horizon_at: Time  # The time at which the gain in recall is measured.

    def check(self) -> None:
        if self.horizon_at < self.at:
            raise ValueError("horizon_at must not be before `at`")


@dataclass(frozen=True)
class RecallRequest:
    at: Time
    card_ids: Annotated[list[int], MaxLength(MOST_RECALLS)]


@dataclass(frozen=True)
class SimilarRequest:
    card_id: int


@dataclass(frozen=True)
class DashboardRequest:
    at: Time
    refresh: bool = True  # Whether to work the figures out anew if they are out of date.
    suspended: list[int] = field(default_factory=list)  # These count in no topic.
