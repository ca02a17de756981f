"""The reviews that a learner has taken in, kept so that an undo costs the same in any history."""

from collections import deque
from typing import NamedTuple

import numpy as np

from karl.arrays import Bools
from karl.history.history import Reviews
from karl.models.interface import UNDO_DEPTH
from karl.policies.answer_times import AnswerTimes


class _Summary(NamedTuple):
    reviews: int
    studied: Bools
    times: AnswerTimes

    def after(self, reviews: Reviews) -> "_Summary":
        studied = self.studied.copy()
        studied[reviews.card] = True
        return _Summary(self.reviews + len(reviews), studied, self.times.after(reviews))


class ObservedReviews:
    def __init__(self, card_count: int, no_reviews: Reviews) -> None:
        self._none = no_reviews
        self._batches: list[Reviews] = []
        self._empty = self.summary = _Summary(0, np.zeros(card_count, bool), AnswerTimes())
        self._earlier = deque([self._empty], maxlen=3)  # Each a reach after the one before.

    def __len__(self) -> int:
        return self.summary.reviews

    @property
    def last_id(self) -> int:
        return int(self._batches[-1].ids[-1]) if self._batches else -1

    def add(self, reviews: Reviews) -> None:
        if len(reviews):
            self._batches.append(reviews)
            self.summary = self.summary.after(reviews)
            if len(self) >= self._earlier[-1].reviews + UNDO_DEPTH:
                self._earlier.append(self.summary)

    def latest(self, count: int) -> Reviews:
        parts: list[Reviews] = []
        for batch in reversed(self._batches):
            if count <= 0:
                break
            parts.append(batch[-count:])
            count -= len(batch)
        return Reviews.joined([self._none, *reversed(parts)])

    def drop_after(self, review_id: int) -> None:
        count = len(self)
        while self._batches and self.last_id > review_id:
            batch = self._batches.pop()
            kept = int(np.searchsorted(batch.ids, review_id, side="right"))
            self._batches += [batch[:kept]] if kept else []
            count -= len(batch) - kept
        while self._earlier and self._earlier[-1].reviews > count:
            self._earlier.pop()
        if not self._earlier:
            self._earlier.append(self._empty)
        start = self._earlier[-1]
        self.summary = start.after(self.latest(count - start.reviews))
