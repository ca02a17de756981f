"""A student model with the reviews that it has taken in. It ranks for server and command line."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from karl.arrays import Ints
from karl.history.history import Cards, Reviews
from karl.history.store import Store
from karl.policies.answer_times import AnswerTimes
from karl.policies.scoring import Scores, scorer
from karl_shared.messages import Ranking, RankRequest

if TYPE_CHECKING:
    from karl.models.karl import KarlModel

# A review dated further ahead than this waits for its time. Otherwise one row from a wrong
# clock would put every real answer out of order.
CLOCK_SLACK_SECONDS = 600


class Rankings(NamedTuple):
    now: Ranking
    after_pass: Ranking | None = None
    after_failure: Ranking | None = None


class Learner:
    """Not safe to share between threads."""

    def __init__(self, cards: Cards, model: "KarlModel", reviews: Reviews) -> None:
        self._cards = cards
        self._model = model
        self._textless = np.array([not text for text in cards.texts], bool)
        self._start(reviews)
        self._true_until = self._last_id  # The revlog is taken in, and unchanged, up to this id.

    def revlog_changed(self, first_id: int) -> None:
        self._true_until = min(self._true_until, first_id - 1)

    def catch_up(self, store: Store, at: float) -> None:
        """Take in what the store has gained, replaying only if the past has changed."""
        until = int((at + CLOCK_SLACK_SECONDS) * 1000)
        self._true_until = min(self._true_until, until)
        if self._last_id > self._true_until:
            first, *rest = self._batches
            known = first + sum(rest, first[:0])
            self._model.forget()
            self._start(known[known.ids <= self._true_until])
        # A card's earlier rows say whether it had been reset.
        rows = store.revlog_of_cards_reviewed(self._true_until, until)
        if len(rows):
            reviews = Reviews.from_records(rows, self._cards)
            self._observe(reviews[reviews.ids > self._true_until])
            self._true_until = int(rows[:, 0].max())

    def rank(self, request: RankRequest) -> Rankings:
        at = max(request.at, self._last_id / 1000)
        rows = self._cards.rows(request.card_ids)
        rows = rows[rows >= 0]
        score = scorer(request.policy, self._model, at, np.flatnonzero(self._studied), self._times)
        now = self._ranking(rows, score)
        if request.showing is None:
            return Rankings(now)
        showing = int(self._cards.rows([request.showing])[0])
        if showing < 0:
            return Rankings(now, now, now)
        with self._model.supposing(showing, at, passed=True):
            after_pass = self._ranking(rows, score)
        with self._model.supposing(showing, at, passed=False):
            after_failure = self._ranking(rows, score)
        return Rankings(now, after_pass, after_failure)

    def _ranking(self, rows: Ints, score: Callable[[Ints], Scores]) -> Ranking:
        if not len(rows):
            return Ranking([], [], [], [])
        scores = score(rows)
        order = scores.best_first()
        ids = self._cards.ids[rows[order]]
        return Ranking(
            card_ids=ids.tolist(),
            recall=scores.recall[order].tolist(),
            score=scores.score[order].tolist(),
            textless=ids[self._textless[rows[order]]].tolist(),
        )

    def _start(self, reviews: Reviews) -> None:
        self._batches = [] if len(reviews) else [reviews]
        self._studied = np.zeros(len(self._cards), bool)
        self._times = AnswerTimes()
        self._last_id = -1
        self._observe(reviews)

    def _observe(self, reviews: Reviews) -> None:
        if len(reviews):
            self._model.observe(reviews)
            self._batches.append(reviews)
            self._studied[reviews.card] = True
            self._times = self._times.after(reviews)
            self._last_id = int(reviews.ids[-1])
