"""The scenarios in which queues are compared, and one run through a scenario."""

from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from karl.arrays import Ints
from karl.history.history import Reviews
from karl.research.simulation.learner import SimulatedLearner

RETENTION = 0.9  # Anki's default.
DAYS_AFTER = 90
_DAYS_OF_NEW_CARDS = 210  # The usual pace gets through the unseen cards in this long.
_EXAM_DAYS_OF_NEW_CARDS = 20


@dataclass(frozen=True)
class Scenario:
    break_days: int
    days: int
    new_pace: int  # As a multiple of the usual.
    time_share: float  # Of what finishing every due card would take. The baselines have this.
    exam: bool = False

    @property
    def keeps_up(self) -> bool:
        return self.time_share >= 1 and not self.exam


SCENARIOS = {
    "backlog": Scenario(break_days=60, days=90, new_pace=0, time_share=0.5),
    "steady": Scenario(break_days=0, days=90, new_pace=1, time_share=1.0),
    "exam": Scenario(break_days=0, days=30, new_pace=2, time_share=1.0, exam=True),
}


@dataclass(frozen=True)
class InitialState:
    """A scenario on the morning of its first day."""

    scenario: Scenario
    learner: SimulatedLearner
    past: Reviews
    new_cards: Ints  # The unseen cards that may be introduced, in the user's order.
    new_per_day: int


class Queue(Protocol):
    @property
    def retention(self) -> float:
        """The desired retention, which sets Anki's intervals."""

    def order(self, learner: SimulatedLearner, unseen: Ints, seconds: float) -> Ints:
        """Returns today's cards. Study stops where the time runs out."""

    def observe(self, reviews: Reviews) -> None: ...


class Result(NamedTuple):
    minutes: float  # Spent a day, which may be less than was on offer.
    known: float  # The sum of true recall: on the exam's day, or else the mean over the days.
    known_after: float  # DAYS_AFTER days after study ends.
    known_mean: float
    hard_known: float  # The mean recall, at the end, of the hardest fifth of the cards.
    pass_rate: float  # Of reviews, without learning steps.
    overdue_p95: float  # In days, at the end, among all studied cards.
    overdue_max: float


def usual_pace(learner: SimulatedLearner) -> int:
    return -(-int((~learner.seen).sum()) // _DAYS_OF_NEW_CARDS)


def initial_state(
    scenario: Scenario, learner: SimulatedLearner, past: Reviews, pace: int
) -> InitialState:
    learner = deepcopy(learner)
    learner.rest(scenario.break_days)
    new_per_day = scenario.new_pace * pace
    new_cards = np.flatnonzero(~learner.seen)
    if scenario.exam:
        new_cards = new_cards[: _EXAM_DAYS_OF_NEW_CARDS * new_per_day]
    return InitialState(scenario, learner, past, new_cards, new_per_day)


def run(initial: InitialState, queue: Queue, seconds: float) -> Result:
    """Study for `seconds` a day. The last card's overrun is taken from the next day."""
    learner, days = deepcopy(initial.learner), initial.scenario.days
    known, spent, overrun, passes, tests = [], 0.0, 0.0, 0, 0
    for _ in range(days):
        unseen = initial.new_cards[~learner.seen[initial.new_cards]]
        today = seconds - overrun
        reviews = learner.study_day(queue.order(learner, unseen, today), today)
        queue.observe(reviews)
        spent += reviews.seconds.sum()
        overrun = max(reviews.seconds.sum() - today, 0)
        passes += int(reviews.passed[~reviews.learning].sum())
        tests += int((~reviews.learning).sum())
        known.append(learner.true_recall().sum())
    overdue = (learner.day - learner.due_days(queue.retention))[learner.seen].clip(min=0)
    hidden = learner.cards["hidden"]
    hard = hidden >= np.quantile(hidden, 0.8)
    hard_known = learner.true_recall()[hard].mean()
    learner.rest(DAYS_AFTER)
    return Result(
        minutes=float(spent / days / 60),
        known=float(known[-1] if initial.scenario.exam else np.mean(known)),
        known_after=float(learner.true_recall().sum()),
        known_mean=float(np.mean(known)),
        hard_known=float(hard_known),
        pass_rate=passes / max(tests, 1),
        overdue_p95=float(np.quantile(overdue, 0.95)),
        overdue_max=float(overdue.max()),
    )
