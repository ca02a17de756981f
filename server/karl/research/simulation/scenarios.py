"""The scenarios in which queues are compared."""

from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from karl.arrays import Ints
from karl.history.history import Reviews
from karl.research.simulation.learner import SimulatedLearner

_DAYS_OF_NEW_CARDS = 210  # The usual pace gets through the unseen cards in this long.
_EXAM_DAYS_OF_NEW_CARDS = 20


@dataclass(frozen=True)
class Scenario:
    break_days: int
    days: int
    new_pace: int  # New cards a day, as a multiple of the usual number.
    time_share: float  # The daily time, as a share of what finishing every due card would take.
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
