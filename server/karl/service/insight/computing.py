"""Works out the dashboard's figures from a profile's files, the quickest first. Imports torch."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from karl.arrays import Floats, Ints
from karl.device import resolve_device
from karl.history.history import History
from karl.history.store import Store
from karl.models.catalogue import default_family
from karl.models.interface import HindsightModel
from karl.retrieval.neighbours import StudiedIndex
from karl.service.insight.comparison import compare
from karl.service.insight.figures import Figures
from karl.service.insight.pairs import failed_pairs
from karl.service.insight.topics import find_clusters
from karl.service.options import ModelOptions
from karl.service.profiles.folders import ProfileFolder
from karl.service.profiles.indexing import profile_weights
from karl.service.profiles.vectors import profile_vectors
from karl_shared.anki_data.records import DAY_SECONDS
from karl_shared.api.insight_replies import Known

_MOST_POINTS, _MOST_CARDS = 60, 1500  # With more cards, a sample stands in.


def renewed(
    figures: Figures, folder: ProfileFolder, options: ModelOptions, now: float
) -> Iterator[Figures]:
    """Yields the figures each time that a part has been replaced. They are the default model's."""
    with closing(Store(folder.store)) as store:
        history = store.history().before(now)
    cards, device = history.cards, str(resolve_device(options.device))
    index = StudiedIndex(profile_vectors(folder, options, cards.texts).vectors, device)
    yield (figures := replace(figures, pairs=failed_pairs(history, index.vectors)))

    # Today's reviews count toward their own cards. What they say of the learner waits for tomorrow,
    # so that a sitting cannot move every card's figure.
    weights, today = profile_weights(folder), now - (now - history.day_origin) % DAY_SECONDS
    model = cast(HindsightModel, default_family(device, weights, index).fit([]).student(history))
    model.observe(history.before(today).reviews)
    studied = first_studied(history) < now
    clusters = find_clusters(cards, index.vectors, studied, partial(_usual, model, history, now))
    yield (figures := replace(figures, clusters=clusters))

    known = known_over_time(history, model, now)
    del model  # The comparison builds a state of its own.
    yield (figures := replace(figures, known=known))

    shipped = default_family(device, index=index, blind=True).fit([])
    yield replace(figures, comparison=compare(history, shipped))


def known_over_time(history: History, model: HindsightModel, now: float) -> list[Known]:
    """Counts the cards known now, and at the start of some past days, before their study."""
    reviews, origin, since = history.reviews, history.day_origin, first_studied(history)
    if not (since < now).any():
        return []
    first, today = (np.array([since.min(), now]) - origin) // DAY_SECONDS
    days = np.unique(np.linspace(first, today, _MOST_POINTS, endpoint=False) // 1)
    times, morning = [*(origin + days * DAY_SECONDS).tolist(), now], origin + today * DAY_SECONDS
    earlier = history.before(morning).reviews
    # Today's study is added exactly, since a sampled card would stand for many others.
    todays = np.unique(reviews.card[len(earlier) :])
    before_today = np.where(np.isin(np.arange(len(since)), todays) & (since >= morning), now, since)
    # One order for all days, so that their samples differ as little as they can.
    shuffled = np.random.default_rng(0).permutation(len(since))
    samples: list[tuple[float, Ints]] = [
        (at, shuffled[before_today[shuffled] < at][:_MOST_CARDS].copy()) for at in times
    ]
    samples.append((now, todays[before_today[todays] < now]))
    *recalls, unstudied = model.earlier_recall(earlier, samples)
    known = [
        recall.sum() * (before_today < at).sum() / max(len(recall), 1)
        for at, recall in zip(times, recalls, strict=True)
    ]
    known[-1] += _usual(model, history, now, todays).sum() - unstudied.sum()
    return [
        Known(at, int((since < at).sum()), float(n)) for at, n in zip(times, known, strict=True)
    ]


def first_studied(history: History) -> Floats:
    """Returns when each card was first studied, which may be before its history, or else inf."""
    began = history.cards.prior_at.clip(max=history.reviews.time[-1:].min(initial=np.inf))
    times = np.where(history.cards.prior_interval > 0, began, np.inf)
    np.minimum.at(times, history.reviews.card, history.reviews.time)
    return times


def _usual(model: HindsightModel, history: History, at: float, cards: Ints) -> Floats:
    return next(model.earlier_recall(history.reviews, [(at, cards)]))
