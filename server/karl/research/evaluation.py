"""Scores models on each learner's reviews, and averages the figures over learners."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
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
    BANDS,
    KINDS,
    SAME_DAY,
    SEEN,
    UNSCORED,
    Learner,
    Predictions,
    ahead_order,
    bands,
    blocks,
    day_starts,
    scored_kinds,
    spans,
)
from karl.research.parallel import WorkerSetup, spread

# A horizon is the ending that the names of its prediction and of its figures share.
HORIZONS = NOW, DAY_START, AHEAD = "", "_day_start", "_ahead"
FEWEST_REVIEWS, FEWEST_OF_EACH, FEWEST_IN_BAND = 200, 20, 50
_FIRST_METRICS = ("log_loss", "auc", "queue_auc", "ece")  # They keep their places in the JSON.
_SLOW_MODELS = ("karl-paper", "lm-kt", "llm")
# Its forecasts ahead would share no prompts, and so double the time spent predicting.
_NOT_ASKED_AHEAD = ("lm-kt",)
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
    bands: dict[str, Bools]

    def counts_for(self, kind: int) -> bool:
        passed = self.passed[self.kinds == kind]
        rarer = min(passed.sum(), (~passed).sum())
        return bool(len(passed) >= FEWEST_REVIEWS and rarer >= FEWEST_OF_EACH)

    def predicted(self, model: str, kind: int) -> Bools:
        """Which reviews of the kind the model predicts: all, a sample, or none."""
        return (self.kinds == kind) & ~np.isnan(self.predictions[model].p)

    def outcomes(self, model: str, chosen: Bools, horizon: str) -> tuple[Bools, Floats]:
        """Returns the outcome and the prediction of each chosen review that has a prediction."""
        p = getattr(self.predictions[model], f"p{horizon}")
        chosen = chosen & ~np.isnan(p)
        return self.passed[chosen], p[chosen]

    def figures(self) -> dict[str, Any]:
        figures = {name: _learner_figures(self, kind) for kind, name in enumerate(KINDS)}
        seen = figures[KINDS[SEEN]]
        seen["bands"] = {
            name: _band_figures(self, band, seen["models"]) for name, band in self.bands.items()
        }
        return {"learner": self.name} | figures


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
        family = family_of(model, worker_setup.setup())
        every = predict(family, history, ahead=model_name(model) not in _NOT_ASKED_AHEAD)
        predictions[model] = Predictions._make(p[kept] for p in every)
    reviews, days = history.reviews[kept], history.days[kept]
    banded = {name: band[kept] for name, band in bands(history).items()}
    return Scored(learner.name, reviews.ids, kinds[kept], days, reviews.passed, predictions, banded)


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
    seen = [figures[KINDS[SEEN]]["bands"] for figures in each]
    overall[KINDS[SEEN]]["bands"] = {
        band: _band_overall([one[band] for one in seen], models) for band in BANDS
    }
    return {"models": list(models), "overall": overall, "learners": list(each)}


def _learner_figures(learner: Scored, kind: int) -> dict[str, Any]:
    """A model that predicts a sample is set against the others on that sample alone."""

    def on(chosen: Bools) -> dict[str, Any]:
        passed = learner.passed[chosen]
        models = {
            model: _model_figures(learner, model, chosen)
            for model, predictions in learner.predictions.items()
            if chosen.any() and not np.isnan(predictions.p[chosen]).any()
        }
        return {"reviews": len(passed), "failures": int((~passed).sum()), "models": models}

    whole = on(learner.kinds == kind)
    partly = {
        m: learner.predicted(m, kind) for m in learner.predictions if m not in whole["models"]
    }
    samples = {model: on(chosen) for model, chosen in partly.items() if chosen.any()}
    return whole | {"counts": learner.counts_for(kind), "samples": samples}


def _model_figures(learner: Scored, model: str, chosen: Bools) -> dict[str, float | None]:
    mornings = learner.predictions[model].p_day_start
    # No morning's queue holds a repeat, and starting weights that know the learner give NaN.
    queued = chosen & (learner.kinds != SAME_DAY) & ~np.isnan(mornings)
    figures = {"queue_auc": auc(learner.passed[queued], mornings[queued], learner.days[queued])}
    measures: dict[str, Callable[[Bools, Floats], float | None]]
    measures = {"log_loss": log_loss, "auc": auc, "ece": calibration_error, "bias": bias}
    for horizon in HORIZONS:
        passed, p = learner.outcomes(model, queued if horizon == DAY_START else chosen, horizon)
        for name, measure in measures.items():
            figures[name + horizon] = measure(passed, p) if len(p) else None
    return dict.fromkeys(_FIRST_METRICS) | figures


def _band_figures(learner: Scored, band: Bools, models: Iterable[str]) -> dict[str, Any]:
    biases = {
        model: {f"bias{h}": bias(*learner.outcomes(model, band, h)) for h in (AHEAD, DAY_START)}
        for model in models
    }
    return {"reviews": int(band.sum()), "models": biases}


def _band_overall(learners: list[dict[str, Any]], models: Sequence[str]) -> dict[str, Any]:
    counted = [one["models"] for one in learners if one["reviews"] >= FEWEST_IN_BAND]
    return {"learners": len(counted), "models": _means(counted, models)}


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
    means = _means(counted, models)
    differences = [_difference(counted, *pair) for pair in combinations(means, 2)]
    return {"learners": len(counted), "models": means, "differences": differences}


def _means(counted: list[dict[str, Any]], models: Sequence[str]) -> dict[str, Any]:
    """Averages the figures of each model that predicts all of these learners."""
    return {
        model: {name: _mean([each[model][name] for each in counted]) for name in counted[0][model]}
        for model in models
        if counted and all(model in each for each in counted)
    }


def _difference(counted: list[dict[str, Any]], model: str, baseline: str) -> dict[str, Any]:
    """Subtracts a baseline's figures from a model's, paired by learner."""

    def paired(metric: str) -> Floats:
        pairs = [(each[model][metric], each[baseline][metric]) for each in counted]
        return np.array([pair for pair in pairs if None not in pair]).reshape(-1, 2).T

    def subtracted(metrics: Iterable[str]) -> dict[str, Any]:
        return {metric: _mean(np.subtract(*paired(metric)).tolist()) for metric in metrics}

    difference = {"model": model, "baseline": baseline} | subtracted(_FIRST_METRICS)
    for horizon in HORIZONS:
        ours, theirs = paired(f"log_loss{horizon}").tolist()
        difference |= {
            f"log_loss_reduction{horizon}": 1 - sum(ours) / sum(theirs) if ours else None,
            f"learners_with_lower_log_loss{horizon}": int(np.less(ours, theirs).sum()),
        }
    return difference | subtracted(counted[0][model])


def _mean(values: list[float | None]) -> dict[str, float | None] | None:
    known = [value for value in values if value is not None]
    return estimate(known)._asdict() if known else None


def predict(family: Family, history: History, *, ahead: bool = True) -> Predictions:
    """Predicts each block from a fit to those before it. The first block's values are NaN."""
    count, mornings = len(history.reviews), day_starts(history)
    p, p_day_start, p_ahead = np.full((3, count), np.nan)
    is_seen = scored_kinds(history) == SEEN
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
        if ahead and is_seen[asked].any():
            seen, known = ahead_order(history, asked[is_seen[asked]])
            p_ahead[seen] = fitted.past_recall(history, seen, known)
    return Predictions(p, p_day_start, p_ahead)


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


def bias(passed: Bools, p: Floats) -> float | None:
    """The mean prediction less the pass rate."""
    return float(p.mean() - passed.mean()) if len(p) else None


def estimate(values: list[float]) -> Estimate:
    """Takes the mean, with an interval by Student's t."""
    mean = float(np.mean(values))
    if len(values) < 2:
        return Estimate(mean, None, None)
    margin = float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values))
    return Estimate(mean, mean - margin, mean + margin)
