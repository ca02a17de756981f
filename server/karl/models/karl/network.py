"""The classifier: a small network that draws each card a forgetting curve.

A logit is a base plus a weighted sum of terms. No term rises with time, and none is lower after a
pass than after a failure. The network reads the card's context and sets the base, the weights and
where the terms bend. Weights cannot be negative, so the sum inherits both properties.
"""

import copy
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, silu, softplus

from karl.arrays import Floats
from karl.models.fsrs_dynamics import DEFAULT_PARAMETERS
from karl.models.karl.features import CLOCKS, CONTEXT, EVIDENCE, Features
from karl_shared.records import AGAIN, DAY_SECONDS, EASY, GOOD

HIDDEN = 32
_DROPOUT = 0.1
_BENDS = 3  # They start at the card's FSRS stability, at a day and at ten minutes.
_PRIMERS = CLOCKS - 1
_TIMELESS = EASY - AGAIN + EVIDENCE
_TIMED = _BENDS + _PRIMERS + 1
_HEAD = (1, _BENDS, _PRIMERS, _TIMELESS + _TIMED - 1)
HABITS = 1 + CONTEXT + _TIMELESS + _TIMED

# The last term is FSRS's own curve. Its share is fixed, as logs hold too few reviews far from
# their due date to teach how memory behaves there.
_FSRS_SHARE = 0.3
_FSRS_DECAY = float(DEFAULT_PARAMETERS[20])

# A review is stamped when it is answered, so a short gap since another card's review would give
# away how long this answer took, and with that its outcome. All gaps under 15 minutes look alike.
_LEAST_ELAPSED = np.array([1.0] + [900.0] * _PRIMERS)


class Inputs(NamedTuple):
    context: Tensor  # [card, CONTEXT]
    evidence: Tensor  # [card, EVIDENCE]
    rating: Tensor  # [card]
    log_stability: Tensor  # [card]
    log_elapsed: Tensor  # [card, time, CLOCKS], of days
    same_day: Tensor  # [card, time]

    def take(self, rows: Tensor | slice) -> "Inputs":
        return Inputs(*(column[rows] for column in self))

    def to(self, device: torch.device) -> "Inputs":
        return Inputs(*(column.to(device) for column in self))


def inputs_at(features: Features, times: Floats, day_origin: float) -> Inputs:
    """`times` is [card, time], or [1, time] where all cards share them."""
    last = features.clocks[:, :1]
    elapsed = np.maximum(times[..., None] - features.clocks[:, None], _LEAST_ELAPSED)
    log_elapsed = np.log((elapsed / DAY_SECONDS).astype(np.float32))
    same_day = (times - day_origin) // DAY_SECONDS <= (last - day_origin) // DAY_SECONDS
    same_day &= features.rating[:, None] > 0
    timeless = features.context, features.evidence, features.rating, features.log_stability
    return Inputs(*map(torch.from_numpy, (*timeless, log_elapsed, same_day)))


class Curve(NamedTuple):
    base: Tensor  # [member, card]
    weights: Tensor  # [member, card, _TIMELESS + _TIMED]
    timeless: Tensor  # [card, _TIMELESS]
    timed: Tensor  # [member, card, time, _TIMED]

    def logits(self) -> Tensor:
        level = self.base + (self.weights[..., :_TIMELESS] * self.timeless).sum(-1)
        return level[..., None] + (self.weights[..., None, _TIMELESS:] * self.timed).sum(-1)


