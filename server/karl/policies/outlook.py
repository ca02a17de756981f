"""The expected score in an exam, found by playing out the days until then.

The model says what each card's recall would be with no more study. FSRS's equations then carry
each card on from there, since a model that is fed its own guesses drifts.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from karl.arrays import Bools, Floats, Ints
from karl.compiled import compiled
from karl.models.fsrs_dynamics import DEFAULT_PARAMETERS as W
from karl.models.fsrs_dynamics import next_difficulty, next_stability, retrievability
from karl.models.interface import Forecast
from karl.policies.answer_times import AnswerTimes
from karl.policies.scores import AFTER_EXAM_DAYS, exam_gains
from karl_shared.anki_data.records import AGAIN, DAY_SECONDS, GOOD
from karl_shared.api.messages import Outlook, OutlookRequest
from karl_shared.scheduling.candidates import EARLY_SHARE
from karl_shared.scheduling.ordering import OVERDUE_EVERY
from karl_shared.scheduling.planning import new_card_quota

PLAYED_CARDS = 2000  # A larger deck is sampled, and a smaller one repeated to even out luck.
_MOST_SITTINGS = 120  # Further off than this, a sitting stands for several days.
_FIRST_DIFFICULTY = 6.0


def played_cards(count: int) -> Ints:
    """Places in a deck, in order."""
    return np.arange(PLAYED_CARDS) * count // PLAYED_CARDS


@dataclass(frozen=True)
class ExamProjection:
    """The arrays are over the played cards. Days count from today."""

    request: OutlookRequest
    deck_size: int
    times: AnswerTimes
    rows: Ints
    due: Floats
    interval: Floats  # Anki's, or 0 for an unseen card.
    unstudied: Floats  # The model's recall at the exam. For an unseen card, at its first answer.

    def outlook(self) -> Outlook:
        with_plan, unseen = self._play(planned=True)
        without_plan, _ = self._play(planned=False)
        without_study = float((self.unstudied * (self.interval > 0)).mean())
        return Outlook(with_plan, without_plan, without_study, round(unseen * self.deck_size))

    def _play(self, *, planned: bool) -> tuple[float, float]:
        """The score, and the share of cards still unseen. Both ways meet the same luck."""
        request, due, interval = self.request, self.due.copy(), self.interval.copy()
        exam = (request.exam_at - request.at) / DAY_SECONDS
        last = np.minimum(due - interval, -0.5)
        stability = _stability_for(self.unstudied, exam - last) * (interval > 0)
        luck = np.random.default_rng(0).random((len(due), _MOST_SITTINGS))
        studies = np.zeros(len(due), np.int64)
        difficulty = np.full(len(due), _FIRST_DIFFICULTY)

        days = max(1, int(np.ceil(exam - 0.5)))
        sittings = min(days, _MOST_SITTINGS)
        scale = len(due) / self.deck_size * days / sittings  # From a day's amounts to a sitting's.
        seconds, new_room = 0.0, 0.5
        for sitting in range(sittings):
            day, unseen = sitting * days // sittings, interval == 0
            recall = np.where(unseen, self.unstudied, _recall(stability, day - last))
            costs = self.times.study_seconds(self.rows, recall, unseen)
            outcomes = _studied(stability, difficulty, day - last)
            seconds = min(seconds, 0) + request.seconds_a_day * scale
            new_room = new_room % 1 + request.new_per_day * scale
            new = np.flatnonzero(unseen)[: int(new_room)]
            late = np.flatnonzero(~unseen & (due <= day))
            reviews: Ints = late[np.argsort(due[late], kind="stable")]
            if planned:
                left = sittings - sitting
                new = new[: new_card_quota(seconds, costs[new].tolist(), unseen.sum(), left)]
                ahead = exam - day + np.array([0, AFTER_EXAM_DAYS])
                left_alone = _recall(stability[:, None], ahead + (day - last)[:, None])
                answered = (_recall(s[:, None], ahead) for s in outcomes)
                later = Forecast(recall, left_alone, *answered)
                ripe = ~unseen & (day - last >= EARLY_SHARE * interval) & request.early
                reviews = _by_value(reviews, ripe, exam_gains(later, unseen) / costs)
            order = np.concatenate([new, reviews[: int(request.reviews_per_day * scale + 0.5)]])
            chosen = order[costs[order].cumsum() - costs[order] < seconds]
            seconds -= costs[chosen].sum()

            failed = (luck[chosen, studies[chosen]] >= recall[chosen]).astype(int)
            studies[chosen] += 1
            stability[chosen] = outcomes[failed, chosen]
            # At Anki's usual retention, an interval is the stability that Anki believes in.
            believed = _studied(interval[chosen], difficulty[chosen], day - last[chosen])
            interval[chosen] = believed[failed, np.arange(len(chosen))].round().clip(min=1)
            lapsed = chosen[failed > 0]
            difficulty[lapsed] = [next_difficulty(W, value, AGAIN) for value in difficulty[lapsed]]
            last[chosen], due[chosen] = day, day + interval[chosen]
        seen = interval > 0
        return float((_recall(stability, exam - last) * seen).mean()), float((~seen).mean())


def _by_value(due: Ints, early: Bools, score: Floats) -> Ints:
    """Best first, and one in ten the longest overdue."""
    offered = np.union1d(due, np.flatnonzero(early))
    best = offered[np.argsort(-score[offered], kind="stable")]
    turns = np.concatenate([np.arange(len(best)), (OVERDUE_EVERY - 1) * np.arange(1, len(due) + 1)])
    merged = np.concatenate([best, due])[np.argsort(turns, kind="stable")]
    return merged[np.sort(np.unique(merged, return_index=True)[1])]


def _recall(stability: Floats, elapsed: Floats) -> Floats:
    curve: Any = retrievability.py_func  # Uncompiled, it takes whole arrays.
    return curve(W, stability.clip(min=1e-12), elapsed.clip(min=0))


def _stability_for(recall: Floats, elapsed: Floats) -> Floats:
    power = -1 / W[20]
    return elapsed * (0.9**power - 1) / (recall.clip(0.02, 0.9999) ** power - 1)


@compiled
def _studied(stability: Floats, difficulty: Floats, elapsed: Floats) -> Floats:
    """Stability as [passed or failed, card], once any learning step is passed too."""
    after = np.empty((2, len(stability)))
    for card, before in enumerate(stability):
        for failed, rating in enumerate((GOOD, AGAIN)):
            result = next_stability(W, before, difficulty[card], elapsed[card], rating)
            if failed or before == 0:
                result = next_stability(W, result, difficulty[card], 0.0, GOOD)
            after[failed, card] = result
    return after
