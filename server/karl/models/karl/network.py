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
from karl_shared.anki_data.records import AGAIN, DAY_SECONDS, EASY, GOOD

HIDDEN = 32
_DROPOUT = 0.1
_BENDS = 3  # They start at the card's FSRS stability, at a day and at ten minutes.
_PRIMERS = CLOCKS - 1
_TIMELESS = EASY - AGAIN + EVIDENCE
_TIMED = _BENDS + _PRIMERS + 1
_HEAD = (1, _BENDS, _PRIMERS, _TIMELESS + _TIMED - 1)
OFFSETS = 1 + CONTEXT + _TIMELESS + _TIMED

# The last term is FSRS's own curve. Its share is fixed, as logs hold too few reviews far from
# their due date to teach how memory behaves there.
_FSRS_SHARE = 0.3
_FSRS_DECAY = float(DEFAULT_PARAMETERS[20])
_FSRS_LOG_FACTOR = float(np.log(0.9 ** (-1 / _FSRS_DECAY) - 1))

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
    clocks, times = np.ascontiguousarray(features.clocks.T)[:, None], times.T
    elapsed = np.maximum(times - clocks, _LEAST_ELAPSED[:, None, None]).astype(np.float32)
    log_elapsed = np.log(elapsed / DAY_SECONDS).T
    today, last_day = (np.floor((t - day_origin) / DAY_SECONDS) for t in (times, clocks[0]))
    same_day = (today <= last_day) & np.atleast_2d(features.rating > 0)[0]
    timeless = features.context, features.evidence, features.rating, features.log_stability
    return Inputs(*map(torch.from_numpy, (*timeless, log_elapsed, same_day.T)))


# From here on cards are the last axis, along which the processor works on many at once.
class Terms(NamedTuple):
    """The terms that need no network. Each has a leading axis of members or outcomes, or of 1."""

    timeless: Tensor  # [_TIMELESS, card]
    log_elapsed: Tensor  # [CLOCKS, time, card]
    seen: Tensor  # [1, 1, card]
    usual_bends: Tensor  # [_BENDS, 1, card]
    fsrs: Tensor  # [1, time, card]

    @classmethod
    def of(cls, x: Inputs) -> "Terms":
        rating, stability = (torch.atleast_2d(a)[:, None] for a in (x.rating, x.log_stability))
        elapsed = x.log_elapsed.reshape(-1, *x.log_elapsed.shape[-3:]).transpose(1, 3).contiguous()
        seen = (rating > 0).float()

        # Terms are scaled to like sizes, since all offsets start with one variance.
        steps = torch.arange(AGAIN, EASY, device=rating.device)[:, None]
        grades = 2 * ((rating > steps).float() - (steps < GOOD).float()) * seen
        timeless = torch.cat([grades, x.evidence.reshape(-1, *x.evidence.shape[-2:]).mT], 1)
        seen, stability = seen[:, None], stability[:, None]
        zero = torch.zeros_like(stability)
        fsrs = 2 * _fsrs_logit(elapsed[:, :1].clamp(min=-1) - stability) * seen
        return cls(timeless, elapsed, seen, torch.cat([stability, zero, zero - 5], 1), fsrs)


class Curve(NamedTuple):
    base: Tensor  # [member, card]
    weights: Tensor  # [member, _TIMELESS + _TIMED, card]
    timeless: Tensor  # [member, _TIMELESS, card]
    timed: Tensor  # [member, _TIMED, time, card]

    def logits(self) -> Tensor:
        level = self.base + (self.weights[:, :_TIMELESS] * self.timeless).sum(1)
        return (level[:, None] + (self.weights[:, _TIMELESS:, None] * self.timed).sum(1)).mT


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

    def forward(self, x: Inputs, offsets: Tensor | None = None) -> Tensor:
        """Returns logits as [member, card, time]. Inputs may have a member axis too. With one
        member, those that depend on the last outcome may have an axis of outcomes instead.

        `offsets` is [card or 1, OFFSETS]: what this learner adds to the base and to each weight.
        """
        context, terms = self.standardised(x), Terms.of(x)
        hidden = self._hidden(context)
        curve = self._curve(hidden, terms, same_day=False)
        if offsets is not None:
            constant, linear, changes = offsets.split((1, CONTEXT, _TIMELESS + _TIMED), -1)
            base = curve.base + constant[:, 0] + (linear * context).sum(-1)
            weights = (curve.weights + changes.T.contiguous()).relu_()
            curve = curve._replace(base=base, weights=weights)
        logits = curve.logits()
        if not x.same_day.any():
            return logits
        # Repeats within a day have their own curve, which must not end below the later one.
        today = self._curve(hidden, terms, same_day=True).logits()
        return torch.where(x.same_day, torch.maximum(today, logits.detach()), logits)

    def linearised(self, x: Inputs) -> tuple[Tensor, Tensor]:
        """Returns the logit at each card's one time, and its slope in each offset."""
        context = self.standardised(x)
        curve = self._curve(self._hidden(context), Terms.of(x), same_day=False)
        terms = curve.timeless[0].T, curve.timed[0, :, 0].T
        slopes = torch.cat([torch.ones_like(context[0, :, :1]), context[0], *terms], -1)
        return curve.logits()[0, :, 0], slopes

    def standardised(self, x: Inputs) -> Tensor:
        return ((x.context - self.mean) / self.scale).clamp(-5, 5)

    def member(self, place: int) -> "Network":
        alone = copy.deepcopy(self)
        for tensor in (*alone.parameters(), *alone.buffers()):
            tensor.data = tensor.data[[place]]
        alone.held_out = {}
        return alone

    def _hidden(self, context: Tensor) -> Tensor:
        hidden = silu(self._layer(0, dropout(context, _DROPOUT, self.training).mT))
        return hidden + silu(self._layer(1, hidden))

    def _layer(self, place: int, inputs: Tensor, outputs: slice = slice(None)) -> Tensor:
        weight, bias = self.weights[place][..., outputs], self.biases[place][..., outputs]
        return torch.baddbmm(bias.mT, weight.mT, inputs)

    def _curve(self, hidden: Tensor, terms: Terms, *, same_day: bool) -> Curve:
        head = slice(sum(_HEAD), None) if same_day else slice(sum(_HEAD))
        base, bends, fades, weights = self._layer(2, hidden, head).split(_HEAD, 1)
        weights = torch.cat([softplus(weights - 2), torch.full_like(base, _FSRS_SHARE / 2)], 1)

        own, others = terms.log_elapsed[:, :1], terms.log_elapsed[:, 1:]
        forgotten = softplus(own - (2 * bends[:, :, None] + terms.usual_bends)) * -terms.seen
        # Having just studied, and related cards most of all, helps for a while.
        primed = 2 * torch.sigmoid(2 * fades[:, :, None] - 2 - others)
        parts = (part.expand(len(forgotten), -1, -1, -1) for part in (primed, terms.fsrs))
        return Curve(base[:, 0] + 1.5, weights, terms.timeless, torch.cat([forgotten, *parts], 1))


def _fsrs_logit(log_overdue: Tensor) -> Tensor:
    """FSRS's recall, as a logit less that of 0.9, from the log of elapsed time over stability."""
    log_recall = -_FSRS_DECAY * softplus(log_overdue + _FSRS_LOG_FACTOR)
    return torch.logit(log_recall.exp().clamp(max=0.995)) - 2.2
