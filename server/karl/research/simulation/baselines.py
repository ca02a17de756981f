"""What Anki offers: an order of the due cards, and a desired retention."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from karl.arrays import Floats, Ints
from karl.history.history import Reviews
from karl.research.simulation.learner import SimulatedLearner
from karl.research.simulation.scenarios import RETENTION, Setting, run

DEFAULT, LOWER_RETENTION = "due-date", "lower-retention"
_LOWEST_RETENTION = 0.7  # Anki allows no less.
_BISECTIONS = 6

# Lowest first. Ties, and the default order, go by due date and then at random.
_SORT_KEYS: dict[str, Callable[[SimulatedLearner], Floats]] = {
    DEFAULT: lambda learner: np.zeros(len(learner.cards)),
    "easiest-first": lambda learner: learner.cards["difficulty"],
    "highest-retrievability": lambda learner: -learner.anki_recall(),
    "lowest-retrievability": lambda learner: learner.anki_recall(),
}
BASELINES = (*_SORT_KEYS, LOWER_RETENTION)


def due_cards(learner: SimulatedLearner, retention: float = RETENTION) -> Ints:
    """Longest overdue first."""
    days = learner.due_days(retention)
    due = np.flatnonzero(learner.seen & (days <= learner.day))
    return due[np.lexsort((learner.cards["fuzz"][due] * 1e6 % 1, days[due]))]


@dataclass(frozen=True)
class AnkiQueue:
    """New cards come first, so that a short day never costs a baseline its new cards."""

    name: str
    new_per_day: int
    retention: float = RETENTION

    def order(self, learner: SimulatedLearner, unseen: Ints, seconds: float) -> Ints:
        due = due_cards(learner, self.retention)
        due = due[np.argsort(_SORT_KEYS[self.name](learner)[due], kind="stable")]
        return np.concatenate([unseen[: self.new_per_day], due])

    def observe(self, reviews: Reviews) -> None:
        pass


def baseline(name: str, setting: Setting, seconds: float) -> AnkiQueue:
    if name != LOWER_RETENTION:
        return AnkiQueue(name, setting.new_per_day)
    # With hindsight: the highest retention whose due cards fit the time, all cards rescheduled.
    low, high = _LOWEST_RETENTION, RETENTION
    if seconds_to_keep_up(setting, high) <= seconds:
        low = high
    for _ in range(_BISECTIONS if low < high else 0):
        middle = (low + high) / 2
        fits = seconds_to_keep_up(setting, middle) <= seconds
        low, high = (middle, high) if fits else (low, middle)
    return AnkiQueue(DEFAULT, setting.new_per_day, low)


def seconds_to_keep_up(setting: Setting, retention: float = RETENTION) -> float:
    """A day, on average."""
    return 60 * run(setting, AnkiQueue(DEFAULT, setting.new_per_day, retention), np.inf).minutes


def keep_up(learner: SimulatedLearner, days: int, new_per_day: int) -> Reviews:
    """Study as Anki's defaults ask, to give the learner a recent past."""
    queue = AnkiQueue(DEFAULT, new_per_day)
    first, *rest = (
        learner.study_day(queue.order(learner, np.flatnonzero(~learner.seen), np.inf), np.inf)
        for _ in range(days)
    )
    return sum(rest, first)
