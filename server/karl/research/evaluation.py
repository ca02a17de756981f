"""Models' figures for each learner and over learners."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from karl.arrays import Bools, Floats, Ints
from karl.models.calibration import calibration_error
from karl.models.loss import log_loss
from karl.models.protocol import KINDS, SAME_DAY, UNSCORED, Learner, Predictions, scored_kinds
from karl.research.metrics import auc, estimate
from karl.research.predictors import Predictor

METRICS = {"log_loss": "Log loss", "auc": "AUC", "queue_auc": "Queue AUC", "ece": "ECE"}
FEWEST_REVIEWS, FEWEST_OF_EACH = 200, 20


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

    def outcomes(self, model: str, kind: int) -> tuple[Bools, Floats] | None:
        """None where there are no such reviews, or the model does not predict them."""
        of_kind = self.kinds == kind
        p = self.predictions[model].p[of_kind]
        return (self.passed[of_kind], p) if len(p) and not np.isnan(p).any() else None


def score(learner: Learner, predictors: Mapping[str, Predictor]) -> Scored:
    history, kinds = learner.history, scored_kinds(learner.history)
    kept = kinds != UNSCORED
    predictions = {
        model: Predictions(*(column[kept] for column in predict(history)))
        for model, predict in predictors.items()
    }
    reviews = history.reviews[kept]
    days = history.days[kept]
    return Scored(learner.name, reviews.ids, kinds[kept], days, reviews.passed, predictions)


def summarise(learners: Sequence[Scored], models: Sequence[str]) -> dict[str, Any]:
    """What `karl evaluate --json` prints."""
    each = [
        {"learner": learner.name}
        | {name: _learner_figures(learner, kind) for kind, name in enumerate(KINDS)}
        for learner in learners
    ]
    overall = {}
    for name in KINDS:
        counted: list[Any] = [figures[name] for figures in each]
        overall[name] = _overall([kind["models"] for kind in counted if kind["counts"]], models)
    return {"models": list(models), "overall": overall, "learners": each}


def _learner_figures(learner: Scored, kind: int) -> dict[str, Any]:
    of_kind = learner.kinds == kind
    models = {}
    for model, predictions in learner.predictions.items():
        if outcomes := learner.outcomes(model, kind):
            morning = outcomes[0], predictions.p_day_start[of_kind], learner.days[of_kind]
            models[model] = {
                "log_loss": log_loss(*outcomes),
                "auc": auc(*outcomes),
                "queue_auc": None if kind == SAME_DAY else auc(*morning),
                "ece": calibration_error(*outcomes),
            }
    return {
        "reviews": int(of_kind.sum()),
        "failures": int((of_kind & ~learner.passed).sum()),
        "counts": learner.counts_for(kind),
        "models": models,
    }


def _overall(counted: list[dict[str, Any]], models: Sequence[str]) -> dict[str, Any]:
    present = [model for model in models if counted and all(model in each for each in counted)]
    means = {
        model: {metric: _mean([each[model][metric] for each in counted]) for metric in METRICS}
        for model in present
    }
    differences = [_difference(counted, *pair) for pair in combinations(present, 2)]
    return {"learners": len(counted), "models": means, "differences": differences}


def _difference(counted: list[dict[str, Any]], model: str, baseline: str) -> dict[str, Any]:
    """A model less a baseline, paired by learner."""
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
