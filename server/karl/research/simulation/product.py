"""The product's own model, policy and ordering rules, as a queue for a simulated learner."""

from copy import deepcopy
from itertools import islice

import numpy as np

from karl.arrays import Ints
from karl.history.history import Reviews
from karl.models.interface import StudentModel
from karl.policies.answer_times import AnswerTimes
from karl.policies.day_plan import Day, planner_for
from karl.policies.scoring import Aim, scorer
from karl.research.simulation.baselines import due_cards
from karl.research.simulation.learner import SimulatedLearner
from karl.research.simulation.scenarios import RETENTION, Setting
from karl_shared.anki_data.decks import UNLIMITED
from karl_shared.anki_data.records import DAY_SECONDS
from karl_shared.scheduling.candidates import EARLY_SHARE
from karl_shared.scheduling.planner import Choice, TimeBudget
from karl_shared.scheduling.waits import Progress
from karl_shared.settings import PolicySettings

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
        self._progress = Progress()
        self._plan: list[Choice] = []

    def order(self, learner: SimulatedLearner, unseen: Ints, seconds: float) -> Ints:
        """It goes on past the expected end of the time, as the learner may be quicker."""
        day = Day(
            due_cards(learner), self._early(learner), unseen, self._setting.new_per_day, UNLIMITED
        )
        if seconds <= 0 or not len(rows := day.offered):
            return np.empty(0, np.int64)
        days_left = self._setting.learner.day + self._setting.scenario.days - learner.day
        exam = self._planned and self._setting.scenario.exam
        aims = [Aim(learner.now + days_left * DAY_SECONDS, rows)] if exam else []
        studied = np.flatnonzero(learner.seen)
        scores = scorer(self._policy, self._model, learner.now, studied, self._times, aims)(rows)
        costs = self._times.study_seconds(rows, scores.recall, ~learner.seen[rows])
        budget = (
            TimeBudget(seconds, len(unseen) if exam else 0, days_left) if self._planned else None
        )
        planner = planner_for(day, scores, costs, self._progress, budget)
        most = int(min(seconds / _QUICKEST_SECONDS + 1, len(rows)))
        self._plan = list(islice(planner.play(overtime=True), most))
        return np.array([choice.card.id for choice in self._plan], np.int64)

    def observe(self, reviews: Reviews) -> None:
        if len(reviews):
            self._model.observe(reviews)
            self._times = self._times.after(reviews)
            self._progress = self._plan[len(np.unique(reviews.card)) - 1].progress

    def _early(self, learner: SimulatedLearner) -> Ints:
        due, last = learner.due_days(RETENTION), learner.cards["last_day"]
        ripe = learner.day - last >= EARLY_SHARE * (due - last)
        return np.flatnonzero(learner.seen & (due > learner.day) & ripe & self._planned)
