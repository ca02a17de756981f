"""Training the network across learners."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, embedding

from karl.models.family import Pretraining
from karl.models.karl.features import CONTEXT
from karl.models.karl.network import Inputs, Network
from karl.models.karl.past import Past
from karl_shared.errors import KarlError

FOLDS = 4
_BATCH, _RATE, _BIAS_RATE, _DECAY = 384, 4e-3, 2e-2, 1.2
_EVENNESS = 0.6  # At 0 every review would count the same, and at 1 every learner.
_OWN_SCALE = 0.25
_PULL = 150.0  # The penalty for leaving the starting weights, beside the summed loss.


def pretrain(
    pasts: Mapping[str, Past], start: Network | None, device: torch.device, run: Pretraining
) -> Network:
    """Trains one member on everyone, and for each fold of learners one on all the others.

    With a `start`, each member adapts its counterpart there, whose learners keep their folds.
    """
    if len(pasts) < 2:
        raise KarlError("pretraining needs at least two learners with reviews")
    by_size = sorted(pasts, key=lambda name: (-len(pasts[name].passed), name))
    folds = range(1, min(FOLDS, len(pasts)) + 1)
    snake = [*folds, *reversed(folds)]
    held_out = {name: snake[place % len(snake)] for place, name in enumerate(by_size)}
    with torch.random.fork_rng():
        torch.manual_seed(run.seed)
        network = (copy.deepcopy(start) if start else Network(1 + len(folds))).to(device)
        network.held_out = held_out | network.held_out
        _fit(network, {name: pasts[name] for name in by_size}, run)
    return network.eval()


def _fit(network: Network, by_name: dict[str, Past], run: Pretraining) -> None:
    steps, adapting = run.steps, not run.from_scratch
    pasts = list(by_name.values())
    device, members = network.mean.device, len(network.weights[0])
    sizes = torch.tensor([len(past.passed) for past in pasts])
    learner = torch.repeat_interleave(sizes)
    fold = torch.tensor([network.held_out[name] for name in by_name])[learner]
    chances = torch.cat([past.importance() for past in pasts]) * sizes[learner] ** -_EVENNESS
    taught = torch.stack([fold != m for m in range(members)])
    rows = torch.stack([_sample(chances * some, steps * _BATCH) for some in taught])
    has_reviews = taught.any(1).float()[:, None].to(device)  # A fold may hold every learner.
    columns = zip(*(past.inputs for past in pasts), strict=True)
    inputs = Inputs(*map(torch.cat, columns)).to(device)
    passed = torch.from_numpy(np.concatenate([past.passed for past in pasts])).float().to(device)
    rows, learner = rows.to(device), learner.to(device)

    if not adapting:
        sample = inputs.context[rows[:, :20_000]]
        network.mean[:, 0], network.scale[:, 0] = sample.mean(1), sample.std(1) + 0.05
    anchors = [(now, now.detach().clone()) for now in network.parameters()] if adapting else []

    # Each learner gets a linear term of their own, which stands in for the online adapter and is
    # then dropped. It frees the network to learn only what learners share.
    own = torch.zeros(members * len(pasts) * 2, CONTEXT, device=device, requires_grad=True)
    member = torch.arange(members, device=device)[:, None]
    groups: list[dict[str, Any]] = [
        {"params": network.weights, "weight_decay": 0 if adapting else _DECAY},
        {"params": [own]},
        {"params": network.biases, "weight_decay": 0},
    ]
    optimiser = torch.optim.AdamW(groups, weight_decay=_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, [_RATE, _RATE, _BIAS_RATE], steps, pct_start=0.1, cycle_momentum=False
    )
    for step, batch in enumerate(rows.split(_BATCH, dim=1), 1):
        x = inputs.take(batch)
        which = (member * len(pasts) + learner[batch]) * 2 + (x.rating > 0)
        # With plain indexing, threads would add up the gradient in a different order each run.
        linear = embedding(which, own) * network.standardised(x)
        logits = network(x)[..., 0] + _OWN_SCALE * linear.sum(-1) * ~x.same_day[..., 0]
        optimiser.zero_grad()
        loss = members * binary_cross_entropy_with_logits(logits, passed[batch], has_reviews)
        pull = sum((now - anchor).square().sum() for now, anchor in anchors)
        (loss + _PULL / len(passed) * pull).backward()
        optimiser.step()
        schedule.step()
        run.progress(step, steps)


def _sample(chances: torch.Tensor, count: int) -> torch.Tensor:
    """Draws with replacement, as `torch.multinomial` does only up to 2²⁴ reviews."""
    running = chances.cumsum(0)
    places = torch.searchsorted(running, running[-1] * torch.rand(count).double(), right=True)
    return places.clamp(max=len(chances) - 1)
