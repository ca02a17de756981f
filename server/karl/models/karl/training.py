"""Fine-tuning the pretrained network for one learner."""

import copy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from karl.history.history import History
from karl.models.family import Trial
from karl.models.karl.network import Network
from karl.models.karl.past import Past
from karl.models.karl.weights import load_weights, save_weights
from karl.models.loss import log_loss
from karl.retrieval.projection import Vectors

FEWEST_REVIEWS = 400
_MOST_REVIEWS = 20_000  # Only the latest are trained on; older ones still shape each card's state.
_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.2, 3000
_STEPS, _BATCH, _RATE = 30, 512, 3e-3
_PULL = 1500.0  # The penalty for leaving the pretrained weights, beside the summed loss.
_RECENCY = 2.0  # The newest review counts e² times as much as the oldest.


@dataclass(frozen=True)
class NetworkTrial(Trial):
    network: Network  # The fine-tuned one.
    current: Network

    def save(self, path: Path) -> None:
        save_weights(self.network if self.accepted else self.current, path)


def personalise(
    history: History, vectors: Vectors, current: Network, prior: Network | None = None
) -> NetworkTrial:
    """Fine-tune `prior`, or else the shipped weights, and try the result against `current`."""
    count = len(history.reviews)
    past = Past.of(history, vectors, max(count - _MOST_REVIEWS, 0))
    prior = prior or load_weights(device=str(current.mean.device))
    return try_fine_tuning(past, count, prior, current)


def try_fine_tuning(past: Past, count: int, prior: Network, current: Network) -> NetworkTrial:
    """Fine-tunes `prior` on the first `count` reviews, less the latest, on which it is tried."""
    if count < FEWEST_REVIEWS:
        return NetworkTrial(False, 0, 0.0, 0.0, current, current)
    cut = count - min(int(count * _HELD_OUT_SHARE), _MOST_HELD_OUT)
    tuned = _fine_tuned(prior, past.between(max(count - _MOST_REVIEWS, 0), cut))
    held_out = past.between(cut, count)
    before, after = (_loss(past, held_out, network) for network in (current, tuned))
    return NetworkTrial(after < before, count - cut, before, after, tuned, current)


def _fine_tuned(prior: Network, past: Past) -> Network:
    count, device = len(past.passed), prior.mean.device
    chances = past.importance() * torch.linspace(0, _RECENCY, count).exp()
    generator = torch.Generator().manual_seed(0)
    rows = torch.multinomial(chances, _STEPS * _BATCH, replacement=True, generator=generator)
    passed = torch.from_numpy(past.passed).float()

    network = copy.deepcopy(prior)
    optimiser = torch.optim.Adam(network.parameters(), _RATE, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, _STEPS)
    pairs = list(zip(network.parameters(), prior.parameters(), strict=True))
    for batch in rows.view(_STEPS, _BATCH):
        logits = network(past.inputs.take(batch).to(device))[0, :, 0]
        for now, start in pairs:  # The pull's gradient, to which that of the loss is added.
            now.grad = 2 * _PULL / count * (now.detach() - start.detach())
        binary_cross_entropy_with_logits(logits, passed[batch].to(device)).backward()
        optimiser.step()
        schedule.step()
    return network


def _loss(past: Past, held_out: Past, network: Network) -> float:
    known = held_out.first + np.arange(len(held_out.passed))
    return log_loss(held_out.passed, past.recall(network, held_out.inputs, known))
