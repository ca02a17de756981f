"""Table 1: what each term of equation 1 adds, last of all and on average."""

from functools import partial
from itertools import combinations
from math import comb

import numpy as np

from karl.arrays import Bools, Floats
from karl.models.mofacts.fitting import log_likelihood
from karl.research.mofacts.regression import null_log_likelihood, regress
from karl.research.parallel import spread

_SECONDS_A_TRIAL = 1e-6


def importance(
    terms: dict[str, Floats], always: Floats, passed: Bools
) -> dict[str, dict[str, float]]:
    """`terms` and `always` are columns, as [trial, column]. Weights are refitted for each subset.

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
