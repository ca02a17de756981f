"""Training the network across learners."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from karl.arrays import Ints
from karl.models.family import Pretraining
from karl.models.karl.batches import Batches, summed_loss
from karl.models.karl.config import Config
from karl.models.karl.network import IS_RESULT, Network
from karl.models.karl.past import Examples
from karl.models.karl.weights import Members
from karl_shared.errors import KarlError

FOLDS = 4
_BATCH_CARDS, _RATE = 500, 6e-3
# By default, there are enough steps to draw each card this often, within these limits.
_PASSES, _FEWEST_STEPS, _MOST_STEPS = 6, 40, 2000
_NETWORK_DECAY, _CONTEXT_DECAY = 2.0, 1.5
_EVENNESS = 0.4  # At 0 every review would count the same, and at 1 every learner.
_PULL = 150.0  # The penalty for leaving the starting weights, beside the summed loss.


def pretrain(
    learners: Mapping[str, Examples], start: Members | None, device: torch.device, run: Pretraining
) -> Members:
    """Trains one member on everyone, and for each fold of learners one on all the others.

    With a `start`, each member adapts its counterpart there, whose learners keep their folds.
    """
    if len(learners) < 2:
        raise KarlError("pretraining needs at least two learners with reviews")
    by_size = sorted(learners, key=lambda name: (-len(learners[name].passed), name))
    folds = range(1, min(FOLDS, len(learners)) + 1)
    snake = [*folds, *reversed(folds)]
    held_out = {name: snake[place % len(snake)] for place, name in enumerate(by_size)}
    held_out |= start.held_out if start else {}

    examples, owners = _joined([learners[name] for name in by_size])
    batches, fold = Batches(examples), np.array([held_out[name] for name in by_size])[owners]
    chances = (batches.sizes > 0) * (np.bincount(owners, batches.sizes) + 500)[owners] ** -_EVENNESS
    passes = _PASSES * int(np.count_nonzero(chances)) // _BATCH_CARDS
    steps = run.steps or min(max(passes, _FEWEST_STEPS), _MOST_STEPS)
    with torch.random.fork_rng():
        torch.manual_seed(run.seed)
        fresh = (Network(Config()) for _ in range(1 + len(folds)))
        networks = [n.to(device) for n in (copy.deepcopy(start.networks) if start else fresh)]
        for member, network in enumerate(networks):
            own = chances * (fold != member)
            if own.any():  # A fold may hold every learner.
                generator = np.random.default_rng([run.seed, member])
                cards = generator.choice(len(own), (steps, _BATCH_CARDS), p=own / own.sum())
                if not start:
                    _standardise(network, batches.of(cards[:25].ravel()))
                pull = _PULL / len(examples.passed) if start else 0.0
                for step in _fit(network, batches, cards, pull):
                    run.progress(member * steps + step, len(networks) * steps)
    return Members([network.eval() for network in networks], held_out)


def _joined(learners: Sequence[Examples]) -> tuple[Examples, Ints]:
    """Returns all examples as one learner's, and the learner who owns each card."""
    sizes = np.array([one.step_cards.max() + 1 for one in learners])
    lengths = np.array([len(one.step_cards) for one in learners])
    parts, firsts = [], (sizes.cumsum() - sizes, lengths.cumsum() - lengths)
    for one, card, step in zip(learners, *firsts, strict=True):
        steps = one.steps._replace(previous=one.steps.previous + step * (one.steps.previous >= 0))
        previous = one.inputs.previous + step * (one.inputs.previous >= 0)
        inputs = one.inputs._replace(previous=previous)
        parts.append(Examples(steps, one.step_cards + card, inputs, one.cards + card, *one[4:]))
    return _concatenated(parts), np.arange(len(sizes)).repeat(sizes)


def _concatenated(parts: Sequence[Any]) -> Any:
    """Joins arrays, or named tuples of them, field by field."""
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    return type(parts[0])(*map(_concatenated, zip(*parts, strict=True)))


def _standardise(network: Network, sample: Examples) -> None:
    """Results keep their own scale, on which 0 is what was expected."""
    features, evidence = map(torch.from_numpy, (sample.steps.features, sample.inputs.evidence))
    network.review_mean[:], network.review_scale[:] = features.mean(0), features.std(0) + 0.05
    network.evidence_mean[:] = torch.where(IS_RESULT, 0.0, evidence.mean(0))
    network.evidence_scale[:] = torch.where(IS_RESULT, 1.0, evidence.std(0) + 0.05)


def _fit(network: Network, batches: Batches, cards: Ints, pull: float) -> Iterator[int]:
    """Takes a step for each row of `cards`, and yields the count of steps taken."""
    decays = {"hidden.weight": _NETWORK_DECAY, "head.weight": _NETWORK_DECAY}
    decays = {} if pull else decays | {"context": _CONTEXT_DECAY}
    groups: list[dict[str, Any]] = [
        {"params": [parameter], "weight_decay": decays.get(name, 0)}
        for name, parameter in network.named_parameters()
    ]
    optimiser = torch.optim.AdamW(groups, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, _RATE, len(cards), pct_start=0.1, cycle_momentum=False
    )
    anchors = [(now, now.detach().clone()) for now in network.train().parameters() if pull]
    for step, some in enumerate(cards, 1):
        loss = summed_loss(network, batches.of(some)) / (batches.sizes.mean() * _BATCH_CARDS)
        optimiser.zero_grad()
        (loss + pull * sum((now - anchor).square().sum() for now, anchor in anchors)).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        yield step
