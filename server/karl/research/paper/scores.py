"""Section 6.2's metrics, over the held-out reviews of all learners together."""

from typing import Any, NamedTuple

import numpy as np

from karl.arrays import Bools, Floats, Ints
from karl.models.calibration import calibration
from karl.models.protocol import SAME_DAY, SEEN, UNSEEN, review_kinds
from karl.research.metrics import auc
from karl.research.paper.split import Split

# The paper's seen cards include repeats within a day, which FSRS does not predict.
_KINDS = {"seen": [SEEN, SAME_DAY], "unseen": [UNSEEN], "later_day": [SEEN]}


class HeldOut(NamedTuple):
    passed: Bools
    kind: Ints
    learner: Ints

    @classmethod
    def of(cls, split: Split) -> "HeldOut":
        parts = [
            (history.reviews.passed[asked], review_kinds(history)[asked], np.full(len(asked), n))
            for n, (history, asked) in enumerate(split.evaluated)
        ]
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    def scores(self, p: Floats) -> dict[str, dict[str, Any] | None]:
        """By kind of review. None where the model predicts none of that kind."""
        given = {name: np.isin(self.kind, kinds) & ~np.isnan(p) for name, kinds in _KINDS.items()}
        return {
            name: _metrics(self.passed[which], p[which], self.learner[which])
            for name, which in given.items()
        }


def unweighted_calibration_error(passed: Bools, p: Floats) -> float:
    """The paper's ECE, in which a bin with one review counts as much as any other."""
    return float(np.mean([abs(bin.predicted - bin.observed) for bin in calibration(passed, p)]))


def _metrics(passed: Bools, p: Floats, learner: Ints) -> dict[str, Any] | None:
    if not len(p):
        return None
    right = (p >= 0.5) == passed
    return {
        "reviews": len(p),
        "auc": auc(passed, p),
        "ece": unweighted_calibration_error(passed, p),
        "accuracy_correct": float(right[passed].mean()) if passed.any() else None,
        "accuracy_incorrect": None if passed.all() else float(right[~passed].mean()),
        "auc_within_learners": auc(passed, p, learner),
    }
