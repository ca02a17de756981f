"""`karl-paper` in the catalogue."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
from msgspec import Meta

from karl.arrays import Floats, Ints
from karl.device import resolve_device
from karl.history.history import History
from karl.models.family import Setup
from karl.models.paper.crowd import Crowd
from karl.models.paper.design import Design
from karl.models.paper.features import Inputs, past_inputs
from karl.models.paper.retrievers import retriever_of
from karl.models.paper.student import CachedClassifier, PaperStudent
from karl.models.paper.weights import SHIPPED_WEIGHTS, Weights, load_weights, train
from karl.retrieval.embeddings import Embeddings, Progress
from karl_shared.encoders import PAPER_ENCODER


@dataclass(frozen=True)
class Options(Design):
    pretrained: bool = True  # False trains from scratch even where there are weights to start from.
    epochs: Annotated[int, Meta(ge=1)] = 10
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0


@dataclass(frozen=True)
class FittedPaper:
    weights: Weights
    setup: Setup
    crowd: Crowd
    unscorable: frozenset[str] = frozenset()  # Learners whose reviews the starting weights saw.

    def student(self, history: History) -> PaperStudent:
        design, cards = self.weights.design, history.cards
        vectors, classifier = self._read(history, [*cards.fronts, ""])
        return PaperStudent(classifier, retriever_of(design, cards, vectors), len(cards))

    def past_recall(self, history: History, asked: Ints, known: Ints) -> Floats:
        """Returns only NaN if the weights came from a file that was trained on this learner."""
        if not len(asked) or history.fingerprint in self.unscorable:
            return np.full(len(asked), np.nan)
        vectors, classifier = self._read(history, [*_reviewed_fronts(history), ""])
        design, others = self.weights.design, self.crowd.others(history)
        return classifier.past_recall(past_inputs(design, history, vectors, others, asked, known))

    def among(self, histories: Sequence[History]) -> "FittedPaper":
        """Keeps the weights, and takes the other learners' answers from these histories."""
        return replace(self, crowd=Crowd(histories))

    def save(self, path: Path) -> None:
        """Saves the weights alone, with no text and none of the other learners' answers."""
        self.weights.save(path)

    def _read(self, history: History, fronts: list[str]) -> tuple[Floats, CachedClassifier]:
        """Returns the vectors for retrieval, and the classifier with the vectors that it reads."""
        weights = self.weights
        vectors = own = _vectors(weights.design, self.setup, fronts, weights.classifier.width)
        if weights.encoder is not None:
            with torch.no_grad():
                own = weights.encoder(fronts).cpu().numpy()
        return vectors, CachedClassifier(weights, own, self.crowd.others(history))


class Family:
    def __init__(self, options: Options, setup: Setup) -> None:
        self._options, self._setup = options, setup
        design = Design(**{field.name: getattr(options, field.name) for field in fields(Design)})
        self._design = replace(design, encoder=options.encoder or setup.encoder or PAPER_ENCODER)

    def fit(self, histories: Sequence[History]) -> FittedPaper:
        """Starts from the stored weights only if they saw none of these learners, whose later
        reviews may be scored next."""
        histories = [history for history in histories if len(history.reviews)]
        device = resolve_device(self._setup.device)
        with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
            stored = self._stored()
            torch.manual_seed(self._options.seed)
            if stored and not stored.learners.isdisjoint(one.fingerprint for one in histories):
                stored = None
            weights = (stored or self._untrained()).to(device)
            unscorable = weights.learners
            crowd = Crowd(histories)
            if histories:
                self._train(weights, histories, crowd, standardise=stored is None)
        return FittedPaper(weights, self._setup, crowd, unscorable)

    def embed(self, histories: Sequence[History], progress: Progress) -> None:
        """Fills the cache with what fitting and scoring need, so that no worker has to."""
        fronts = [front for history in histories for front in _reviewed_fronts(history)]
        if self._design.needs_vectors:
            with _open_cache(self._design, self._setup) as embeddings:
                embeddings.fill(fronts, "cls", progress)

    def _stored(self) -> Weights | None:
        shipped = SHIPPED_WEIGHTS if self._design == Design(encoder=PAPER_ENCODER) else None
        path = self._setup.weights or shipped
        return load_weights(path, self._design) if path and self._options.pretrained else None

    def _untrained(self) -> Weights:
        design = self._design
        width = _vectors(design, self._setup, [], 0).shape[1] if design.bert else 0
        return Weights(design, width)

    def _train(
        self, weights: Weights, histories: Sequence[History], crowd: Crowd, *, standardise: bool
    ) -> None:
        fronts = [*(front for history in histories for front in _reviewed_fronts(history)), ""]
        vectors = _vectors(self._design, self._setup, fronts, weights.classifier.width)
        parts, first = [], 0
        for history in histories:
            own, every = vectors[first:][: len(history.cards)], np.arange(len(history.reviews))
            part = past_inputs(self._design, history, own, crowd.others(history), every, every)
            parts.append(part._replace(slots=np.where(part.slots < 0, -1, part.slots + first)))
            first += len(history.cards)
        inputs = Inputs._make(map(np.concatenate, zip(*parts, strict=True)))
        del parts
        if standardise:
            weights.classifier.standardise(*map(torch.from_numpy, (inputs.learner, inputs.cards)))
        passed = np.concatenate([history.reviews.passed for history in histories])
        train(weights, inputs, passed, fronts, vectors, self._options.epochs)
        weights.learners |= {history.fingerprint for history in histories}


def _reviewed_fronts(history: History) -> list[str]:
    """Leaves empty the fronts of cards with no review, which need no vector."""
    reviewed = set(history.reviews.card.tolist())
    return [front if row in reviewed else "" for row, front in enumerate(history.cards.fronts)]


def _vectors(design: Design, setup: Setup, fronts: list[str], width: int) -> Floats:
    """Returns the frozen encoder's [CLS] vectors, with zeros for an empty front.

    If all are empty, a `width` that is known spares loading the encoder.
    """
    if not design.needs_vectors:
        return np.zeros((len(fronts), 0), np.float32)
    if not any(fronts):
        width = width or _vectors(design, setup, ["any text"], 0).shape[1]
        return np.zeros((len(fronts), width), np.float32)
    with _open_cache(design, setup) as embeddings:
        return embeddings.vectors(fronts, "cls")


def _open_cache(design: Design, setup: Setup) -> closing[Embeddings]:
    return closing(Embeddings(design.encoder, setup.cache, setup.device))
