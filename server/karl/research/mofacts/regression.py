"""Plain logistic regression, and McFadden's R²."""

from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from karl.arrays import Bools, Floats
from karl.models.mofacts.fitting import log_likelihood

_RIDGE = 1e-3  # Keeps finite the intercept of an item that is always passed.


def regress(design: Any, passed: Bools) -> Floats:
    """The weights of the columns of `design`, a dense or sparse array."""
    scale = 1 / np.sqrt((design * design).sum(axis=0) / 4 + _RIDGE)

    def loss(scaled: Floats) -> tuple[float, Floats]:
        weights = scaled * scale
        logits = design @ weights
        slope = design.T @ (expit(logits) - passed) + _RIDGE * weights
        return _RIDGE * weights @ weights / 2 - log_likelihood(passed, logits), slope * scale

    return minimize(loss, np.zeros(len(scale)), jac=True, method="L-BFGS-B").x * scale


def null_log_likelihood(passed: Bools) -> float:
    return log_likelihood(passed, logit(passed.mean()))


def goodness(passed: Bools, logits: Floats) -> dict[str, float]:
    found = log_likelihood(passed, logits)
    return {"log_likelihood": found, "mcfadden_r2": 1 - found / null_log_likelihood(passed)}
