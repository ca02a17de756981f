"""The reviews that a ranker has taken in, kept so that an undo costs the same in any history."""

from typing import NamedTuple

import numpy as np

from karl.arrays import Ints
from karl.history.history import Reviews
from karl.models.interface import UNDO_DEPTH
from karl.policies.answer_times import AnswerTimes


class _Summary(NamedTuple):
    reviews: int
    studied: Ints  # Cards in the order of their first review.
    times: AnswerTimes

    def after(self, reviews: Reviews) -> "_Summary":
        new = reviews.card[~np.isin(reviews.card, self.studied)]
        studied = np.append(self.studied, new[np.sort(np.unique(new, return_index=True)[1])])
        return _Summary(self.reviews + len(reviews), studied, self.times.after(reviews))


class ObservedReviews:
    def __init__(self, no_reviews: Reviews) -> None:
        self._none = no_reviews
        self._batches: list[Reviews] = []
        self.summary = _Summary(0, no_reviews.card, AnswerTimes())
        # Kept are the empty summary, the first batch's for a sync, and the latest three for undo.
        self._earlier = [self.summary]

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
                del self._earlier[2:-3]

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
        while self._earlier[-1].reviews > count:
            self._earlier.pop()
        start = self._earlier[-1]
        self.summary = start.after(self.latest(count - start.reviews))
