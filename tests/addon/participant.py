"""Takes test mode's test on a plain collection, as its dialog and Anki's reviewer would."""

import time
from random import Random

from addon.test_mode.matching import read_pool
from tests.addon.plain_reviewer import PlainReviewer, build_answer
from tests.collection_builder import pass_a_day
from tests.live_server import wait_for


class Participant(PlainReviewer):
    """Its clock starts in the past, and moves only with answers and days."""

    def __init__(self, col, home):
        self.now = time.time() - 20 * 86_400
        super().__init__(col, home, clock=lambda: self.now)

    @property
    def runner(self):
        return self.controller.open_test_mode()

    @property
    def arms(self):
        return {item.card_id: item.arm for item in self.runner.experiment.items}

    @property
    def report(self):
        return self.runner.experiment.report(self.col)

    def begin(self, search="", seed=0):
        self.runner.pool = read_pool(self.col, search)
        self._attend(self.runner.can_begin)
        self.runner.begin(
            self.controller.test_ranking, self.controller.settings.model, Random(seed)
        )
        self.runner.dialog_open = False
        self.controller.refresh()

    def sit(self, *, wait=True):
        """The first card of a sitting, or None."""
        self.controller.leave_reviewer()
        if wait:
            self._attend(self.runner.schedule().is_ranked_by)
        self.runner.dialog_open, self.runner.sitting = False, True
        return self.show()

    def answer(self, ease=3, *, seconds=4, wait=True):
        self.now += seconds
        self.runner.answer_shown()
        self.now += 2
        self.controller.answer(
            self.answer_now(self.queued.cards[0], ease), self.col.sched.answer_card
        )
        return self.show(wait=wait)

    def answer_now(self, entry, ease):
        answer = build_answer(self.col, entry, ease)
        answer.answered_at_millis = int(self.now * 1000)
        return answer

    def sleep(self, days=1):
        for _ in range(days):
            self.now += 86_400
            pass_a_day(self.col)
        self.reopen()

    def _attend(self, is_ready):
        def ready():
            self.controller.refresh()
            self.link.catch_up()
            return is_ready(self.controller.test_ranking)

        self.runner.dialog_open = True
        wait_for(ready, "a ranking", seconds=120)