class Network(nn.Module):
    """Pretraining fits several members side by side. Predictions come from one.

    Member 0 has seen every pretraining learner, and each other member all but one fold of them.
    """

    mean: Tensor
    scale: Tensor

    def __init__(self, members: int) -> None:
        super().__init__()
        self.held_out: dict[str, int] = {}  # By fingerprint, the member that never saw a learner.
        self.register_buffer("mean", torch.zeros(members, 1, CONTEXT))
        self.register_buffer("scale", torch.ones(members, 1, CONTEXT))
        shapes = [(CONTEXT, HIDDEN), (HIDDEN, HIDDEN), (HIDDEN, 2 * sum(_HEAD))]
        self.weights = nn.ParameterList(torch.randn(members, *s) * s[0] ** -0.5 for s in shapes)
        self.biases = nn.ParameterList(torch.zeros(members, 1, s[1]) for s in shapes)
        self.weights[-1].data *= 0.1

    def forward(self, x: Inputs, habits: Tensor | None = None) -> Tensor:
        """Logits as [member, card, time]. Inputs may have a member axis too.

        `habits` is [card, HABITS]: what this learner adds to the base and to each weight.
        """
        context = self.standardised(x)
        hidden = self._hidden(context)
        curve = self._curve(hidden, x, same_day=False)
        if habits is not None:
            constant, linear, changes = habits.split((1, CONTEXT, _TIMELESS + _TIMED), -1)
            base = curve.base + constant[..., 0] + (linear * context).sum(-1)
            curve = curve._replace(base=base, weights=(curve.weights + changes).relu())
        logits = curve.logits()
        if not x.same_day.any():
            return logits
        # Repeats within a day have their own curve, which must not end below the later one.
        today = self._curve(hidden, x, same_day=True).logits()
        return torch.where(x.same_day, torch.maximum(today, logits.detach()), logits)

    def linearised(self, x: Inputs) -> tuple[Tensor, Tensor]:
        """At each card's one time, the logit and its slope in each habit."""
        context = self.standardised(x)
        curve = self._curve(self._hidden(context), x, same_day=False)
        slopes = (
            torch.ones_like(context[0, :, :1]),
            context[0],
            curve.timeless,
            curve.timed[0, :, 0],
        )
        return curve.logits()[0, :, 0], torch.cat(slopes, -1)

    def standardised(self, x: Inputs) -> Tensor:
        return ((x.context - self.mean) / self.scale).clamp(-5, 5)

    def member(self, place: int) -> "Network":
        alone = copy.deepcopy(self)
        for tensor in (*alone.parameters(), *alone.buffers()):
            tensor.data = tensor.data[[place]]
        alone.held_out = {}
        return alone

    def _hidden(self, context: Tensor) -> Tensor:
        hidden = silu(dropout(context, _DROPOUT, self.training) @ self.weights[0] + self.biases[0])
        return hidden + silu(hidden @ self.weights[1] + self.biases[1])

    def _curve(self, hidden: Tensor, x: Inputs, *, same_day: bool) -> Curve:
        weight, bias = (p.chunk(2, -1)[same_day] for p in (self.weights[2], self.biases[2]))
        base, bends, fades, weights = (hidden @ weight + bias).split(_HEAD, -1)
        fsrs_weight = torch.full_like(base, _FSRS_SHARE / 2)
        weights = torch.cat([softplus(weights - 2), fsrs_weight], -1)

        # Terms are scaled to like sizes, since all habits start with one variance.
        seen = x.rating[..., None] > 0
        steps = torch.arange(AGAIN, EASY, device=hidden.device)
        grades = 2 * ((x.rating[..., None] > steps).float() - (steps < GOOD).float()) * seen

        elapsed, stability = x.log_elapsed[..., :1], x.log_stability[..., None, None]
        zero = torch.zeros_like(stability)
        bends = 2 * bends[..., None, :] + torch.cat([stability, zero, zero - 5], -1)
        forgotten = -softplus(elapsed - bends) * seen[..., None]
        # Having just studied, and related cards most of all, helps for a while.
        primed = 2 * torch.sigmoid(2 * fades[..., None, :] - 2 - x.log_elapsed[..., 1:])
        fsrs = 2 * _fsrs_logit(elapsed.clamp(min=-1) - stability) * seen[..., None]
        timed = torch.cat([forgotten, primed, fsrs.expand_as(primed[..., :1])], -1)
        return Curve(base[..., 0] + 1.5, weights, torch.cat([grades, x.evidence], -1), timed)


def _fsrs_logit(log_overdue: Tensor) -> Tensor:
    """FSRS's recall, as a logit less that of 0.9, from the log of elapsed time over stability."""
    recall = (1 + (0.9 ** (-1 / _FSRS_DECAY) - 1) * log_overdue.exp()) ** -_FSRS_DECAY
    return torch.logit(recall.clamp(max=0.995)) - 2.2
