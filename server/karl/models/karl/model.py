"""The default student model, live."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from karl.arrays import Floats, Ints
from karl.cores import in_parts
from karl.history.history import Cards, Reviews
from karl.models.interface import UNDO_DEPTH, Forecast
from karl.models.karl.adapter import BATCH, OnlineAdapter, predict, predict_batch
from karl.models.karl.features import Features
from karl.models.karl.memory import Checkpoint, Memory
from karl.models.karl.network import Network, inputs_at
from karl.models.karl.replay import Answers
from karl.retrieval.neighbours import Neighbours, StudiedIndex
from karl.retrieval.projection import Vectors
from karl_shared.anki_data.records import AGAIN, GOOD

# Beyond the checkpoints for undo, a few are kept this many reviews apart, since a sync may bring
# reviews that are older than those already taken in.
_OLD_CHECKPOINTS, _CHECKPOINT_SPACING = 8, 512


class KarlModel:
    """A `LiveModel`, `EditableModel` and `HindsightModel`."""

    def __init__(
        self,
        cards: Cards,
        day_origin: float,
        vectors: Vectors,
        network: Network,
        index: StudiedIndex | None = None,
    ) -> None:
        """`index`, if given, must be of the same vectors."""
        self._network = network
        index = index or StudiedIndex(vectors, str(network.mean.device))
        self._memory = Memory(cards, day_origin, index)
        self._adapter = OnlineAdapter()
        self._checkpoints: list[tuple[OnlineAdapter, Checkpoint]] = []

    def observe(self, reviews: Reviews) -> None:
        if not len(reviews):
            return
        before = self._adapter.count
        if before:
            self._add_checkpoint(np.unique(reviews.card))
        first = OnlineAdapter.first_needed(before + len(reviews))
        self._adapter = OnlineAdapter(first) if first > before else copy.deepcopy(self._adapter)
        asked = np.arange(self._adapter.count - before, len(reviews))
        inputs = self._memory.take_in(Answers.of(reviews), asked, asked)
        self._adapter.learn(self._network, inputs, reviews.passed[asked])

    def rewind(self, count: int) -> int:
        while self._adapter.count > count and self._checkpoints:
            self._adapter, checkpoint = self._checkpoints.pop()
            self._memory.restore(checkpoint)
        if self._adapter.count > count:
            self._adapter = OnlineAdapter()
            self._memory.clear()
        return self._adapter.count

    def update_cards(self, cards: Cards) -> None:
        self._memory.update_cards(cards)

    def recall(self, cards: Ints, at: float) -> Floats:
        return self._curves(self._memory.describe(np.array(cards, np.int64)), np.array([at]))[:, 0]

    def earlier_recall(
        self, reviews: Reviews, asked: Sequence[tuple[float, Ints]]
    ) -> Iterator[Floats]:
        memory, taken = self._memory.emptied(), 0
        for at, cards in asked:
            new = reviews[taken : int(np.searchsorted(reviews.time, at))]
            memory.take_in_only(Answers.of(new))
            taken += len(new)
            yield self._curves(memory.describe_on_usual_day(cards, at), np.array([at]))[:, 0]

    def forecast(self, cards: Ints, now: float, times: Floats) -> Forecast:
        def fill(part: slice) -> None:
            near = Neighbours(found.cards[part], found.similarity[part])
            as_it_is, answered = self._memory.describe_outcomes(rows[part], near, now)
            left[part] = self._curves(as_it_is, np.array([now, *times]))
            inputs = inputs_at(answered, np.asarray(times)[None], self._memory.day_origin)
            studied[:, part] = predict_batch(self._network, inputs, self._adapter.latest[1:])

        rows = np.array(cards, np.int64)
        left, studied = np.empty((len(rows), 1 + len(times))), np.empty((2, len(rows), len(times)))
        found = self._memory.neighbours(rows)
        in_parts(fill, len(rows), BATCH)
        return Forecast(left[:, 0], left[:, 1:], *studied)

    @contextmanager
    def supposing(self, card: int, at: float, *, passed: bool) -> Iterator[None]:
        answer = int(card), float(at), GOOD if passed else AGAIN, np.nan
        answers = Answers(*(np.array([part]) for part in answer))
        checkpoint, in_use = self._memory.checkpoint(answers.card), self._adapter.in_use
        self._memory.take_in_only(answers)
        self._adapter.in_use = self._adapter.latest
        try:
            yield
        finally:
            self._memory.restore(checkpoint)
            self._adapter.in_use = in_use

    def _add_checkpoint(self, rows: Ints) -> None:
        self._checkpoints.append((self._adapter, self._memory.checkpoint(rows)))
        if len(self._checkpoints) >= UNDO_DEPTH + 2:
            beyond_undo = slice(-UNDO_DEPTH - 2, -UNDO_DEPTH)
            (adapter, older), (next_adapter, newer) = self._checkpoints[beyond_undo]
            if next_adapter.count - adapter.count < _CHECKPOINT_SPACING:
                self._checkpoints[beyond_undo] = [(adapter, older.extended(newer))]
        del self._checkpoints[: -UNDO_DEPTH - _OLD_CHECKPOINTS]

    def _curves(self, features: Features, times: Floats) -> Floats:
        inputs = inputs_at(features, np.asarray(times)[None], self._memory.day_origin)
        return predict(self._network, inputs, self._adapter.in_use)
