"""A student model with the reviews that it has taken in. It ranks for server and command line."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from karl.arrays import Bools, Floats, Ints
from karl.history.history import Cards, Reviews
from karl.history.store import Store
from karl.models.interface import UNDO_DEPTH, LiveModel
from karl.policies.answer_times import AnswerTimes
from karl.policies.look_alikes import answers_since_alike
from karl.policies.outlook import ExamProjection, played_cards
from karl.policies.scoring import Aim, scorer
from karl.service.profiles.observed import ObservedReviews
from karl_shared.api.messages import ALIKE_WITHIN, Outlook, OutlookRequest, Ranking, RankRequest
from karl_shared.settings import DEFAULT_MODEL, ModelName

if TYPE_CHECKING:
    from karl.models.karl import KarlModel

# A review dated further ahead than this waits for its time. Otherwise one row from a wrong
# clock would put every real answer out of order.
CLOCK_SLACK_SECONDS = 600
_FRESH_SECONDS = 1800  # An answer longer ago than this gives nothing away.


class Rankings(NamedTuple):
    now: Ranking
    after_pass: Ranking | None = None
    after_failure: Ranking | None = None


class Ranker:
    """Not safe to share between threads."""

    def __init__(
        self,
        cards: Cards,
        default: "KarlModel",
        reviews: Reviews,
        chosen: tuple[ModelName, LiveModel] | None = None,
    ) -> None:
        """With another model chosen to predict, the default one still finds similar cards."""
        self.cards, self.default = cards, default
        self.name, self.model = chosen or (DEFAULT_MODEL, default)
        self._models = [default, self.model] if chosen else [self.model]
        self._textless = np.array([not text for text in cards.texts], bool)
        self._taken = ObservedReviews(len(cards), reviews[:0])
        # Apart, so that undoing one of the latest does not replay the rest.
        self._take_in(reviews[:-UNDO_DEPTH])
        self._take_in(reviews[-UNDO_DEPTH:])
        self._true_until = self._taken.last_id  # The revlog is taken in, unchanged, up to this id.

    @property
    def studied(self) -> Bools:
        return self._taken.summary.studied

    @property
    def _times(self) -> AnswerTimes:
        return self._taken.summary.times

    def not_before_last_review(self, at: float) -> float:
        return max(at, self._taken.last_id / 1000)

    def revlog_changed(self, first_id: int) -> None:
        self._true_until = min(self._true_until, first_id - 1)

    def catch_up(self, store: Store, at: float) -> None:
        """Take in what the store has gained, replaying only if the past has changed."""
        until = int((at + CLOCK_SLACK_SECONDS) * 1000)
        self._true_until = min(self._true_until, until)
        if self._taken.last_id > self._true_until:
            self._taken.drop_after(self._true_until)
            count = len(self._taken)
            for model in self._models:
                model.observe(self._taken.latest(count - model.rewind(count)))
        # A card's earlier rows say whether it had been reset.
        rows = store.revlog_of_cards_reviewed(self._true_until, until)
        if len(rows):
            reviews = Reviews.from_records(rows, self.cards)
            reviews = reviews[reviews.ids > self._true_until]
            self._take_in(reviews.with_hints(store.hints(self._true_until)))
            self._true_until = int(rows[:, 0].max())

    def find_neighbours(self, card_ids: list[int]) -> None:
        """Ahead of need, as it is the slow part of a card's first ranking."""
        rows = self.cards.rows(card_ids)
        self.default.neighbours(rows[rows >= 0])

    def rank(self, request: RankRequest) -> Rankings:
        at = self.not_before_last_review(request.at)
        rows = self.cards.rows(request.card_ids)
        rows = rows[rows >= 0]
        exams = [Aim(exam.at, self.cards.rows(exam.card_ids)) for exam in request.exams]
        studied = np.flatnonzero(self.studied)
        score = scorer(request.policy, self.model, at, studied, self._times, exams)

        def ranking(recent: Ints) -> Ranking:
            if not len(rows):
                return Ranking([], [], [], [])
            scores = score(rows)
            order = scores.best_first()
            best, recall = rows[order], scores.recall[order]
            ids = self.cards.ids[best]
            return Ranking(
                card_ids=ids.tolist(),
                recall=recall.tolist(),
                score=scores.score[order].tolist(),
                textless=ids[self._textless[best]].tolist(),
                seconds=self._seconds(best, recall) if request.timed else [],
                alike=self._alike(best, recent[-ALIKE_WITHIN:]),
            )

        latest = self._taken.latest(ALIKE_WITHIN)
        recent = latest.card[latest.time > at - _FRESH_SECONDS]
        now = ranking(recent)
        if request.showing is None:
            return Rankings(now)
        showing = int(self.cards.rows([request.showing])[0])
        if showing < 0:
            return Rankings(now, now, now)
        if not self.studied[showing]:  # It will be, and `ranking` uses the new scorer.
            studied = np.append(studied, showing)
            score = scorer(request.policy, self.model, at, studied, self._times, exams)
        with self.model.supposing(showing, at, passed=True):
            after_pass = ranking(np.append(recent, showing))
        with self.model.supposing(showing, at, passed=False):
            after_failure = ranking(np.append(recent, showing))
        return Rankings(now, after_pass, after_failure)

    def outlook(self, request: OutlookRequest) -> Outlook:
        table = np.array(request.cards, np.int64).reshape(-1, 3)
        table = table[self.cards.rows(table[:, 0]) >= 0]
        if not len(table):
            return Outlook(0.0, 0.0, 0.0, 0)
        ids, due, interval = table[played_cards(len(table))].T
        rows = self.cards.rows(ids)
        distinct, places = np.unique(rows, return_inverse=True)
        recall = self.model.recall(distinct, self.not_before_last_review(request.exam_at))[places]
        played = rows, due.astype(float), interval.astype(float), recall
        return ExamProjection(
            request, request.deck_size or len(table), self._times, *played
        ).outlook()

    def _seconds(self, rows: Ints, recall: Floats) -> list[float]:
        return self._times.study_seconds(rows, recall, ~self.studied[rows]).round(1).tolist()

    def _alike(self, rows: Ints, recent: Ints) -> list[tuple[int, int]]:
        if not len(recent):
            return []
        ago = answers_since_alike(rows, self.default.neighbours(rows), self.cards.note, recent)
        ids = self.cards.ids[rows[ago > 0]]
        return list(zip(ids.tolist(), ago[ago > 0].tolist(), strict=True))

    def _take_in(self, reviews: Reviews) -> None:
        for model in self._models:
            model.observe(reviews)
        self._taken.add(reviews)
