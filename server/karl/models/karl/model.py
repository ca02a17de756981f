"""The default student model, live."""

import copy
from collections.abc import Iterator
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
    """A `StudentModel`. Cards whose vector is zero count as having no text."""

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
        self._memory = Memory(cards, day_origin, vectors, index)
        self._habits = OnlineAdapter()
        self._checkpoints: list[tuple[OnlineAdapter, Checkpoint]] = []

    @property
    def vectors(self) -> Floats:
        return self._memory._index.vectors

    @property
    def habits(self) -> Floats:
        return self._habits.in_use

    def observe(self, reviews: Reviews) -> None:
        if not len(reviews):
            return
        turn = self._habits.turn
        if turn:
            self._add_checkpoint(np.unique(reviews.card))
        first = OnlineAdapter.first_needed(turn + len(reviews))
        self._habits = OnlineAdapter(first) if first > turn else copy.deepcopy(self._habits)
        asked = np.arange(self._habits.turn - turn, len(reviews))
        inputs = self._memory.take_in(Answers.of(reviews), asked, asked)
        self._habits.learn(self._network, inputs, reviews.passed[asked])

    def rewind(self, count: int) -> int:
        """Forget all but the first `count` reviews, or fewer. Returns how many are left."""
        while self._habits.turn > count and self._checkpoints:
            self._habits, checkpoint = self._checkpoints.pop()
            self._memory.restore(checkpoint)
        if self._habits.turn > count:
            self._habits = OnlineAdapter()
            self._memory.clear()
        return self._habits.turn

    def update_cards(self, cards: Cards) -> None:
        self._memory.update_cards(cards)

    def recall(self, cards: Ints, at: float) -> Floats:
        rows = np.array(cards, np.int64)
        features = self._memory.describe(rows, self.neighbours(rows))
        return self._curves(features, np.array([at]), self._habits.in_use)[:, 0]

    def forecast(self, cards: Ints, now: float, times: Floats) -> Forecast:
        def fill(part: slice) -> None:
            near = Neighbours(found.cards[part], found.similarity[part])
            as_it_is, answered = self._memory.describe_outcomes(rows[part], near, now)
            left[part] = self._curves(as_it_is, np.array([now, *times]), self._habits.in_use)
            inputs = inputs_at(answered, np.asarray(times)[None], self._memory.day_origin)
            studied[:, part] = predict_batch(self._network, inputs, self._habits.latest[1:])

        rows = np.array(cards, np.int64)
        left, studied = np.empty((len(rows), 1 + len(times))), np.empty((2, len(rows), len(times)))
        found = self.neighbours(rows)
        in_parts(fill, len(rows), BATCH)
        return Forecast(left[:, 0], left[:, 1:], *studied)

    @contextmanager
    def supposing(self, card: int, at: float, *, passed: bool) -> Iterator[None]:
        answer = int(card), float(at), GOOD if passed else AGAIN, np.nan
        answers, none = Answers(*(np.array([part]) for part in answer)), np.empty(0, np.int64)
        checkpoint, in_use = self._memory.checkpoint(answers.card), self._habits.in_use
        self._memory.take_in(answers, none, none)
        self._habits.in_use = self._habits.latest
        try:
            yield
        finally:
            self._memory.restore(checkpoint)
            self._habits.in_use = in_use

    def neighbours(self, cards: Ints) -> Neighbours:
        """The studied cards that inform each card's prediction."""
        return self._memory.neighbours(cards)

    def _add_checkpoint(self, rows: Ints) -> None:
        self._checkpoints.append((self._habits, self._memory.checkpoint(rows)))
        if len(self._checkpoints) >= UNDO_DEPTH + 2:
            beyond_undo = slice(-UNDO_DEPTH - 2, -UNDO_DEPTH)
            (adapter, older), (next_adapter, newer) = self._checkpoints[beyond_undo]
            if next_adapter.turn - adapter.turn < _CHECKPOINT_SPACING:
                self._checkpoints[beyond_undo] = [(adapter, older.extended(newer))]
        del self._checkpoints[: -UNDO_DEPTH - _OLD_CHECKPOINTS]

    def _curves(self, features: Features, times: Floats, habits: Floats) -> Floats:
        inputs = inputs_at(features, np.asarray(times)[None], self._memory.day_origin)
        return predict(self._network, inputs, habits)
