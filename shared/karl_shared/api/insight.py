"""The requests behind the add-on's screens. Replies are in `karl.service.insight.replies`.

POST /v1/profiles/ID/why       WhyRequest       -> Why
POST /v1/profiles/ID/recall    RecallRequest    -> Recalls
POST /v1/profiles/ID/similar   SimilarRequest   -> Similar
POST /v1/profiles/ID/dashboard DashboardRequest -> Dashboard
"""

from dataclasses import dataclass, field

MOST_RECALLS = 200  # In one request, so that a ranking never waits long behind it.
FEWEST_SCORED = 100  # Reviews, below which models are not compared.


@dataclass(frozen=True)
class WhyRequest:
    at: float
    card_id: int
    horizon_at: float  # When the gain is taken.


@dataclass(frozen=True)
class RecallRequest:
    at: float
    card_ids: list[int]


@dataclass(frozen=True)
class SimilarRequest:
    card_id: int


@dataclass(frozen=True)
class DashboardRequest:
    at: float
    refresh: bool = True  # Whether to work the figures out anew if they are out of date.
    suspended: list[int] = field(default_factory=list)  # These count in no topic.
