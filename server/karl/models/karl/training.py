"""Fitting the network."""

import copy
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from karl.arrays import Floats
from karl.history.history import History
from karl.models.karl.model import past_inputs
from karl.models.karl.network import Inputs, Network
from karl.models.karl.weights import load_weights


@dataclass(frozen=True)
class Trial:
    network: Network
    accepted: bool
    held_out_reviews: int
    loss_before: float
    loss_after: float


def fit(network: Network, inputs: Inputs, passed: torch.Tensor, steps: int, rate: float) -> None:
    optimiser = torch.optim.Adam(network.parameters(), rate)
    generator = torch.Generator().manual_seed(0)
    for _ in range(steps):
        rows = torch.randint(len(passed), (512,), generator=generator)
        logits = network(inputs.take(rows))[..., 0]
        optimiser.zero_grad()
        binary_cross_entropy_with_logits(logits, passed[rows].expand_as(logits)).backward()
        optimiser.step()


def personalise(history: History, vectors: Floats, current: Network) -> Trial:
    count = len(history.reviews)
    if count < 200:
        return Trial(current, False, 0, 0.0, 0.0)
    inputs = past_inputs(history, vectors, np.arange(count), np.arange(count))
    passed = torch.from_numpy(history.reviews.passed).float()
    cut = count * 4 // 5
    network = load_weights(device="cpu")
    fit(network, inputs.take(slice(cut)), passed[:cut], 60, 1e-3)
    with torch.no_grad():
        before, after = (
            float(
                binary_cross_entropy_with_logits(
                    n(inputs.take(slice(cut, None))).mean(0)[:, 0], passed[cut:]
                )
            )
            for n in (copy.deepcopy(current).cpu(), network)
        )
    return Trial(network, after < before, count - cut, before, after)
