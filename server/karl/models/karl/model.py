"""The default student model."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from karl.arrays import Floats, Ints
from karl.history.history import Cards, History, Reviews
from karl.models.interface import Forecast
from karl.models.karl import features as kernels
from karl.models.karl.features import Features, empty_features, layout_of
from karl.models.karl.network import Inputs, Network, inputs_at
from karl.models.karl.state import empty_state
from karl.retrieval.neighbours import Neighbours, StudiedIndex
from karl_shared.records import AGAIN, GOOD

_NO_REVIEWS = (np.empty(0, np.int64), np.empty(0), np.empty(0, np.int64), np.empty(0))


class KarlModel:
    def __init__(self, cards: Cards, day_origin: float, vectors: Floats, network: Network) -> None:
        self.network = network
        self._cards, self._day_origin = cards, day_origin
        self._index = StudiedIndex(vectors)
        self._layout = layout_of(cards, vectors)
        self.forget()

    def forget(self) -> None:
        """Return to a learner with no reviews."""
        self._state = empty_state(self._cards, self._day_origin)

    def observe(self, reviews: Reviews) -> None:
        kernels.observe_all(
            self._state, reviews.card, reviews.time, reviews.rating, reviews.seconds
        )

    def recall(self, cards: Ints, at: float) -> Floats:
        return self._curves(self._features(cards, self._neighbours(cards)), np.array([at]))[:, 0]

    def forecast(self, cards: Ints, now: float, times: Floats) -> Forecast:
        near = self._neighbours(cards)
        curves = [self._curves(self._features(cards, near), times)]
        for rating in (GOOD, AGAIN):
            out = empty_features(len(cards))
            kernels.describe_answered(
                self._state, self._layout, cards, float(now), rating, near, out
            )
            curves.append(self._curves(out, times))
        return Forecast(*curves)

    @contextmanager
    def supposing(self, card: int, at: float, *, passed: bool) -> Iterator[None]:
        state = self._state
        touched = [(state.cards, [card]), (state.pools, state.pools_of[card]), (state.learner, [0])]
        saved = [table[rows] for table, rows in touched]
        rating = GOOD if passed else AGAIN
        kernels.observe_all(
            state, np.array([card]), np.array([float(at)]), np.array([rating]), np.array([np.nan])
        )
        try:
            yield
        finally:
            for (table, rows), before in zip(touched, saved, strict=True):
                table[rows] = before

    def _neighbours(self, cards: Ints) -> Neighbours:
        count = self._state.learner["studied"][0]
        return self._index.search(cards, self._state.studied[:count], np.full(len(cards), count))

    def _features(self, cards: Ints, near: Neighbours) -> Features:
        out = empty_features(len(cards))
        kernels.replay(
            self._state,
            self._layout,
            *_NO_REVIEWS,
            cards,
            np.zeros(len(cards), np.int64),
            near,
            out,
        )
        return out

    def _curves(self, features: Features, times: Floats) -> Floats:
        return predict(self.network, inputs_at(features, np.asarray(times)[None], self._day_origin))


@torch.inference_mode()
def predict(network: Network, inputs: Inputs) -> Floats:
    on_device = Inputs(*(column.to(network.mean.device) for column in inputs))
    return network(on_device).mean(0).cpu().double().sigmoid().numpy()


def past_inputs(history: History, vectors: Floats, asked: Ints, known: Ints) -> Inputs:
    cards, reviews = history.cards, history.reviews
    first = np.sort(np.unique(reviews.card, return_index=True)[1])
    rows = reviews.card[asked]
    near = StudiedIndex(vectors).search(rows, reviews.card[first], np.searchsorted(first, known))
    out = empty_features(len(asked))
    kernels.replay(
        empty_state(cards, history.day_origin),
        layout_of(cards, vectors),
        reviews.card,
        reviews.time,
        reviews.rating,
        reviews.seconds,
        rows,
        known,
        near,
        out,
    )
    return inputs_at(out, reviews.time[asked, None], history.day_origin)
