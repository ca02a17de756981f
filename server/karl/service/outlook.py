"""The expected score in an exam, found by playing the days until then against the model."""

from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from karl.arrays import Floats, Ints
from karl.history.history import Cards, Reviews
from karl.models.fsrs_dynamics import DEFAULT_PARAMETERS, next_stability
from karl.models.interface import StudentModel
from karl.policies.answer_times import AnswerTimes
from karl.policies.scoring import Aim, scorer
from karl_shared.candidates import EARLY_SHARE
from karl_shared.messages import Outlook, OutlookRequest
from karl_shared.ordering import OVERDUE_EVERY
from karl_shared.planning import new_card_quota
from karl_shared.records import AGAIN, DAY_SECONDS, GOOD
from karl_shared.settings import PolicySettings

_MOST_CARDS, _MOST_SITTINGS = 600, 45  # Beyond these, a sample of cards and of days stands in.
_USUAL_DIFFICULTY = 5.0


@dataclass(frozen=True)
class Rehearsal:
    """It works on copies of `model`, which nothing else may change meanwhile."""

    model: StudentModel
    cards: Cards
    times: AnswerTimes
    request: OutlookRequest

    def outlook(self) -> Outlook:
        table = np.array(self.request.cards, np.int64).reshape(-1, 3)
        table[:, 0] = self.cards.rows(table[:, 0])
        table = table[table[:, 0] >= 0]
        if not len(table):
            return Outlook(0.0, 0.0, 0.0, 0)
        kept = np.sort(np.random.default_rng(0).permutation(len(table))[:_MOST_CARDS])
        sample, share = table[kept], len(kept) / len(table)
        with_plan, unseen = self._play(sample, share, planned=True)
        without_plan, _ = self._play(sample, share, planned=False)
        no_study = self._score(self.model, sample[:, 0], sample[:, 2])
        return Outlook(with_plan, without_plan, no_study, round(unseen / share))

    def _play(self, table: Ints, share: float, *, planned: bool) -> tuple[float, int]:
        """The score, and how many cards are still unseen. Both ways meet the same luck."""
        request, model = self.request, deepcopy(self.model)
        rows, due, interval = table[:, 0].copy(), table[:, 1] * 1.0, table[:, 2] * 1.0
        luck = np.random.default_rng(0).random((len(rows), _MOST_SITTINGS))
        studies = np.zeros(len(rows), np.int64)
        days = max(1, round((request.exam_at - request.at) / DAY_SECONDS + 0.49))
        sittings = min(days, _MOST_SITTINGS)
        scale = share * days / sittings  # From a real day's amounts to a sitting's.
        spare_seconds, spare_new = 0.0, 0.5
        for sitting in range(sittings):
            day = sitting * days // sittings
            at, unseen = request.at + day * DAY_SECONDS, interval == 0
            aims = [Aim(request.exam_at, rows)]
            recall, score = scorer(PolicySettings(), model, at, rows[~unseen], self.times, aims)(
                rows
            )
            costs = self.times.study_seconds(rows, recall, unseen)
            spare_seconds = min(spare_seconds, 0) + request.seconds_a_day * scale
            spare_new = spare_new % 1 + request.new_per_day * scale
            new = np.flatnonzero(unseen)[: int(spare_new)]
            late = np.flatnonzero(~unseen & (due <= day))
            reviews = late[np.argsort(due[late], kind="stable")]
            if planned:
                left = sittings - sitting
                new = new[: new_card_quota(spare_seconds, costs[new].tolist(), unseen.sum(), left)]
                ripe = interval - (due - day) >= EARLY_SHARE * interval
                reviews = _by_value(reviews, np.flatnonzero(~unseen & ripe & request.early), score)
            order = np.concatenate([new, reviews[: int(request.reviews_per_day * scale + 0.5)]])
            chosen = order[costs[order].cumsum() - costs[order] < spare_seconds]
            spare_seconds -= costs[chosen].sum()

            passed = luck[chosen, studies[chosen]] < recall[chosen]
            studies[chosen] += 1
            if len(chosen):
                model.observe(_answers(rows[chosen], passed, unseen[chosen], at))
            for card, rating in zip(chosen, np.where(passed, GOOD, AGAIN), strict=True):
                # At Anki's usual retention, an interval is about the card's stability.
                elapsed = max(1.0, interval[card] - (due[card] - day))
                state = interval[card], _USUAL_DIFFICULTY, elapsed, rating
                interval[card] = max(1, round(next_stability(DEFAULT_PARAMETERS, *state)))
            due[chosen] = day + interval[chosen]
        return self._score(model, rows, interval), int((interval == 0).sum())

    def _score(self, model: StudentModel, rows: Ints, interval: Floats | Ints) -> float:
        recall = model.recall(np.ascontiguousarray(rows), self.request.exam_at)
        return float((recall * (interval > 0)).mean())


def _by_value(due: Ints, early: Ints, score: Floats) -> Ints:
    """Best first, and one in ten the longest overdue."""
    offered = np.union1d(due, early)
    best = offered[np.argsort(-score[offered], kind="stable")]
    turns = np.concatenate([np.arange(len(best)), (OVERDUE_EVERY - 1) * np.arange(1, len(due) + 1)])
    merged = np.concatenate([best, due])[np.argsort(turns, kind="stable")]
    return merged[np.sort(np.unique(merged, return_index=True)[1])]


def _answers(rows: Ints, passed: np.ndarray, unseen: np.ndarray, at: float) -> Reviews:
    """With a passed learning step after each new or failed card."""
    stepped = rows[unseen | ~passed]
    card = np.concatenate([rows, stepped])
    rating = np.concatenate([np.where(passed, GOOD, AGAIN), np.full(len(stepped), GOOD)])
    time = at + np.linspace(0, 1200, len(card))
    never = np.zeros(len(card), bool)
    untimed = np.full(len(card), np.nan)
    return Reviews((time * 1000).astype(np.int64), card, time, rating, untimed, never, never)
