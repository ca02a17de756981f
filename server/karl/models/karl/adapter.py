"""How one learner departs from the network, learnt review by review.

Its offsets are the weights of a logistic regression on top of the network's logit, one for unseen
cards and one for seen, fitted by an extended Kalman filter.
"""

import sys
from math import exp

import numpy as np
import torch

from karl.arrays import Bools, Floats, Ints
from karl.compiled import compiled, compiled_in_place
from karl.models.karl.network import OFFSETS, Inputs, Network

# Two filters take turns to start afresh, and the older one is used. So the offsets depend on at
# most two windows of reviews, and a history of any length is as quick to take in.
WINDOW = 8192
_PRIOR_VARIANCE = 0.002
_DRIFT = 1e-3  # The share of the prior variance that each review adds back.
BATCH = 8192  # This bounds the memory that the network's work takes.


class OnlineAdapter:
    """Learns the offsets. `latest` and `in_use` are [seen, OFFSETS].

    Those in use run one review behind, so that an outcome cannot move its own card's prediction
    the wrong way.
    """

    def __init__(self, count: int = 0, last: int = sys.maxsize) -> None:
        """Starts after `count` reviews. A filter that is not used before `last` is not run."""
        self.count = count
        self._older_from = count + WINDOW if count else 0
        self._younger_until = (last - 1) // WINDOW * WINDOW
        self.latest = self.in_use = np.zeros((2, OFFSETS), np.float32)
        self._weights = np.zeros((2, 2, OFFSETS), np.float32)
        prior = _PRIOR_VARIANCE * np.eye(OFFSETS, dtype=np.float32)
        self._covariance = np.tile(prior, (2, 2, 1, 1))

    @staticmethod
    def first_needed(known: int) -> int:
        """Returns the earliest review that bears on a prediction made after `known` reviews."""
        return max((known - 2) // WINDOW - 1, 0) * WINDOW

    @torch.inference_mode()
    def learn(self, network: Network, inputs: Inputs, passed: Bools) -> Floats:
        """Returns the offsets that were in use after 0, 1, ... and all of these reviews."""
        trajectory = np.empty((len(passed) + 2, 2, OFFSETS), np.float32)
        trajectory[0], trajectory[1] = self.in_use, self.latest
        for start in range(0, len(passed), BATCH):
            part = slice(start, start + BATCH)
            x = inputs.take(part)
            logits, slopes = (
                a.cpu().numpy() for a in network.linearised(x.to(network.mean.device))
            )
            kinds = np.where(x.same_day[:, 0].numpy(), -1, x.rating.numpy() > 0)
            spans = self._older_from, self._younger_until
            filters = self._weights, self._covariance, self.count + start, *spans
            _filter(*filters, kinds, logits, slopes, passed[part], trajectory[start + 2 :])
        self.count += len(passed)
        self.in_use, self.latest = trajectory[-2:].copy()
        return trajectory[:-1]


def predict(network: Network, inputs: Inputs, offsets: Floats, which: Ints | None = None) -> Floats:
    """Returns recall as [card, time]. Card i has `offsets[which[i]]`, or else all share them."""
    seen = (inputs.rating.numpy() > 0).astype(np.intp)
    recall = np.empty(inputs.same_day.shape)
    for start in range(0, len(seen), BATCH):
        part = slice(start, start + BATCH)
        own = offsets[seen[part]] if which is None else offsets[which[part], seen[part]]
        recall[part] = predict_batch(network, inputs.take(part), own)[0]
    return recall


@torch.inference_mode()
def predict_batch(network: Network, inputs: Inputs, offsets: Floats) -> Floats:
    """Returns recall as [outcome, card, time], from each card's offsets or from one row for all."""
    device = network.mean.device
    logits = network(inputs.to(device), torch.from_numpy(offsets).to(device))
    return logits.cpu().double().sigmoid().numpy()


@compiled
def _filter(
    weights: Floats,
    covariance: Floats,
    count: int,
    older_from: int,
    younger_until: int,
    kinds: Ints,
    logits: Floats,
    slopes: Floats,
    passed: Bools,
    trajectory: Floats,
) -> None:
    gain = np.empty(OFFSETS, np.float32)
    for i, kind in enumerate(kinds):
        younger = (count + i) // WINDOW % 2
        if (count + i) % WINDOW == 0:
            weights[younger] = covariance[younger] = 0.0
            for axis in range(OFFSETS):
                covariance[younger, :, axis, axis] = _PRIOR_VARIANCE
        for age in range(2):
            running = count + i < younger_until if age == younger else count + i >= older_from
            if running and kind >= 0:
                _step(
                    weights[age, kind], covariance[age, kind], logits[i], slopes[i], passed[i], gain
                )
        for seen in range(2):
            for axis in range(OFFSETS):
                trajectory[i, seen, axis] = weights[1 - younger, seen, axis]


@compiled_in_place
def _step(
    weights: Floats, covariance: Floats, logit: float, slope: Floats, passed: bool, gain: Floats
) -> None:
    spread = 0.0
    for i in range(OFFSETS):
        total = np.float32(0)
        for j in range(OFFSETS):
            total += covariance[i, j] * slope[j]
        gain[i] = total
        spread += total * slope[i]
        logit += weights[i] * slope[i]
    expected = 1 / (1 + exp(-logit))
    variance = expected * (1 - expected)
    damping = 1 / (1 + variance * spread)
    for i in range(OFFSETS):
        weights[i] += damping * gain[i] * (passed - expected)
        shrink = np.float32(damping * variance * gain[i])
        for j in range(OFFSETS):
            covariance[i, j] -= shrink * gain[j]
        covariance[i, i] += _DRIFT * _PRIOR_VARIANCE
