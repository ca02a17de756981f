import fsrs_rs_python
import numpy as np
import pytest

from karl.models.fsrs import FsrsHistory
from karl.models.fsrs_dynamics import (
    DEFAULT_PARAMETERS,
    next_difficulty,
    next_stability,
    retrievability,
)
from tests.made_up_learner import made_up_learner


def test_our_equations_give_what_fsrs_rs_does():
    assert pytest.approx(fsrs_rs_python.DEFAULT_PARAMETERS) == DEFAULT_PARAMETERS
    history, _ = made_up_learner()
    w, memory, ours = DEFAULT_PARAMETERS, {}, []
    for card, day, rating in zip(
        history.reviews.card, history.days, history.reviews.rating, strict=True
    ):
        stability, difficulty, last = memory.get(card, (0.0, 0.0, day))
        elapsed = float(day - last)
        ours.append(retrievability(w, stability, elapsed) if elapsed else np.nan)
        stability = next_stability(w, stability, difficulty, elapsed, rating)
        memory[card] = stability, next_difficulty(w, difficulty, rating), day
    assert np.isfinite(ours).sum() > 300
    assert FsrsHistory(history).recall(w) == pytest.approx(ours, abs=1e-4, nan_ok=True)
