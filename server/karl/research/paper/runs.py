"""Splits the reviews, trains each model, and scores its predictions of those held out."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from karl.arrays import Bools, Floats, Ints
from karl.history.history import History
from karl.models.catalogue import family_of
from karl.models.family import Setup
from karl.models.loss import calibration
from karl.models.paper.family import FittedPaper
from karl.models.protocol import SAME_DAY, SEEN, UNSEEN, review_kinds
from karl.research.evaluation import auc
from karl.research.paper.forgetting import forgetting_curves
from karl.research.parallel import WorkerSetup, spread
from karl_shared import __version__
from karl_shared.atomic import replace_file
from karl_shared.errors import KarlError

_SECONDS_A_REVIEW = 0.001  # The published model trains at about this speed.
# The paper's seen cards include repeats within a day, which FSRS does not predict.
_KINDS = {"seen": [SEEN, SAME_DAY], "unseen": [UNSEEN], "later_day": [SEEN]}


@dataclass(frozen=True)
class Split:
    """Section 5.4's split: the first three quarters in time are for training."""

    histories: Sequence[History]
    cuts: Sequence[int]  # How many of each learner's reviews are for training.
    pooled: bool

    @classmethod
    def of(cls, histories: Sequence[History], *, pooled: bool) -> "Split":
        """Cuts at one moment for all if `pooled`, as the paper does, or else at one for each."""
        cuts = [len(history.reviews) * 3 // 4 for history in histories]
        if pooled:
            times = np.sort(np.concatenate([history.reviews.time for history in histories]))
            moment = times[len(times) * 3 // 4]
            cuts = [int(np.searchsorted(history.reviews.time, moment)) for history in histories]
        if not any(cuts):
            raise KarlError("there are too few reviews to split into training and evaluation")
        return cls(histories, cuts, pooled)

    @property
    def training(self) -> list[History]:
        pairs = zip(self.histories, self.cuts, strict=True)
        return [replace(history, reviews=history.reviews[:cut]) for history, cut in pairs if cut]

    @property
    def evaluated(self) -> list[tuple[History, Ints]]:
        """The learners, each with the places of their reviews that are held out."""
        pairs = zip(self.histories, self.cuts, strict=True)
        return [(h, np.arange(cut, len(h.reviews))) for h, cut in pairs if cut < len(h.reviews)]

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(repr(list(self.cuts)).encode())
        for history in self.histories:
            cards = history.cards
            digest.update(repr((history.day_origin, cards.texts)).encode())
            of_cards = cards.ids, cards.note, cards.deck, cards.template
            for column in (*of_cards, *vars(history.reviews).values()):
                digest.update(column.tobytes())
        return digest.hexdigest()


class Run(NamedTuple):
    p: Floats  # For each held-out review of each learner in turn, or NaN.
    curves: Floats  # Figure 3's curves, which only karl-paper has.


@dataclass(frozen=True)
class Runs:
    """Makes each model's run, and saves it at once so that an interrupted command resumes."""

    split: Split
    setup: Setup

    def kept(self, models: Sequence[str]) -> dict[str, Run]:
        """Loads the runs of earlier commands with the same data and options."""
        runs = {}
        for model in models:
            with suppress(FileNotFoundError, SafetensorError, TypeError):
                runs[model] = Run(**load_file(self._path(model)))
        return runs

    def make(self, models: Sequence[str]) -> Iterator[tuple[str, Run]]:
        work = partial(_run, self.split, WorkerSetup.of(self.setup))
        runs = spread(work, models, lambda model: sum(self.split.cuts) * _SECONDS_A_REVIEW)
        for model, run in zip(models, runs, strict=True):
            path = self._path(model)
            path.parent.mkdir(mode=0o700, exist_ok=True)
            replace_file(path, save(run._asdict()))
            yield model, run

    def _path(self, model: str) -> Path:
        facts = repr((__version__, self.split.digest, model))
        name = hashlib.sha256(facts.encode()).hexdigest()[:24]
        return self.setup.cache.parent / "paper" / f"{name}.safetensors"


def _run(split: Split, worker_setup: WorkerSetup, model: str) -> Run:
    fitted = family_of(model, worker_setup.setup()).fit(split.training)
    curves: Floats = np.empty(0)
    if isinstance(fitted, FittedPaper):
        curves = forgetting_curves(fitted.among([]), split.histories)
        fitted = fitted.among(split.histories)
    p = [fitted.past_recall(history, asked, asked) for history, asked in split.evaluated]
    return Run(np.concatenate(p), curves)


class HeldOut(NamedTuple):
    """All learners' held-out reviews together, which section 6.2's metrics score."""

    passed: Bools
    kind: Ints
    learner: Ints

    @classmethod
    def of(cls, split: Split) -> "HeldOut":
        parts = [
            (history.reviews.passed[asked], review_kinds(history)[asked], np.full(len(asked), n))
            for n, (history, asked) in enumerate(split.evaluated)
        ]
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    def scores(self, p: Floats) -> dict[str, dict[str, Any] | None]:
        """Scores each kind of review. It is None where the model predicts none of that kind."""
        given = {name: np.isin(self.kind, kinds) & ~np.isnan(p) for name, kinds in _KINDS.items()}
        return {
            name: _metrics(self.passed[which], p[which], self.learner[which])
            for name, which in given.items()
        }


def unweighted_calibration_error(passed: Bools, p: Floats) -> float:
    """The paper's ECE, in which a bin with one review counts as much as any other."""
    return float(np.mean([abs(bin.predicted - bin.observed) for bin in calibration(passed, p)]))


def _metrics(passed: Bools, p: Floats, learner: Ints) -> dict[str, Any] | None:
    if not len(p):
        return None
    right = (p >= 0.5) == passed
    return {
        "reviews": len(p),
        "auc": auc(passed, p),
        "ece": unweighted_calibration_error(passed, p),
        "accuracy_correct": float(right[passed].mean()) if passed.any() else None,
        "accuracy_incorrect": None if passed.all() else float(right[~passed].mean()),
        "auc_within_learners": auc(passed, p, learner),
    }
