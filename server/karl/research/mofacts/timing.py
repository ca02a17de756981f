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
_MOST_ODDS = 20  # Or a few passes that the model thought hopeless would decide the slope.


@dataclass(frozen=True, kw_only=True)
class FittedTimes(AnswerTimes):
    """Equation 2's B3, B4 and fixed cost, in place of the default ones."""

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
    """From the answers within 1.5 IQR, since learners walk away. None with too few."""
    passes, failures = (np.isfinite(seconds) & outcome for outcome in (passed, ~passed))
    if min(passes.sum(), failures.sum()) < _FEWEST_TIMED:
        return None
    for kept in (passes, failures):
        low, high = np.percentile(seconds[kept], [25, 75])
        kept &= np.abs(seconds - (low + high) / 2) <= 2 * (high - low)
    odds = np.exp(-logits[passes]).clip(max=_MOST_ODDS)
    design = np.stack([np.ones(len(odds)), odds], axis=1)
    sure_pass, per_odds = nnls(design, seconds[passes])[0].tolist()
    failure = float(seconds[failures].mean())
    return FittedTimes(sure_pass=sure_pass, per_odds=per_odds, failure=failure)
