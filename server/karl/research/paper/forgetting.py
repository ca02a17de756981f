"""Figure 3: what studying one card does to the forgetting curve of a related one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from karl.arrays import Floats
from karl.history.history import Cards, History
from karl.models.baselines.states import supposed
from karl.models.family import Fitted
from karl_shared.anki_data.records import DAY_SECONDS, CardRecord

CARDS = {
    "studied": "Who was the twentieth president of the United States?",
    "related": "Who was the sixteenth president of the United States?",
    "unrelated": "Name the enzyme that unwinds DNA during replication.",
}
SECOND_STUDY = 10
DAYS = np.array([*range(SECOND_STUDY + 1), *range(SECOND_STUDY, 21)])  # That day comes twice.
_MOST_LEARNERS = 30


def forgetting_curves(fitted: Fitted, histories: Sequence[History]) -> Floats:
    """Returns the learners' mean recall as [card, day]. The first card is failed on day 0, which
    follows a learner's last review, and passed on day `SECOND_STUDY`."""
    chosen = histories[:: (len(histories) - 1) // _MOST_LEARNERS + 1]
    return np.mean([_curves(fitted, _with_the_cards(history)) for history in chosen], axis=0)


def _curves(fitted: Fitted, history: History) -> Floats:
    student, cards = fitted.student(history), len(history.cards) - np.arange(len(CARDS), 0, -1)
    student.observe(history.reviews)
    curves = []
    times = history.reviews.time[-1] + (1 + DAYS) * DAY_SECONDS
    for passed, later in zip((False, True), np.split(times, 2), strict=True):
        student.observe(supposed(cards[:1], later[0], passed=passed))
        curves.append(student.forecast(cards, later[0], later).unstudied)
    return np.hstack(curves)


def _with_the_cards(history: History) -> History:
    """Appends the figure's cards to the reviewed ones. The rest need not be embedded."""
    reviewed, rows = np.unique(history.reviews.card, return_inverse=True)
    sides = [(history.cards.fronts[row], history.cards.backs[row]) for row in reviewed]
    sides += [(front, "") for front in CARDS.values()]
    cards = Cards.from_records(CardRecord(n, n, 0, 0, 0, *both, 0) for n, both in enumerate(sides))
    return History(cards, replace(history.reviews, card=rows), history.day_origin)
