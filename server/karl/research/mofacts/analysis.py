"""Fits equation 1 to all the learners together, and gathers the figures as plain values."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from karl.history.history import History
from karl.models.mofacts.equation import (
    DEPLOYED,
    TERMS,
    Parameters,
    blank_memory,
    take_in,
)
from karl.models.mofacts.fitting import fit
from karl.models.mofacts.levels import LongTerm, Pool
from karl.policies.answer_times import AnswerTimes
from karl.policies.efficiency import Gains, optimal_threshold, utility
from karl.research.mofacts.importance import importance
from karl.research.mofacts.reference import reference_fit
from karl.research.mofacts.regression import goodness
from karl.research.mofacts.timing import fit_times, trial_seconds
from karl_shared.anki_data.records import MOST_HINT_SYLLABLES
from karl_shared.errors import KarlError

_RECALLS = np.arange(1, 100) / 100


def analyse(histories: Sequence[History], long_term: LongTerm = "item") -> dict[str, Any]:
    """Every figure is in-sample."""
    pool = Pool.of(histories, long_term)
    trials, passed = pool.trials, pool.trials.passed
    if passed.all() or not passed.any():
        raise KarlError("the analysis needs both passes and failures, and these reviews lack one")
    parameters, semesters = fit(pool, latest=0)
    (deployed_logits, _), (logits, terms) = (
        take_in(np.array(each), blank_memory(trials.rows.max() + 1), trials)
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
