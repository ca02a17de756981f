"""Scores models on each learner's reviews, and averages the figures over learners."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from karl.arrays import Bools, Floats, Ints
from karl.history.history import History
from karl.models.catalogue import family_of, model_name
from karl.models.family import Family, Refittable, Setup
from karl.models.loss import calibration_error, log_loss
from karl.models.protocol import (
    KINDS,
    SAME_DAY,
    UNSCORED,
    Learner,
    Predictions,
    blocks,
    day_starts,
    scored_kinds,
    spans,
)
from karl.research.parallel import WorkerSetup, spread

METRICS = {"log_loss": "Log loss", "auc": "AUC", "queue_auc": "Queue AUC", "ece": "ECE"}
FEWEST_REVIEWS, FEWEST_OF_EACH = 200, 20
_SLOW_MODELS = ("karl-paper", "lm-kt", "llm")
_SECONDS_A_LEARNER, _SECONDS_A_REVIEW = 0.2, 5e-5  # Roughly, for any other model.


@dataclass(frozen=True)
class Scored:
    """One learner's scored reviews, and each model's predictions of them."""

    name: str
    review_ids: Ints
    kinds: Ints
    days: Ints
    passed: Bools
    predictions: dict[str, Predictions]

    def counts_for(self, kind: int) -> bool:
        passed = self.passed[self.kinds == kind]
        rarer = min(passed.sum(), (~passed).sum())
        return bool(len(passed) >= FEWEST_REVIEWS and rarer >= FEWEST_OF_EACH)

    def predicted(self, model: str, kind: int) -> Bools:
        """Which reviews of the kind the model predicts: all, a sample, or none."""
        return (self.kinds == kind) & ~np.isnan(self.predictions[model].p)

    def outcomes(self, model: str, kind: int) -> tuple[Bools, Floats]:
        predicted = self.predicted(model, kind)
        return self.passed[predicted], self.predictions[model].p[predicted]

    def figures(self) -> dict[str, Any]:
        return {"learner": self.name} | {
            name: _learner_figures(self, kind) for kind, name in enumerate(KINDS)
        }


def score_all(learners: Iterable[Learner], models: Mapping[str, Setup]) -> Iterator[Scored]:
    """Scores each learner lazily and in order. Models are named as in the catalogue."""
    for model, setup in models.items():
        family_of(model, setup)  # A wrong name is refused before any work.
    packed = {model: WorkerSetup.of(setup) for model, setup in models.items()}
    return spread(partial(_score, packed), learners, partial(_seconds, list(models)))


def _seconds(models: Sequence[str], learner: Learner) -> float:
    if any(model_name(model) in _SLOW_MODELS for model in models):
        return math.inf
    return len(models) * (_SECONDS_A_LEARNER + _SECONDS_A_REVIEW * len(learner.history.reviews))


def _score(models: Mapping[str, WorkerSetup], learner: Learner) -> Scored:
    history, kinds = learner.history, scored_kinds(learner.history)
    kept, predictions = kinds != UNSCORED, {}
    for model, worker_setup in models.items():
        p, p_day_start = predict(family_of(model, worker_setup.setup()), history)
        predictions[model] = Predictions(p[kept], p_day_start[kept])
    reviews = history.reviews[kept]
    days = history.days[kept]
    return Scored(learner.name, reviews.ids, kinds[kept], days, reviews.passed, predictions)


def summarise(each: Sequence[dict[str, Any]], models: Sequence[str]) -> dict[str, Any]:
    """Gathers what `karl evaluate --json` prints, from each learner's `figures`."""
    overall = {}
    for name in KINDS:
        counted = [figures[name] for figures in each if figures[name]["counts"]]
        sampled = [model for model in models if _is_sampled(model, counted)]
        whole = [model for model in models if model not in sampled]
        overall[name] = _overall(counted, whole) | {
            "samples": {model: _sample_overall(counted, model, whole) for model in sampled}
        }
    return {"models": list(models), "overall": overall, "learners": list(each)}


def _learner_figures(learner: Scored, kind: int) -> dict[str, Any]:
    """A model that predicts a sample is set against the others on that sample alone."""

    def on(chosen: Bools) -> dict[str, Any]:
        passed, models = learner.passed[chosen], {}
        for model, (p, p_day_start) in learner.predictions.items():
            if chosen.any() and not np.isnan(p[chosen]).any():
                early = chosen & ~np.isnan(p_day_start)  # Starting weights may know the learner.
                morning = learner.passed[early], p_day_start[early], learner.days[early]
                models[model] = {
                    "log_loss": log_loss(passed, p[chosen]),
                    "auc": auc(passed, p[chosen]),
                    "queue_auc": None if kind == SAME_DAY else auc(*morning),
                    "ece": calibration_error(passed, p[chosen]),
                }
        return {"reviews": len(passed), "failures": int((~passed).sum()), "models": models}

    whole = on(learner.kinds == kind)
    partly = {
        m: learner.predicted(m, kind) for m in learner.predictions if m not in whole["models"]
    }
    samples = {model: on(chosen) for model, chosen in partly.items() if chosen.any()}
    return whole | {"counts": learner.counts_for(kind), "samples": samples}


