"""The slow work on a learner: embedding, building the model and fine-tuning. Imports torch."""

import logging
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch

from karl.arrays import Floats
from karl.history.history import History
from karl.history.store import Store
from karl.models.karl import KarlModel, Network, Trial, load_weights, personalise, save_weights
from karl.retrieval.embeddings import DEFAULT_ENCODER, Embeddings, Progress
from karl.retrieval.lasting import LastingIndex
from karl.retrieval.neighbours import StudiedIndex
from karl.service.folders import ProfileFolder, file_cache
from karl.service.heap import give_back
from karl.service.learner import Learner
from karl.service.options import ModelOptions
from karl_shared.errors import KarlError
from karl_shared.messages import RankRequest

# While this few texts lack a full vector, they go without one and the rest keep theirs.
_FEW_TEXTS, _FEW_SHARE = 500, 0.1

log = logging.getLogger(__name__)


class Vectors(NamedTuple):
    values: Floats
    complete: bool  # Every text has its full-tier vector.


def open_embeddings(cache: Path, options: ModelOptions) -> closing[Embeddings]:
    return closing(Embeddings(options.encoder or DEFAULT_ENCODER, cache, options.device))


def best_vectors(
    embeddings: Embeddings, texts: list[str], progress: Progress | None, *, gaps: bool = False
) -> Vectors:
    """The full tier if it is cached, or else the quick one. Never runs the transformer.

    `gaps` allows a few texts without a vector, for a profile whose upkeep will soon fill them.
    """
    missing = set(embeddings.missing(texts, "full"))
    few = min(_FEW_TEXTS, _FEW_SHARE * len(set(texts))) if gaps else 0
    if len(missing) > few:
        return Vectors(embeddings.vectors(texts, "quick", progress), complete=False)
    cached = ["" if text in missing else text for text in texts]
    return Vectors(embeddings.vectors(cached, "full"), complete=not missing)


def file_vectors(home: Path, history: History, options: ModelOptions, progress: Progress) -> Floats:
    """For a history that belongs to no profile."""
    with open_embeddings(file_cache(home), options) as embeddings:
        return best_vectors(embeddings, history.cards.texts, progress).values


def learner_at(
    history: History,
    vectors: Floats,
    network: Network,
    at: float,
    index: StudiedIndex | None = None,
) -> Learner:
    """A learner who has done the reviews before a time."""
    model = KarlModel(history.cards, history.day_origin, vectors, network, index)
    return Learner(history.cards, model, before(history, at).reviews)


def index_profile(
    folder: ProfileFolder, options: ModelOptions, now: float, progress: Progress
) -> tuple[Learner, bool]:
    """The stored profile's learner, and whether its full tier is complete."""
    # A ranking is many small steps, at each of which torch's threads would wait for a busy core.
    torch.set_num_threads(1)
    with closing(Store(folder.store)) as store:
        history = store.history()
    with open_embeddings(folder.embeddings, options) as embeddings:
        embeddings.keep_only(history.cards.texts)
        vectors = best_vectors(embeddings, history.cards.texts, progress, gaps=True)
    give_back()  # The encoder's memory, before the model takes its own.
    network = profile_network(folder, options)
    index = LastingIndex(vectors.values, str(network.mean.device), folder.neighbours)
    learner = learner_at(history, vectors.values, network, now, index)
    # A first ranking compiles and loads what it needs, which no request should wait for.
    for card_id in history.cards.ids[:1].tolist():
        learner.rank(RankRequest(now, [card_id], showing=card_id))
    return learner, vectors.complete


def fill_full_tier(folder: ProfileFolder, options: ModelOptions, progress: Progress) -> bool:
    """Returns whether anything was missing."""
    with closing(Store(folder.store)) as store:
        texts = store.history().cards.texts
    give_back()
    with open_embeddings(folder.embeddings, options) as embeddings:
        return embeddings.fill(texts, "full", progress)


def fine_tune(history: History, vectors: Floats, current: Network, now: float) -> Trial:
    return personalise(before(history, now), vectors, current)


def train_profile(
    folder: ProfileFolder, options: ModelOptions, now: float, progress: Progress | None = None
) -> Trial:
    """Replaces the profile's weights if the trial is accepted."""
    with closing(Store(folder.store)) as store:
        review_count, _ = store.review_counts()
        history = store.history()
    with open_embeddings(folder.embeddings, options) as embeddings:
        vectors = best_vectors(embeddings, history.cards.texts, progress, gaps=True)
    version, prior = folder.weights_version(), _first_sound([folder.prior], options)
    current = profile_network(folder, options)
    trial = personalise(before(history, now), vectors.values, current, prior)
    if folder.weights_version() != version:  # It was tried against weights that are gone.
        return replace(trial, accepted=False)
    if trial.accepted:
        save_weights(trial.network, folder.weights)
    with closing(Store(folder.store)) as store:
        store.record_training(review_count)
    return trial


def profile_network(folder: ProfileFolder, options: ModelOptions) -> Network:
    return _first_sound([folder.weights, folder.prior], options)


def _first_sound(paths: list[Path], options: ModelOptions) -> Network:
    for path in filter(Path.exists, paths):
        try:
            return load_weights(path, options.device)
        except KarlError as error:
            log.warning("Passing over weights: %s", error)
    return load_weights(device=options.device)


def before(history: History, at: float) -> History:
    count = int(history.reviews.time.searchsorted(at))
    return History(history.cards, history.reviews[:count], history.day_origin)
