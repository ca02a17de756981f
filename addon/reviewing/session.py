"""A timed sitting: its clock, and a preview of the cards that will fit."""

from collections import Counter
from typing import NamedTuple

from ..karl_shared.scheduling.limits import DailyLimits
from ..karl_shared.scheduling.ordering import EARLY
from ..karl_shared.scheduling.planner import Planner, TimeBudget
from ..karl_shared.scheduling.progress import Progress
from .rankings import PrefetchedRankings


class Preview(NamedTuple):
    due: int
    early: int
    new: int
    due_left: int
    seconds: float
    limit_reached: bool


class Session:
    """With a `topic`, it keeps to those notes, for as long as they take."""

    def __init__(
        self, start: float, budget: TimeBudget, topic: frozenset[int] | None = None
    ) -> None:
        self.start = self._latest = start
        self.budget, self.topic = budget, topic

    def elapsed(self, now: float) -> float:
        self.start -= max(0, self._latest - now)  # A clock that is set back adds no time.
        self._latest = now
        return now - self.start

    def seconds_left(self, now: float) -> float:
        return self.budget.seconds - self.elapsed(now)

    def farewell(self, now: float) -> str:
        if self.topic:
            return "That is all of this topic for now, within today's limits."
        if self.seconds_left(now) < 60:
            return "Your time is up."
        return "No more cards are worth studying now, within today's limits."

    def preview(
        self, rankings: PrefetchedRankings, limits: DailyLimits, progress: Progress
    ) -> Preview:
        candidates, ranked = rankings.snapshot.candidates, rankings.now
        planner = Planner(candidates, ranked, limits, progress, self.budget)
        picks = [choice.pick for choice in planner.play()]
        kinds = Counter(EARLY if pick.policy == EARLY else pick.kind for pick in picks)
        due_left = len(candidates.due) + len(candidates.off_due) - kinds["due"]
        seconds = sum(ranked.seconds_of(pick.card_id) for pick in picks)
        full = not limits.total.of(limits.tree.root)
        return Preview(kinds["due"], kinds[EARLY], kinds["new"], due_left, seconds, full)