def _is_sampled(model: str, counted: list[dict[str, Any]]) -> bool:
    """Whether the model predicts only some reviews of a learner, or only some learners."""
    whole = sum(model in one["models"] for one in counted)
    return 0 < whole < len(counted) or any(model in one["samples"] for one in counted)


def _sample_overall(
    counted: list[dict[str, Any]], model: str, others: Sequence[str]
) -> dict[str, Any]:
    samples = [one["samples"].get(model, one) for one in counted]
    samples = [sample for sample in samples if model in sample["models"]]
    reviews, of = (sum(one["reviews"] for one in group) for group in (samples, counted))
    overall = _overall(samples, [model, *others])
    overall["differences"] = [pair for pair in overall["differences"] if pair["model"] == model]
    return overall | {"reviews": reviews, "of_reviews": of}


def _overall(learners: list[dict[str, Any]], models: Sequence[str]) -> dict[str, Any]:
    counted = [learner["models"] for learner in learners]
    present = [model for model in models if counted and all(model in each for each in counted)]
    means = {
        model: {metric: _mean([each[model][metric] for each in counted]) for metric in METRICS}
        for model in present
    }
    differences = [_difference(counted, *pair) for pair in combinations(present, 2)]
    return {"learners": len(counted), "models": means, "differences": differences}


def _difference(counted: list[dict[str, Any]], model: str, baseline: str) -> dict[str, Any]:
    """Subtracts a baseline's figures from a model's, paired by learner."""
    ours, theirs = ([each[name]["log_loss"] for each in counted] for name in (model, baseline))
    paired = {
        metric: _mean(
            [
                each[model][metric] - each[baseline][metric]
                for each in counted
                if each[model][metric] is not None
            ]
        )
        for metric in METRICS
    }
    return {
        "model": model,
        "baseline": baseline,
        **paired,
        "log_loss_reduction": 1 - sum(ours) / sum(theirs),
        "learners_with_lower_log_loss": int(np.less(ours, theirs).sum()),
    }


def _mean(values: list[float | None]) -> dict[str, float | None] | None:
    known = [value for value in values if value is not None]
    return estimate(known)._asdict() if known else None


def predict(family: Family, history: History) -> Predictions:
    """Predicts each block from a fit to those before it. The first block's values are NaN."""
    count, mornings = len(history.reviews), day_starts(history)
    p, p_day_start = np.full((2, count), np.nan)
    fitted = family.fit([])
    fits = {0: fitted}  # By how many reviews each was fitted on.
    for block in blocks(count):
        if isinstance(fitted, Refittable):
            fitted = fitted.refit(history, block.start)
        elif block.start:
            fitted = family.fit([replace(history, reviews=history.reviews[: block.start])])
        needed = max(start for start in fits if start <= mornings[block.start])
        fits = {start: fit for start, fit in fits.items() if start >= needed}
        fits[block.start] = fitted

        asked = np.arange(block.start, block.stop)
        p[asked] = fitted.past_recall(history, asked, asked)
        asked = asked[~np.isnan(p[asked])]  # A model that samples keeps to the same reviews.
        for start, part in spans(list(fits), mornings[asked]):
            some = asked[part]
            p_day_start[some] = fits[start].past_recall(history, some, mornings[some])
    return Predictions(p, p_day_start)


class Estimate(NamedTuple):
    """A mean and its 95% interval. A single value has no interval."""

    mean: float
    low: float | None
    high: float | None


def auc(passed: Bools, p: Floats, groups: Ints | None = None) -> float | None:
    """The share of pairs of a pass and a failure in one group that p orders. Ties are half."""
    group = np.zeros(len(p), int) if groups is None else np.unique(groups, return_inverse=True)[1]
    passes, sizes = np.bincount(group, passed), np.bincount(group)
    pairs = (passes * (sizes - passes)).sum()
    if not pairs:
        return None
    ranks = stats.rankdata(group * len(p) + stats.rankdata(p, method="dense"))
    ranks -= (sizes.cumsum() - sizes)[group]
    return float((ranks[passed].sum() - (passes * (passes + 1) / 2).sum()) / pairs)


def estimate(values: list[float]) -> Estimate:
    """Takes the mean, with an interval by Student's t."""
    mean = float(np.mean(values))
    if len(values) < 2:
        return Estimate(mean, None, None)
    margin = float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values))
    return Estimate(mean, mean - margin, mean + margin)
