"""The answer-time model, fitted: a pass takes longer the likelier a failure was."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from karl.arrays import Bools, Floats
from karl.history.history import History
from karl.policies.answer_times import AnswerTimes

_BETWEEN_TRIALS_SECONDS = 0.5
_FEWEST_TIMED = 5  # Passes, and as many failures.


@dataclass(frozen=True, kw_only=True)
class FittedTimes(AnswerTimes):
    """Equation 2's B3, B4 and fixed cost, in place of the published ones."""

    sure_pass: float
    per_odds: float
    failure: float

    def pass_seconds(self, recall: Floats) -> Floats:
        return self.sure_pass + self.per_odds * (1 - recall) / recall

    @property
    def failure_seconds(self) -> float:
        return self.failure


def trial_seconds(histories: Sequence[History]) -> Floats:
    """With feedback and the pause between trials. NaN where the answer was not timed."""
    parts = (
        h.reviews.seconds + (0 if h.feedback_seconds is None else h.feedback_seconds)
        for h in histories
    )
    return np.concatenate(list(parts)) + _BETWEEN_TRIALS_SECONDS


def fit_times(seconds: Floats, passed: Bools, logits: Floats) -> FittedTimes | None:
    """Least squares on the passes within 1.5 IQR. None with too few timed answers."""
    passes, failures = (np.isfinite(seconds) & outcome for outcome in (passed, ~passed))
    if min(passes.sum(), failures.sum()) < _FEWEST_TIMED:
        return None
    low, high = np.percentile(seconds[passes], [25, 75])
    passes &= np.abs(seconds - (low + high) / 2) <= 2 * (high - low)
    design = np.stack([np.ones(passes.sum()), np.exp(-logits[passes])], axis=1)
    sure_pass, per_odds = nnls(design, seconds[passes])[0].tolist()
    failure = float(seconds[failures].mean())
    return FittedTimes(sure_pass=sure_pass, per_odds=per_odds, failure=failure)
