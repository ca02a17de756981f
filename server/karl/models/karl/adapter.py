"""How one learner departs from the network, learnt review by review.

Its offsets are added to the weights of the network's last layer, for unseen cards and for seen
ones, and are fitted by an extended Kalman filter.
"""

import copy
import sys
from math import exp

import numpy as np
import torch
from torch import Tensor

from karl.arrays import Bools, Floats, Ints
from karl.compiled import compiled, compiled_in_place
from karl.models.karl.config import Config
from karl.models.karl.network import (
    BATCH,
    CARD_TERMS,
    EVIDENCE_SIZE,
    LASTING,
    TERMS,
    Inputs,
    Network,
)
from karl.models.karl.state import SAME_DAY


class OnlineAdapter:
    """Learns the offsets. `latest` and `in_use` are [kind, term].

    Those in use run one review behind, so that an outcome cannot move its own card's prediction
    the wrong way.
    """

    def __init__(self, config: Config, count: int = 0, last: int = sys.maxsize) -> None:
        """Starts after `count` reviews. A filter that is not used before `last` is not run."""
        self.count, window = count, config.window
        self._limits = count + window if count else 0, (last - 1) // window * window
        self.latest = self.in_use = np.zeros((3, TERMS), np.float32)
        sizes = LASTING, EVIDENCE_SIZE - LASTING
        shared = (
            np.repeat([each, config.form_variance], sizes) for each in config.lasting_variance
        )
        self._prior = np.array([[*config.own_variances, *each] for each in shared], np.float32)
        self._config = config
        self._weights = np.zeros((2, 2, 3, TERMS), np.float32)
        self._covariance = np.array([list(map(np.diag, self._prior))] * 2)

    def copy(self) -> "OnlineAdapter":
        other = copy.copy(self)
        other._weights, other._covariance = self._weights.copy(), self._covariance.copy()
        return other

    @staticmethod
    def first_needed(config: Config, known: int) -> int:
        """Returns the earliest review that bears on a prediction made after `known` reviews."""
        return max((known - 2) // config.window - 1, 0) * config.window

    @torch.inference_mode()
    def learn(
        self, network: Network, inputs: Inputs, traces: Tensor, passed: Bools, counted: Bools
    ) -> Floats:
        """Returns the offsets that were in use after 0, 1, ... and all of these reviews."""
        trajectory = np.zeros((len(passed) + 2, 3, TERMS), np.float32)
        trajectory[0], trajectory[1] = self.in_use, self.latest
        kinds, least = np.where(counted, inputs.kinds, SAME_DAY), network.least_offsets()
        for start in range(0, len(passed), BATCH):
            part = slice(start, start + BATCH)
            some = inputs.take(part)
            logits = network(network.shifts(some.evidence), traces[part], some.timing)[:, 0]
            linear = (a.cpu().numpy() for a in (logits, network.terms(some, traces[part])))
            filters = (
                self._weights,
                self._covariance,
                self._prior,
                least,
                self._config,
                self._limits,
            )
            reviews = self.count + start, kinds[part], some.trust, *linear, passed[part]
            _filter(*filters, *reviews, trajectory[start + 2 :])
        self.count += len(passed)
        self.in_use, self.latest = trajectory[-2:].copy()
        return trajectory[:-1]


@compiled
def _filter(
    weights: Floats,
    covariance: Floats,
    prior: Floats,
    least: Floats,
    config: Config,
    limits: tuple[int, int],
    count: int,
    kinds: Ints,
    trust: Floats,
    logits: Floats,
    slopes: Floats,
    passed: Bools,
    trajectory: Floats,
) -> None:
    """For each filter and kind, `weights` hold the offsets and their two parts: see `_settle`."""
    change, drift = np.empty(TERMS, np.float32), prior * np.float32(config.drift)
    older_from, younger_until = limits
    for i, kind in enumerate(kinds):
        younger = (count + i) // config.window % 2
        if (count + i) % config.window == 0:
            weights[younger] = covariance[younger] = 0.0
            for axis in range(TERMS):
                covariance[younger, :, axis, axis] = prior[:, axis]
        for which in range(2):
            running = count + i < younger_until if which == younger else count + i >= older_from
            if running and kind != SAME_DAY:
                own, spread = weights[which, kind], covariance[which, kind]
                _step(own[0], spread, drift[kind], logits[i], slopes[i], passed[i], change)
                _settle(own, change, least[kind], trust[i], config.settling_rate)
        for seen in range(2):
            for axis in range(TERMS):
                trajectory[i, seen, axis] = weights[1 - younger, seen, 0, axis]


@compiled_in_place
def _step(
    weights: Floats,
    covariance: Floats,
    drift: Floats,
    logit: float,
    slope: Floats,
    passed: bool,
    change: Floats,
) -> None:
    """Updates the covariance, and fills in the change that the weights should undergo."""
    spread = 0.0
    for i in range(TERMS):
        total = np.float32(0)
        for j in range(TERMS):
            total += covariance[i, j] * slope[j]
        change[i] = total
        spread += total * slope[i]
        logit += weights[i] * slope[i]
    expected = 1 / (1 + exp(-logit))
    variance = expected * (1 - expected)
    damping = 1 / (1 + variance * spread)
    for i in range(TERMS):
        shrink = np.float32(damping * variance * change[i])
        for j in range(TERMS):
            covariance[i, j] -= shrink * change[j]
        covariance[i, i] += drift[i]
    for i in range(TERMS):
        change[i] *= damping * (passed - expected)


@compiled_in_place
def _settle(weights: Floats, change: Floats, least: Floats, trust: float, rate: float) -> None:
    """Adds the change, and drops much of what is unsettled while there is little trust."""
    in_all, settled, unsettled = weights[0], weights[1], weights[2]
    for i in range(TERMS):
        share = trust if i < CARD_TERMS + LASTING else 1.0
        settled[i] = max(settled[i] + share * rate * unsettled[i], least[i])
        unsettled[i] += share * change[i] - rate * unsettled[i]
        in_all[i] = max(settled[i] + share * unsettled[i], least[i])
