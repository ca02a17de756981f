"""How long this learner takes over a card."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from karl.arrays import Bools, Floats
from karl.history.history import Reviews

WINDOW = 2000  # Timed answers remembered.
_PRIOR_ANSWERS = 5

# Pavlik and Eglington (2021): a pass takes B3 + B4 * (the odds of failing) seconds.
_B3, _B4, _FAILURE_SECONDS = 6.42, 0.775, 26.5


@dataclass(frozen=True)
class AnswerTimes:
    """MoFaCTS's time curves, each scaled to the learner's latest answers."""

    seconds: Floats = field(default_factory=lambda: np.empty(0))
    passed: Bools = field(default_factory=lambda: np.empty(0, bool))

    def after(self, reviews: Reviews) -> "AnswerTimes":
        timed = np.isfinite(reviews.seconds)
        return AnswerTimes(
            np.concatenate([self.seconds, reviews.seconds[timed][-WINDOW:]])[-WINDOW:],
            np.concatenate([self.passed, reviews.passed[timed][-WINDOW:]])[-WINDOW:],
        )

    def pass_seconds(self, recall: Floats) -> Floats:
        return self._pace * (_B3 + _B4 * (1 - recall) / np.maximum(recall, 1e-6))

    @cached_property
    def failure_seconds(self) -> float:
        return _typical(self.seconds[~self.passed], _FAILURE_SECONDS)

    def expected_seconds(self, recall: Floats) -> Floats:
        return recall * self.pass_seconds(recall) + (1 - recall) * self.failure_seconds

    @cached_property
    def _pace(self) -> float:
        # For calibrated recall, the mean odds of failing among passes are failures per pass.
        odds = (~self.passed).sum() / (self.passed.sum() + 1)
        published = _B3 + _B4 * odds
        return _typical(self.seconds[self.passed], published) / published


def _typical(seconds: Floats, prior: float) -> float:
    """The mean within 1.5 IQR, since a learner may walk away from a card, pulled to a prior."""
    if len(seconds):
        low, high = np.percentile(seconds, [25, 75])
        seconds = seconds[seconds <= high + 1.5 * (high - low)]
    return float((seconds.sum() + _PRIOR_ANSWERS * prior) / (len(seconds) + _PRIOR_ANSWERS))
