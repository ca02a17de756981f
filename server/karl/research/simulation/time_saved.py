"""How much less daily time a queue needs to reach the knowledge that a baseline reaches."""

from typing import NamedTuple

import numpy as np

from karl.arrays import Floats, Ints
from karl.research.simulation.scenarios import Result

MEASURES = ("known", "known_after")
_MINUTES = Result._fields.index("minutes")
_RESAMPLES = 400
_FURTHEST = np.log(2)  # Extrapolation goes at most twofold beyond the times that were run.


class Estimate(NamedTuple):
    value: float
    low: float  # A 95% interval, from resampling the seeds.
    high: float


def time_saved(
    curves: Floats, references: Floats, measures: tuple[str, ...] = MEASURES
) -> Estimate:
    """Estimates the share of time saved, by the measure that saves least. `curves` is [seed, time
    on offer, Result's field], and `references` is the baseline's [seed, field]."""

    def of(seeds: Ints) -> float:
        curve, reference = curves[seeds].mean(axis=0), references[seeds].mean(axis=0)
        needed = max(
            _minutes_to_reach(curve[:, _MINUTES], curve[:, field], reference[field])
            for field in map(Result._fields.index, measures)
        )
        return float(1 - needed / reference[_MINUTES])

    count = len(curves)
    resamples = np.random.default_rng(0).integers(count, size=(_RESAMPLES, count))
    low, high = np.quantile([of(seeds) for seeds in resamples], [0.025, 0.975])
    return Estimate(of(np.arange(count)), float(low), float(high))


def _minutes_to_reach(minutes: Floats, known: Floats, goal: float) -> float:
    """Knowledge is taken as straight in log time between runs, and at the mean slope beyond."""
    order = np.argsort(minutes)
    times = np.log(minutes[order].clip(min=1e-9))
    known = np.maximum.accumulate(known[order])
    slope = max((known[-1] - known[0]) / max(times[-1] - times[0], 1e-9), 1e-9)
    within = np.clip(goal, known[0], known[-1])
    beyond = np.clip((goal - within) / slope, -_FURTHEST, _FURTHEST)
    return float(np.exp(np.interp(within, known, times) + beyond))
