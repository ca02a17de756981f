"""How one learner departs from the network, learnt review by review.

Habits are a logistic regression on top of the network's logit, one for unseen cards and one for
seen, fitted by an extended Kalman filter.
"""

import sys
from math import exp

import numpy as np
import torch

from karl.arrays import Bools, Floats, Ints
from karl.compiled import compiled, compiled_in_place
from karl.models.karl.network import HABITS, Inputs, Network

# Two filters take turns to start afresh, and the older one speaks. So habits depend on at most
# two windows of reviews, and a history of any length is as quick to take in.
WINDOW = 8192
_PRIOR_VARIANCE = 0.002
_DRIFT = 1e-3  # The share of the prior variance that each review adds back.
BATCH = 8192  # Bounds the memory that the network's work takes.


class OnlineAdapter:
    """`latest` and `in_use` are [seen, HABITS].

    Those in use run one review behind, so that an outcome cannot move its own card's prediction
    the wrong way.
    """

    def __init__(self, turn: int = 0, last: int = sys.maxsize) -> None:
        """From review `turn` up to `last`. A filter that would never speak between them rests."""
        self.turn = turn
        self._older_from = turn + WINDOW if turn else 0
        self._younger_until = (last - 1) // WINDOW * WINDOW
        self.latest = self.in_use = np.zeros((2, HABITS), np.float32)
        self._weights = np.zeros((2, 2, HABITS), np.float32)
        self._covariance = np.tile(_PRIOR_VARIANCE * np.eye(HABITS, dtype=np.float32), (2, 2, 1, 1))

    @staticmethod
    def first_needed(known: int) -> int:
        """The earliest review that bears on a prediction made after `known` reviews."""
        return max((known - 2) // WINDOW - 1, 0) * WINDOW

    @torch.inference_mode()
    def learn(self, network: Network, inputs: Inputs, passed: Bools) -> Floats:
        """Returns the habits that were in use after 0, 1, ... and all of these reviews."""
        trail = np.empty((len(passed) + 2, 2, HABITS), np.float32)
        trail[0], trail[1] = self.in_use, self.latest
        for start in range(0, len(passed), BATCH):
            part = slice(start, start + BATCH)
            x = inputs.take(part)
            logits, slopes = (
                a.cpu().numpy() for a in network.linearised(x.to(network.mean.device))
            )
            kinds = np.where(x.same_day[:, 0].numpy(), -1, x.rating.numpy() > 0)
            awake = self._older_from, self._younger_until
            filters = self._weights, self._covariance, self.turn + start, *awake
            _filter(*filters, kinds, logits, slopes, passed[part], trail[start + 2 :])
        self.turn += len(passed)
        self.in_use, self.latest = trail[-2:].copy()
        return trail[:-1]


def predict(network: Network, inputs: Inputs, habits: Floats, which: Ints | None = None) -> Floats:
    """Recall as [card, time]. Card i has the habits `habits[which[i]]`, or else all share them."""
    seen = (inputs.rating.numpy() > 0).astype(np.intp)
    recall = np.empty(inputs.same_day.shape)
    for start in range(0, len(seen), BATCH):
        part = slice(start, start + BATCH)
        own = habits[seen[part]] if which is None else habits[which[part], seen[part]]
        recall[part] = predict_batch(network, inputs.take(part), own)[0]
    return recall


@torch.inference_mode()
def predict_batch(network: Network, inputs: Inputs, habits: Floats) -> Floats:
    """Recall as [outcome, card, time], from each card's habits or from one row for all."""
    device = network.mean.device
    logits = network(inputs.to(device), torch.from_numpy(habits).to(device))
    return logits.cpu().double().sigmoid().numpy()


@compiled
def _filter(
    weights: Floats,
    covariance: Floats,
    turn: int,
    older_from: int,
    younger_until: int,
    kinds: Ints,
    logits: Floats,
    slopes: Floats,
    passed: Bools,
    trail: Floats,
) -> None:
    gain = np.empty(HABITS, np.float32)
    for i, kind in enumerate(kinds):
        younger = (turn + i) // WINDOW % 2
        if (turn + i) % WINDOW == 0:
            weights[younger] = covariance[younger] = 0.0
            for axis in range(HABITS):
                covariance[younger, :, axis, axis] = _PRIOR_VARIANCE
        for age in range(2):
            awake = turn + i < younger_until if age == younger else turn + i >= older_from
            if awake and kind >= 0:
                _step(
                    weights[age, kind], covariance[age, kind], logits[i], slopes[i], passed[i], gain
                )
        for seen in range(2):
            for axis in range(HABITS):
                trail[i, seen, axis] = weights[1 - younger, seen, axis]


@compiled_in_place
def _step(
    weights: Floats, covariance: Floats, logit: float, slope: Floats, passed: bool, gain: Floats
) -> None:
    spread = 0.0
    for i in range(HABITS):
        total = np.float32(0)
        for j in range(HABITS):
            total += covariance[i, j] * slope[j]
        gain[i] = total
        spread += total * slope[i]
        logit += weights[i] * slope[i]
    expected = 1 / (1 + exp(-logit))
    variance = expected * (1 - expected)
    damping = 1 / (1 + variance * spread)
    for i in range(HABITS):
        weights[i] += damping * gain[i] * (passed - expected)
        shrink = np.float32(damping * variance * gain[i])
        for j in range(HABITS):
            covariance[i, j] -= shrink * gain[j]
        covariance[i, i] += _DRIFT * _PRIOR_VARIANCE
