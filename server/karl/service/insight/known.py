"""How many cards the learner knew over time, as today's model sees it. Imports torch."""

import numpy as np

from karl.arrays import Floats
from karl.history.history import History
from karl.models.karl.adapter import predict
from karl.models.karl.memory import Memory
from karl.models.karl.network import Network, inputs_at
from karl.models.karl.replay import Answers
from karl.retrieval.projection import Vectors
from karl.service.insight.replies import Known
from karl_shared.anki_data.records import DAY_SECONDS

_MOST_POINTS, _MOST_CARDS = 60, 1500  # With more cards, a sample stands in.


def known_over_time(
    history: History, vectors: Vectors, network: Network, habits: Floats, now: float
) -> list[Known]:
    """At the start of each of some days, before its study has lifted recall, and now."""
    reviews, origin = history.reviews, history.day_origin
    if not len(reviews):
        return []
    today = (now - origin) // DAY_SECONDS
    days = np.unique(np.linspace(history.days[0], today, _MOST_POINTS, endpoint=False) // 1)
    memory, none = Memory(history.cards, origin, vectors), np.empty(0, np.int64)
    # One order for all days, so that their samples differ as little as they can.
    shuffled = np.random.default_rng(0).permutation(len(history.cards))
    studied, taken, points = np.zeros(len(history.cards), bool), 0, []
    for at in [*(origin + days * DAY_SECONDS).tolist(), now]:
        news = reviews[taken : int(np.searchsorted(reviews.time, at))]
        memory.take_in(Answers.of(news), none, none)
        studied[news.card], taken = True, taken + len(news)
        rows, known = shuffled[studied[shuffled]][:_MOST_CARDS], 0.0
        if len(rows):
            features = memory.describe_on_usual_day(rows, at)  # One bad sitting loses no cards.
            recall = predict(network, inputs_at(features, np.array([[at]]), origin), habits)
            known = float(recall.mean() * studied.sum())
        points.append(Known(at, int(studied.sum()), known))
    return points
