"""Logistic regressions beside equation 1: what each term adds, and LKT's reference model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from math import comb
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, logit

from karl.arrays import Bools, Floats
from karl.history.history import History
from karl.models.mofacts.equation import (
    Parameters,
    apply_trials,
    blank_memory,
    card_rows,
    shown_at,
    trials_of,
)
from karl.models.mofacts.fitting import log_likelihood
from karl.research.parallel import spread

_RIDGE = 1e-3  # Keeps finite the intercept of an item that is always passed.
_SECONDS_A_TRIAL = 1e-6
_PERFORMANCE_DECAY, _RECENCY_DECAY = 0.9, 0.5


def regress(design: Any, passed: Bools) -> Floats:
    """Fits a logistic regression on the columns of `design`, a dense or sparse array."""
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


def importance(
    terms: dict[str, Floats], always: Floats, passed: Bools
) -> dict[str, dict[str, float]]:
    """Computes Table 1: what each term of equation 1 adds, last of all and on average.

    `terms` and `always` are columns, as [trial, column]. Weights are refitted for each subset.
    Dominance averages a term's gain within each size of subset, and then over sizes.
    """
    names, sizes = list(terms), range(len(terms) + 1)
    subsets = [subset for size in sizes for subset in combinations(names, size)]
    work = partial(_likelihood, terms, always, passed)
    likelihoods = spread(work, subsets, lambda subset: len(passed) * _SECONDS_A_TRIAL)
    found = dict(zip(map(frozenset, subsets), likelihoods, strict=True))
    whole = -null_log_likelihood(passed)

    def figures(name: str) -> dict[str, float]:
        gains = {rest: found[rest | {name}] - found[rest] for rest in found if name not in rest}
        mean = sum(gain / comb(len(names) - 1, len(rest)) for rest, gain in gains.items())
        last = gains[frozenset(names) - {name}]
        return {
            "drop_one_r2": last / whole,
            "dominance_r2": mean / len(names) / whole,
            "drop_one_log_likelihood": last,
        }

    return {name: figures(name) for name in names}


def _likelihood(
    terms: dict[str, Floats], always: Floats, passed: Bools, subset: tuple[str, ...]
) -> float:
    design = np.hstack([always, *(terms[name] for name in subset)])
    return log_likelihood(passed, design @ regress(design, passed))


def reference_fit(histories: Sequence[History]) -> dict[str, float]:
    """Fits the model in the vignette of LKT, the authors' R package, to check data and features.

    It has intercepts for students and items, `logitdec(item, 0.9)` and `recency(item, 0.5)`.
    Learners share an item where their cards have the same text.
    """
    numbers: dict[object, int] = {}
    students, items = [], []
    for student, history in enumerate(histories):
        for card in history.reviews.card.tolist():
            students.append(student)
            key = history.cards.texts[card] or (student, card)
            items.append(numbers.setdefault(key, len(numbers)))
    ones, places = np.ones(len(items)), np.arange(len(items))
    intercepts = (sparse.coo_array((ones, (places, group))) for group in (students, items))
    features = sparse.coo_array(np.concatenate([_features(history) for history in histories]))
    design = sparse.hstack([*intercepts, features], format="csr")
    passed = np.concatenate([history.reviews.passed for history in histories])
    weights = regress(design, passed)
    logitdec, recency = weights[-2:].tolist()
    return {**goodness(passed, design @ weights), "logitdec": logitdec, "recency": recency}


def _features(history: History) -> Floats:
    reviews = history.reviews
    # With no backs, each item is an answer of its own.
    rows = card_rows(replace(history.cards, backs=[""] * len(history.cards)), "item")
    parameters = np.array(Parameters(answer_performance_decay=_PERFORMANCE_DECAY))
    _, terms = apply_trials(parameters, blank_memory(rows.max() + 1), trials_of(reviews, rows))
    shown, previous = shown_at(reviews), reviews.previous()
    recency = (shown - shown[previous]).clip(min=1) ** -_RECENCY_DECAY * (previous >= 0)
    return np.stack([terms[:, 1], recency], axis=1)
