"""Training each model and predicting the held-out reviews. Each result is kept as it comes."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from karl.arrays import Floats
from karl.models.catalogue import family_of
from karl.models.family import Setup
from karl.models.paper.family import FittedPaper
from karl.research.paper.forgetting import forgetting_curves
from karl.research.paper.split import Split
from karl.research.parallel import spread
from karl.research.worker_setup import WorkerSetup
from karl_shared import __version__
from karl_shared.atomic import replace_file

_SECONDS_A_REVIEW = 0.001  # Of the published model.


class Run(NamedTuple):
    p: Floats  # For each held-out review of each learner in turn, or NaN.
    curves: Floats  # Of Figure 3. Only karl-paper has any.


@dataclass(frozen=True)
class Runs:
    split: Split
    setup: Setup

    def kept(self, models: Sequence[str]) -> dict[str, Run]:
        """Those of earlier commands with the same data and options."""
        runs = {}
        for model in models:
            try:
                runs[model] = Run(**load_file(self._path(model)))
            except (FileNotFoundError, SafetensorError, TypeError):
                continue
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


def _run(split: Split, luggage: WorkerSetup, model: str) -> Run:
    fitted = family_of(model, luggage.setup()).fit(split.training)
    curves: Floats = np.empty(0)
    if isinstance(fitted, FittedPaper):
        curves = forgetting_curves(fitted.among([]), split.histories)
        fitted = fitted.among(split.histories)
    p = [fitted.past_recall(history, asked, asked) for history, asked in split.evaluated]
    return Run(np.concatenate(p), curves)
