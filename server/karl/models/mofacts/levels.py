"""Turns cards and reviews into the rows and trials of equation 1."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from karl.arrays import Floats, Ints
from karl.history.history import Cards, History, Reviews
from karl.models.mofacts.equation import Trials
from karl_shared.anki_data.records import DAY_SECONDS, MOST_HINT_SYLLABLES

LongTerm = Literal["item", "answer"]  # Where practice difficulty and failures are counted.
_USUAL_SECONDS = 8.0  # Stands in for an answer's unknown duration.
_SEMESTER_SECONDS = 182 * DAY_SECONDS
_MOST_SEMESTERS = 20


def card_rows(cards: Cards, long_term: LongTerm) -> Ints:
    """Returns memory rows as [card, level]. Row 0 is the student; items and answers follow."""
    items = np.arange(1, len(cards) + 1)
    numbers: dict[str | int, int] = {}
    # A card with no back shares its answer with none.
    keys = (" ".join(back.casefold().split()) or row for row, back in enumerate(cards.backs))
    answers = np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)
    answers += len(cards) + 1
    counted = items if long_term == "item" else answers
    return np.stack([np.zeros_like(items), answers, items, counted], axis=1)


def shown_at(reviews: Reviews) -> Floats:
    return reviews.time - np.nan_to_num(reviews.seconds, nan=_USUAL_SECONDS)


def trials_of(reviews: Reviews, rows: Ints) -> Trials:
    hint = reviews.hint.clip(0, MOST_HINT_SYLLABLES).astype(np.int64)
    answered = np.array(reviews.time, np.float64)
    return Trials(rows[reviews.card], shown_at(reviews), answered, reviews.passed, hint)


class Pool(NamedTuple):
    """The trials of many learners, who share no row."""

    trials: Trials
    later: Ints  # How many of its learner's trials follow each.
    semester: Ints  # Half-years before its learner's last trial.

    @classmethod
    def of(cls, histories: Sequence[History], long_term: LongTerm) -> "Pool":
        """Every history must have a review."""
        parts, first_row = [], 0
        for history in histories:
            rows, time = card_rows(history.cards, long_term) + first_row, history.reviews.time
            semester = ((time[-1] - time) // _SEMESTER_SECONDS).clip(0, _MOST_SEMESTERS)
            later = np.arange(len(time))[::-1]
            parts.append((*trials_of(history.reviews, rows), later, semester.astype(np.int64)))
            first_row = rows.max() + 1
        *columns, later, semester = map(np.concatenate, zip(*parts, strict=True))
        return cls(Trials(*columns), later, semester)
