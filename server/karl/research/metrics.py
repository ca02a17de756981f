"""How good predictions are, and how sure we are of a difference."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from karl.arrays import Bools, Floats, Ints


class Estimate(NamedTuple):
    """A mean and its 95% interval, which one value does not have."""

    mean: float
    low: float | None
    high: float | None


def auc(passed: Bools, p: Floats, groups: Ints | None = None) -> float | None:
    """Of the pairs of a pass and a failure in a group, the share in order. Ties are half."""
    group = np.zeros(len(p), int) if groups is None else np.unique(groups, return_inverse=True)[1]
    passes, sizes = np.bincount(group, passed), np.bincount(group)
    pairs = (passes * (sizes - passes)).sum()
    if not pairs:
        return None
    ranks = stats.rankdata(group * len(p) + stats.rankdata(p, method="dense"))
    ranks -= (sizes.cumsum() - sizes)[group]
    return float((ranks[passed].sum() - (passes * (passes + 1) / 2).sum()) / pairs)


def estimate(values: list[float]) -> Estimate:
    """By Student's t."""
    mean = float(np.mean(values))
    if len(values) < 2:
        return Estimate(mean, None, None)
    margin = float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values))
    return Estimate(mean, mean - margin, mean + margin)
