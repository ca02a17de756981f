"""Training the network across learners."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from karl.history.history import History
from karl.models.catalogue import family_of
from karl.models.family import Setup
from karl.models.karl.family import Family
from karl.models.karl.features import CONTEXT
from karl.models.karl.network import Inputs, Network
from karl.models.karl.past import Past
from karl.research.parallel import spread
from karl.research.travel import Luggage
from karl_shared.errors import KarlError

FOLDS = 4
_BATCH, _RATE, _BIAS_RATE, _DECAY = 384, 4e-3, 2e-2, 1.2
_EVENNESS = 0.6  # At 0 every review would count the same, and at 1 every learner.
_OWN_SCALE = 0.25
_SECONDS_A_REVIEW = 3e-5


def pasts_of(histories: Iterable[History], model: str, setup: Setup) -> dict[str, Past]:
    """What the network reads of each learner, by their name in weights. Nothing else is kept."""
    extract = partial(_extract, model, Luggage.of(setup))
    pasts: dict[str, Past] = {}
    for name, past in spread(extract, histories, lambda one: _SECONDS_A_REVIEW * len(one.reviews)):
        # Two files of one learner must not land in different folds, so the longer stands for both.
        if name not in pasts or len(past.passed) > len(pasts[name].passed):
            pasts[name] = past
    return pasts


def _extract(model: str, luggage: Luggage, history: History) -> tuple[str, Past]:
    family = family_of(model, luggage.setup())
    assert isinstance(family, Family)
    return history.fingerprint, Past.of(history, family.vectors(history))


def pretrain(
    pasts: Mapping[str, Past],
    device: torch.device,
    *,
    steps: int,
    seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
) -> Network:
    """One member trained on everyone, and one for each fold of learners, trained on the rest."""
    if len(pasts) < 2:
        raise KarlError("pretraining needs at least two learners with reviews")
    by_size = sorted(pasts, key=lambda name: (-len(pasts[name].passed), name))
    folds = range(1, min(FOLDS, len(pasts)) + 1)
    snake = [*folds, *reversed(folds)]
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        network = Network(1 + len(folds)).to(device)
        network.held_out = {name: snake[place % len(snake)] for place, name in enumerate(by_size)}
        _fit(network, [pasts[name] for name in by_size], steps, progress)
    return network.eval()


def _fit(
    network: Network, pasts: list[Past], steps: int, progress: Callable[[int, int], None] | None
) -> None:
    device, members = network.mean.device, len(network.weights[0])
    sizes = torch.tensor([len(past.passed) for past in pasts])
    learner = torch.repeat_interleave(sizes)
    fold = torch.tensor(list(network.held_out.values()))[learner]
    chances = torch.cat([past.importance() for past in pasts]) * sizes[learner] ** -_EVENNESS
    rows = torch.stack([_sample(chances * (fold != m), steps * _BATCH) for m in range(members)])
    columns = zip(*(past.inputs for past in pasts), strict=True)
    inputs = Inputs(*map(torch.cat, columns)).to(device)
    passed = torch.from_numpy(np.concatenate([past.passed for past in pasts])).float().to(device)
    rows, learner = rows.to(device), learner.to(device)

    sample = inputs.context[rows[:, :20_000]]
    network.mean[:, 0], network.scale[:, 0] = sample.mean(1), sample.std(1) + 0.05

    # Each learner gets a linear term of their own, which stands in for habits and is then thrown
    # away. It frees the network to learn only what learners share.
    own = torch.zeros(members, len(pasts), 2, CONTEXT, device=device, requires_grad=True)
    member = torch.arange(members, device=device)[:, None]
    groups: list[dict[str, Any]] = [
        {"params": [*network.weights, own]},
        {"params": network.biases, "weight_decay": 0},
    ]
    optimiser = torch.optim.AdamW(groups, weight_decay=_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, [_RATE, _BIAS_RATE], total_steps=steps, pct_start=0.1, cycle_momentum=False
    )
    for step, batch in enumerate(rows.split(_BATCH, dim=1), 1):
        x = inputs.take(batch)
        linear = own[member, learner[batch], (x.rating > 0).long()] * network.standardised(x)
        logits = network(x)[..., 0] + _OWN_SCALE * linear.sum(-1) * ~x.same_day[..., 0]
        optimiser.zero_grad()
        (members * binary_cross_entropy_with_logits(logits, passed[batch])).backward()
        optimiser.step()
        schedule.step()
        if progress:
            progress(step, steps)


def _sample(chances: torch.Tensor, count: int) -> torch.Tensor:
    """As `torch.multinomial`, which stops at 2²⁴ reviews."""
    running = chances.cumsum(0)
    return torch.searchsorted(running, running[-1] * torch.rand(count).double(), right=True)
