"""KAR³L's Δ-score (Shu et al. 2024, equations 4 and 5)."""

from karl.arrays import Floats


def delta_scores(recall: Floats, unstudied: Floats, passed: Floats, failed: Floats) -> Floats:
    """How much studying now adds to recall at the horizon, where the last three are taken."""
    return recall * passed + (1 - recall) * failed - unstudied
