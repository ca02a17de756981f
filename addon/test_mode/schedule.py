"""Where a test stands, and which card is next. Both follow from the revlog, and so from undo."""

import json
import math
from collections import Counter
from random import Random

from anki.collection import Collection
from anki.utils import ids2str

from ..karl_shared.anki_data.decks import database
from ..karl_shared.anki_data.records import DAY_SECONDS
from ..karl_shared.experiment_report import ARMS, CARDS_A_DAY, POST_TEST, SET_SIZE, Arm
from ..karl_shared.scheduling.ordering import Ranked
from .experiment import Experiment, Item, Trial


class Schedule:
    """The test's present day and its remaining cards, valid until the collection changes."""

    def __init__(self, col: Collection, experiment: Experiment) -> None:
        self._experiment = experiment
        self._items = {item.card_id: item for item in experiment.items}
        self.trials = experiment.kept_trials(col)
        # Asking for the day unburies after a rollover, so it comes before the cards are read.
        self.days_since_start = col.sched.today - experiment.first_day
        rows = database(col).all(
            f"select id, odid, data from cards where id in {ids2str(self._items)} and +queue >= 0"
        )
        self._card_data = {card: data for card, _, data in rows}  # Only cards that can be shown.
        self.in_filtered_deck = any(home for _, home, _ in rows)

        last = self.trials[-1].response if self.trials else None
        self.day = last.test_day if last else 1
        self._open = self._open_on(self.day)
        # This is not `>`, since a clock that was wrongly ahead must not hold the test up.
        new_day = last and self.days_since_start != last.days_since_start
        if new_day and not self.left and self.day < POST_TEST:
            self.day += 1
            self._open = self._open_on(self.day)

    @property
    def done(self) -> int:
        return self._answered_on(self.day).total()

    @property
    def left(self) -> int:
        return sum(min(self._owed(arm, self.day), len(self._open[arm])) for arm in ARMS)

    @property
    def is_over(self) -> bool:
        return self.day == POST_TEST and bool(self.done) and not self.left

    def is_open(self, card_id: int) -> bool:
        item = self._items[card_id]
        return item in self._open[item.arm]

    def undone(self) -> Trial | None:
        """Returns the answer that the latest undo took back, if it can be given again today."""
        trials = self._experiment.trials
        later = trials[trials.index(self.trials[-1]) + 1 :] if self.trials else trials
        today = (self.day, self.days_since_start)
        for trial in later:
            when = trial.response.test_day, trial.response.days_since_start
            if when == today and self.is_open(trial.card_id):
                return trial
        return None

    def is_ranked_by(self, ranked: Ranked | None) -> bool:
        """Both sets wait for the ranking, so that a wait does not give a card's set away."""
        if self.day == POST_TEST:
            return True
        return bool(ranked and ranked.place.keys() >= self._card_data.keys())

    def next_item(self, ranked: Ranked | None) -> Item:
        """Picks from a set drawn at random. A card must be left, and `is_ranked_by` must hold."""
        rng = Random(f"{self._experiment.id} {self.day} {self.done}")
        arms = [arm for arm in ARMS if self._open[arm]]
        [arm] = rng.choices(arms, [self._owed(arm, self.day) for arm in arms])
        shuffled = rng.sample(self._open[arm], len(self._open[arm]))
        if self.day == POST_TEST:
            return shuffled[0]
        if arm == "fsrs":
            return min(shuffled, key=self._due_by_fsrs)
        assert ranked
        return min(shuffled, key=lambda item: ranked.place[item.card_id])

    def _due_by_fsrs(self, item: Item) -> float:
        """Returns when Anki's memory state puts its recall at 90%. An unseen card is due first."""
        answers = [trial.review_id for trial in self.trials if trial.card_id == item.card_id]
        if not answers:
            return -math.inf
        stability = json.loads(self._card_data[item.card_id] or "{}").get("s", 0)
        return answers[-1] / 1000 + stability * DAY_SECONDS

    def _answered_on(self, day: int) -> Counter[Arm]:
        return Counter(
            self._items[t.card_id].arm for t in self.trials if t.response.test_day == day
        )

    def _owed(self, arm: Arm, day: int) -> int:
        return max(0, (SET_SIZE if day == POST_TEST else CARDS_A_DAY) - self._answered_on(day)[arm])

    def _open_on(self, day: int) -> dict[Arm, list[Item]]:
        answered = {trial.card_id for trial in self.trials if trial.response.test_day == day}
        waiting = [self._items[card] for card in sorted(self._card_data) if card not in answered]
        owing = [arm for arm in ARMS if self._owed(arm, day)]
        return {arm: [item for item in waiting if item.arm == arm and arm in owing] for arm in ARMS}
