"""The slow work on a learner: embedding, building the model and fine-tuning. Imports torch."""

import logging
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch

from karl.history.history import History
from karl.history.store import Store
from karl.models.karl import KarlModel, Network, Trial, load_weights, personalise, save_weights
from karl.retrieval.embeddings import Progress
from karl.retrieval.neighbours import StudiedIndex
from karl.retrieval.persistent import PersistentIndex
from karl.retrieval.projection import Vectors
from karl.service.options import ModelOptions
from karl.service.profiles.choosing import Need, chosen
from karl.service.profiles.folders import ProfileFolder
from karl.service.profiles.ranker import Ranker
from karl.service.profiles.vectors import profile_vectors
from karl_shared.api.messages import RankRequest
from karl_shared.errors import KarlError
from karl_shared.settings import DEFAULT_MODEL, ModelName

log = logging.getLogger(__name__)


class Indexed(NamedTuple):
    ranker: Ranker
    need: Need | None


def ranker_at(history: History, vectors: Vectors, network: Network, at: float) -> Ranker:
    """A learner who has done the reviews before a time."""
    index = StudiedIndex(vectors, str(network.mean.device))
    model = KarlModel(history.cards, history.day_origin, vectors, network, index)
    return Ranker(history.cards, model, index, history.before(at).reviews)


def index_profile(
    folder: ProfileFolder,
    options: ModelOptions,
    history: History,
    name: ModelName,
    progress: Progress | None = None,
) -> Indexed:
    """The learner who has done these reviews. The default model stands in for one not yet ready."""
    # A ranking is many small steps, at each of which torch's threads would wait for a busy core.
    torch.set_num_threads(1)
    cards, network = history.cards, profile_network(folder, options)
    vectors, complete = profile_vectors(folder, options, cards.texts, progress, keep=True)
    index = PersistentIndex(vectors, str(network.mean.device), folder.neighbours)
    default = KarlModel(cards, history.day_origin, vectors, network, index)
    student, need = chosen(name, history, folder, options)
    learner = Ranker(
        cards, student or default, index, history.reviews, name if student else DEFAULT_MODEL
    )
    # A first ranking compiles and loads what it needs, which no request should wait for.
    for card_id in cards.ids[:1].tolist():
        learner.rank(RankRequest(0, [card_id], showing=card_id))
    return Indexed(learner, need if complete else "embeddings")


def train_profile(
    folder: ProfileFolder, options: ModelOptions, now: float, progress: Progress | None = None
) -> Trial:
    """Replaces the profile's weights if the trial is accepted."""
    with closing(Store(folder.store)) as store:
        review_count, _ = store.review_counts()
        history = store.history()
    vectors = profile_vectors(folder, options, history.cards.texts, progress).vectors
    version, prior = folder.weights_version(), _first_sound([folder.prior], options)
    current = profile_network(folder, options)
    trial = personalise(history.before(now), vectors, current, prior)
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
