"""Works out a profile's figures from its files, the quickest first. Imports torch."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np

from karl.history.store import Store
from karl.models.karl import KarlModel, load_weights
from karl.service.insight.comparison import compare
from karl.service.insight.figures import Figures
from karl.service.insight.known import known_over_time
from karl.service.insight.pairs import failed_pairs
from karl.service.insight.topics import find_clusters
from karl.service.options import ModelOptions
from karl.service.profiles import indexing
from karl.service.profiles.folders import ProfileFolder
from karl.service.profiles.vectors import profile_vectors


def renewed(
    figures: Figures, folder: ProfileFolder, options: ModelOptions, now: float
) -> Iterator[Figures]:
    """Yields as each part is replaced."""
    with closing(Store(folder.store)) as store:
        history = store.history().before(now)
    vectors = profile_vectors(folder, options, history.cards.texts).vectors
    cards, network = history.cards, indexing.profile_network(folder, options)

    model = KarlModel(cards, history.day_origin, vectors, network)
    yield (figures := replace(figures, pairs=failed_pairs(history, model.vectors)))

    model.observe(history.reviews)
    studied = np.bincount(history.reviews.card, minlength=len(cards)) > 0
    clusters, habits = find_clusters(cards, model.vectors, studied, model, now), model.habits
    del model  # Each of the later parts builds its own state.
    yield (figures := replace(figures, clusters=clusters))

    known = known_over_time(history, vectors, network, habits, now)
    yield (figures := replace(figures, known=known))

    shipped = load_weights(device=options.device, blind_to=history.fingerprint)
    yield replace(figures, comparison=compare(history, vectors, shipped))
