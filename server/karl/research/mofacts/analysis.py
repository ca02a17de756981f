"""Fits equation 1 and the answer times to all learners together, and weighs its terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import nnls

from karl.arrays import Bools, Floats
from karl.history.history import History
from karl.models.mofacts.equation import (
    DEPLOYED,
    TERMS,
    LongTerm,
    Parameters,
    apply_trials,
    blank_memory,
)
from karl.models.mofacts.fitting import Pool, fit
from karl.policies.answer_times import AnswerTimes
from karl.policies.efficiency import Gains, optimal_threshold, utility
from karl.research.mofacts.regression import goodness, importance, reference_fit
from karl_shared.anki_data.records import MOST_HINT_SYLLABLES
from karl_shared.errors import KarlError

_RECALLS = np.arange(1, 100) / 100
_BETWEEN_TRIALS_SECONDS = 0.5
_FEWEST_TIMED = 5  # This many passes are needed, and as many failures.
_MOST_ODDS = 20  # Without a cap, a few very unlikely passes would decide the slope.


def analyse(histories: Sequence[History], long_term: LongTerm = "item") -> dict[str, Any]:
    """Gathers what `karl mofacts --json` prints. Every figure is in-sample."""
    pool = Pool.of(histories, long_term)
    trials, passed = pool.trials, pool.trials.passed
    if passed.all() or not passed.any():
        raise KarlError("the analysis needs both passes and failures, and these reviews lack one")
    parameters, semesters = fit(pool, latest=0)
    (deployed_logits, _), (logits, terms) = (
        apply_trials(np.array(each), blank_memory(trials.rows.max() + 1), trials)
        for each in (DEPLOYED, parameters)
    )
    logits += np.append(0, semesters)[pool.semester]

    columns = {name: terms[:, [place]] for place, name in enumerate(Parameters._fields[:TERMS])}
    if trials.hint.any():
        columns["hints"] = trials.hint[:, None] == np.arange(1, MOST_HINT_SYLLABLES + 1)
    intercepts = (pool.semester[:, None] == np.unique(pool.semester)).astype(float)
    times = fit_times(trial_seconds(histories), passed, logits)
    return {
        "learners": len(histories),
        "reviews": len(passed),
        "hinted_reviews": int((trials.hint > 0).sum()),
        "long_term": long_term,
        "deployed": _figures(DEPLOYED, AnswerTimes()) | goodness(passed, deployed_logits),
        "fitted": _figures(parameters, times or AnswerTimes()) | goodness(passed, logits),
        "times_are_fitted": times is not None,
        "prior_semesters": semesters.tolist(),
        "terms": importance(columns, intercepts, passed),
        "lkt_reference": reference_fit(histories),
    }


def _figures(parameters: Parameters, times: AnswerTimes) -> dict[str, Any]:
    gains = Gains(parameters.practice_difficulty, parameters.failures)
    sure, even = times.pass_seconds(np.array([1, 0.5])).tolist()
    curve = utility(_RECALLS, gains, times)
    return {
        "parameters": parameters._asdict(),
        "seconds": {"sure_pass": sure, "per_odds": even - sure, "failure": times.failure_seconds},
        "optimum": optimal_threshold(gains, times),
        "utility": {"recall": _RECALLS.tolist(), "gain_per_second": curve.tolist()},
    }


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
    """Each trial's time with its feedback and the pause after it, or NaN if it was not timed."""
    parts = (
        h.reviews.seconds + (0 if h.feedback_seconds is None else h.feedback_seconds)
        for h in histories
    )
    return np.concatenate(list(parts)) + _BETWEEN_TRIALS_SECONDS


def fit_times(seconds: Floats, passed: Bools, logits: Floats) -> FittedTimes | None:
    """Fits the answers within 1.5 IQR, since learners walk away. Too few answers give None."""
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
