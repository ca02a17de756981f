"""The product's own model, policy and ordering rules, as a queue for a simulated learner."""

from copy import deepcopy
from itertools import islice

import numpy as np

from karl.arrays import Ints
from karl.history.history import Reviews
from karl.models.interface import StudentModel
from karl.policies.answer_times import AnswerTimes
from karl.policies.scoring import Aim, scorer
from karl.research.simulation.baselines import due_cards
from karl.research.simulation.learner import SimulatedLearner
from karl.research.simulation.scenarios import RETENTION, Setting
from karl_shared.anki_data.records import DAY_SECONDS
from karl_shared.api.messages import Ranking
from karl_shared.scheduling.candidates import EARLY_SHARE, NEW, REVIEW, Candidate
from karl_shared.scheduling.ordering import Ranked, order_due, order_new
from karl_shared.scheduling.planning import new_card_quota
from karl_shared.scheduling.waits import Waits
from karl_shared.settings import NewCardSettings, PolicySettings

_WINDOW_DAYS = NewCardSettings.window_days or 1
_QUICKEST_SECONDS = 2  # No day gets through more cards than its time over this.


class KarlQueue:
    """It ranks once each morning, where the add-on ranks again after every answer.

    With `planned` it is "I have N minutes", or an exam's plan. Without, it orders the due cards.
    `model` has taken in the setting's past. A card's id is its row.
    """

    retention = RETENTION

    def __init__(
        self, setting: Setting, model: StudentModel, policy: PolicySettings, *, planned: bool
    ) -> None:
        self._setting, self._model, self._policy = setting, deepcopy(model), policy
        self._planned = planned
        self._times = AnswerTimes().after(setting.past)
        self._waits = Waits()
        self._due_picks = 0

    def order(self, learner: SimulatedLearner, unseen: Ints, seconds: float) -> Ints:
        due, early = due_cards(learner), self._early(learner)
        window = unseen[: _WINDOW_DAYS * self._setting.new_per_day]
        rows = np.concatenate([due, early, window])
        if not len(rows):
            return rows
        days_left = self._setting.learner.day + self._setting.scenario.days - learner.day
        exam = self._planned and self._setting.scenario.exam
        aims = [Aim(learner.now + days_left * DAY_SECONDS, rows)] if exam else []
        studied = np.flatnonzero(learner.seen)
        scores = scorer(self._policy, self._model, learner.now, studied, self._times, aims)(rows)
        best = scores.best_first()
        costs = self._times.study_seconds(rows, scores.recall, ~learner.seen[rows])
        ids, recall, score, cost = (part[best].tolist() for part in (rows, *scores, costs))
        ranked = Ranked(Ranking(ids, recall, score, [], cost), self._policy.name)

        count = self._setting.new_per_day
        if self._planned:
            offered = costs[len(rows) - len(window) :][:count].tolist()
            count = new_card_quota(seconds, offered, len(unseen) if exam else 0, days_left)
        picks = order_due(
            _candidates(due, REVIEW),
            ranked,
            early=_candidates(early, REVIEW),
            picks_so_far=self._due_picks,
        )
        most = int(min(seconds / _QUICKEST_SECONDS + 1, len(rows))) if seconds > 0 else 0
        reviews = [pick.card_id for pick in islice(picks, most)]
        return np.array(self._new_cards(window, ranked, count) + reviews, np.int64)

    def observe(self, reviews: Reviews) -> None:
        if len(reviews):
            self._model.observe(reviews)
            self._times = self._times.after(reviews)
            self._due_picks += int((~reviews.learning).sum())

    def _early(self, learner: SimulatedLearner) -> Ints:
        due, last = learner.due_days(RETENTION), learner.cards["last_day"]
        ripe = learner.day - last >= EARLY_SHARE * (due - last)
        return np.flatnonzero(learner.seen & (due > learner.day) & ripe & self._planned)

    def _new_cards(self, rows: Ints, ranked: Ranked, count: int) -> list[int]:
        def pace(first: int, second: int) -> int:
            return self._setting.new_per_day

        window, chosen = _candidates(rows, NEW), []
        for _ in range(min(count, len(window))):
            cards = list(window.values())
            late = self._waits.late_notes(cards, (), pace, _WINDOW_DAYS)
            card = window.pop(next(order_new(cards, ranked, late_notes=late)).card_id)
            self._waits.record(card, cards[: cards.index(card)], (), pace)
            chosen.append(card.id)
        return chosen


def _candidates(rows: Ints, queue: int) -> dict[int, Candidate]:
    return {row: Candidate(row, row, 1, queue, 0) for row in rows.tolist()}
