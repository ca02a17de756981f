"""The classifier."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import silu, softplus

from karl.arrays import Floats
from karl.models.karl.features import CLOCKS, CONTEXT, EVIDENCE, Features
from karl_shared.records import DAY_SECONDS

BENDS = 3
PARTS = (1, 3, BENDS, BENDS, CLOCKS - 1, CLOCKS - 1, EVIDENCE)


class Inputs(NamedTuple):
    context: Tensor
    evidence: Tensor
    rating: Tensor
    log_stability: Tensor
    log_elapsed: Tensor
    same_day: Tensor

    def take(self, rows: Tensor | slice) -> "Inputs":
        return Inputs(*(column[rows] for column in self))


def inputs_at(features: Features, times: Floats, day_origin: float) -> Inputs:
    """`times` is [card, time]."""
    last = features.clocks[:, :1]
    times = np.maximum(times, last)
    elapsed = (times[..., None] - features.clocks[:, None]).clip(min=1) / DAY_SECONDS
    same_day = (times - day_origin) // DAY_SECONDS == (last - day_origin) // DAY_SECONDS
    columns = (
        features.context,
        features.evidence,
        features.rating,
        features.log_stability,
        np.log(elapsed.astype(np.float32)),
        same_day & (features.rating > 0)[:, None],
    )
    return Inputs(*map(torch.from_numpy, columns))


class Network(nn.Module):
    mean: Tensor
    scale: Tensor

    def __init__(self, members: int, hidden: int = 48) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(CONTEXT))
        self.register_buffer("scale", torch.ones(CONTEXT))
        sizes = [(CONTEXT, hidden), (hidden, hidden), (hidden, 2 * sum(PARTS))]
        self.weights = nn.ParameterList(torch.randn(members, a, b) * a**-0.5 for a, b in sizes)
        self.biases = nn.ParameterList(torch.zeros(members, 1, b) for _, b in sizes)
        self.weights[-1].data *= 0.1

    def forward(self, x: Inputs) -> Tensor:
        """Logits as [member, card, time]."""
        hidden = ((x.context - self.mean) / self.scale).clamp(-5, 5)
        hidden = silu(hidden @ self.weights[0] + self.biases[0])
        hidden = hidden + silu(hidden @ self.weights[1] + self.biases[1])
        heads = (hidden @ self.weights[2] + self.biases[2]).chunk(2, -1)
        later, today = (_curve(head, x) for head in heads)
        return torch.where(x.same_day, torch.maximum(today, later.detach()), later)


def _curve(head: Tensor, x: Inputs) -> Tensor:
    base, grades, slopes, bends, boosts, fades, gates = head.split(PARTS, -1)
    reached = x.rating[..., None] > torch.arange(1, 4, device=head.device)
    level = base[..., 0] + 1.5 + (softplus(grades - 1) * reached).sum(-1)
    level = level + (softplus(gates - 2) * x.evidence).sum(-1)
    zero = torch.zeros_like(x.log_stability)
    bends = 2 * bends + torch.stack([x.log_stability, zero, zero - 5], -1)
    slopes = (softplus(slopes - 2) + 0.01) * (x.rating > 0)[..., None]
    forgotten = slopes[..., None, :] * softplus(x.log_elapsed[..., :1] - bends[..., None, :])
    primed = softplus(boosts - 2)[..., None, :] * torch.sigmoid(
        2 * fades[..., None, :] - 2 - x.log_elapsed[..., 1:]
    )
    return level[..., None] - forgotten.sum(-1) + primed.sum(-1)
