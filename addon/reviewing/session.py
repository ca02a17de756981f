"""A study of limited time: the most valuable cards that fit, be they due, early or new."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import cycle, islice
from typing import NamedTuple

from ..karl_shared.anki_data.decks import RemainingLimits
from ..karl_shared.scheduling.candidates import REVIEW, Candidate
from ..karl_shared.scheduling.ordering import EARLY, Ranked, order_due
from ..karl_shared.scheduling.planning import new_card_quota, new_card_room
from .eligibility import Eligibility
from .rankings import PrefetchedRankings

_NEW_CARDS_END = 0.7  # Of the time, which leaves the rest for their learning steps.


@dataclass
class Session:
    start: float
    seconds: float
    unseen_in_exam: int = 0
    days_to_exam: int = 1
    topic: frozenset[int] | None = None  # The notes that it keeps to, for as long as they take.
    _latest: float = field(default=0, init=False)
    # These are set at the first pick.
    _new_quota: int | None = field(default=None, init=False)
    _new_allowed: int = field(default=0, init=False)
    _new_left_at_start: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        self._latest = self.start

    def seconds_left(self, now: float) -> float:
        self.start -= max(0, self._latest - now)  # A clock that is set back adds no time.
        self._latest = now
        return self.start + self.seconds - now

    def farewell(self, now: float) -> str:
        if self.topic:
            return "That is all of this topic for now, within today's limits."
        if self.seconds_left(now) < 60:
            return "Your time is up."
        return "No more cards are worth studying now, within today's limits."

    def wants_new(
        self, forecast: PrefetchedRankings, ranked: Ranked, rules: Eligibility, now: float
    ) -> bool:
        """New cards are spread evenly, or come at once when the review limit is running out."""
        root = rules.tree.decks[rules.tree.root]
        if self._new_quota is None:
            costs = self._new_costs(forecast, ranked, rules)
            self._new_quota, self._new_allowed = self._quota(costs), len(costs)
            self._new_left_at_start = root.new_left
        done = self._new_done(rules)
        owed = self._new_quota - done
        crowded = rules.tree.new_uses_review_limit and root.reviews_left <= owed
        turn = (done + 0.5) / max(self._new_quota, 1) * _NEW_CARDS_END * self.seconds
        return owed > 0 and (crowded or now - self.start >= turn)

    def has_new(self, rules: Eligibility) -> bool:
        return self._new_done(rules) < self._new_allowed

    def preview(self, forecast: PrefetchedRankings, rules: Eligibility) -> "Preview":
        """What the session would hold if the ranking stayed as it is."""
        ranked, costs = forecast.now, self._new_costs(forecast, forecast.now, rules)
        quota = self._quota(costs)
        costs, spare = costs[:quota], costs[quota:]
        left, room = self.seconds - sum(costs), rules.review_room()
        if rules.tree.new_uses_review_limit:
            room.take(Counter({rules.tree.root: len(costs)}))
        kinds: Counter[bool] = Counter()
        off = {card.id: card for card in forecast.snapshot.candidates.off_due}
        due = forecast.due | off
        for pick in order_due(due, ranked, early=forecast.early):
            seconds = ranked.seconds_of(pick.card_id)
            if seconds > left or not room.of(rules.tree.root):
                break
            card = due.get(pick.card_id) or forecast.early[pick.card_id]
            if room.take(Counter([card.deck_id])):
                left -= seconds
                kinds[pick.policy == EARLY] += 1
        for seconds in spare:  # Time that reviews cannot fill goes to more new cards.
            if seconds <= left and room.take(Counter([rules.tree.root])):
                left -= seconds
                costs.append(seconds)
        waiting = len(due) - kinds[False]
        full = not room.of(rules.tree.root)
        return Preview(kinds[False], kinds[True], len(costs), waiting, self.seconds - left, full)

    def _new_costs(
        self, forecast: PrefetchedRankings, ranked: Ranked, rules: Eligibility
    ) -> list[float]:
        """Of today's new cards. As in Anki, a backlog holds them back, but not before an exam."""
        room = RemainingLimits(rules.tree, dict(rules.new_room.left))
        if self.unseen_in_exam:
            room = new_card_room(rules.tree, today=True)
        candidates = forecast.snapshot.candidates
        costs = [
            ranked.seconds_of(card.id) for card in candidates.new if room.take_one(card.deck_id)
        ]
        # A long sitting may go beyond the window, whose cards then stand for the rest.
        beyond = min(candidates.new_today - len(candidates.new), room.of(rules.tree.root))
        return costs + list(islice(cycle(costs), max(0, beyond)))

    def _quota(self, costs: list[float]) -> int:
        return new_card_quota(self.seconds, costs, self.unseen_in_exam, self.days_to_exam)

    def _new_done(self, rules: Eligibility) -> int:
        """By Anki's own count, which follows undo."""
        return self._new_left_at_start - rules.tree.decks[rules.tree.root].new_left


class Preview(NamedTuple):
    due: int
    early: int
    new: int
    due_left: int
    seconds: float
    limit_reached: bool


def spares_the_limit(
    forecast: PrefetchedRankings, ranked: Ranked, rules: Eligibility
) -> Callable[[Candidate], bool]:
    """Whether a card leaves room for every due card that is worth more, if it is an early one."""

    def spares(card: Candidate) -> bool:
        if card.id not in forecast.early:
            return True
        ahead = filter(
            None, map(forecast.due.get, ranked.ranking.card_ids[: ranked.place[card.id]])
        )
        room = rules.review_room()
        room.take(
            Counter(
                other.deck_id for other in ahead if other.queue == REVIEW and rules.allows(other)
            )
        )
        return room.of(card.deck_id) > 0

    return spares
