"""The model in the vignette of LKT, the authors' R package: a check of data and features."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from karl.arrays import Floats
from karl.history.history import History
from karl.models.mofacts.equation import Parameters, blank_memory, take_in
from karl.models.mofacts.levels import card_rows, shown_at, trials_of
from karl.research.mofacts.regression import goodness, regress

_PERFORMANCE_DECAY, _RECENCY_DECAY = 0.9, 0.5


def reference_fit(histories: Sequence[History]) -> dict[str, float]:
    """Intercepts for students and items, `logitdec(item, 0.9)` and `recency(item, 0.5)`.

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
    _, terms = take_in(parameters, blank_memory(rows.max() + 1), trials_of(reviews, rows))
    shown, previous = shown_at(reviews), reviews.previous()
    recency = (shown - shown[previous]).clip(min=1) ** -_RECENCY_DECAY * (previous >= 0)
    return np.stack([terms[:, 1], recency], axis=1)
