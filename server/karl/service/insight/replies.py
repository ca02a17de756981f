"""These have moved to `karl_shared.api.insight_replies`."""

from karl_shared.api.insight_replies import (
    Answer,
    CardSummary,
    Comparison,
    Dashboard,
    Known,
    Recalls,
    Score,
    Similar,
    Topic,
    Why,
)

__all__ = [
    "Answer",
    "CardSummary",
    "Comparison",
    "Dashboard",
    "Known",
    "Recalls",
    "Score",
    "Similar",
    "Topic",
    "Why",
]
