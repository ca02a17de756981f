"""Exports in each released format. Add to them, and never change one. The cards are made up."""

from pathlib import Path

import numpy as np

from karl.research.sources import Learners
from tests.study_records import CREATED


def test_the_first_format_opens():
    [learner] = Learners([Path(__file__).with_name("export-1.parquet")])
    history = learner.history
    cards, reviews = history.cards, history.reviews
    assert learner.name == "f28d0537668c2f48e6a709f2f3cdc66e"
    assert history.fingerprint == "32448a77ddee"
    assert cards.fronts == ["mbwa", "dog", "naïve 猫"]
    assert cards.backs == ["dog", "mbwa", ""]
    assert [group.tolist() for group in (cards.note, cards.deck, cards.template)] == [
        [0, 0, 1],
        [0, 0, 1],
        [0, 1, 0],
    ]
    assert (reviews.time - CREATED).tolist() == [100, 86_399, 86_401, 400_000]
    assert (history.days - history.days[0]).tolist() == [0, 0, 1, 4]
    assert reviews.card.tolist() == [2, 0, 2, 2]
    assert reviews.rating.tolist() == [1, 4, 3, 2]
    assert np.nan_to_num(reviews.seconds).tolist() == [4, 0, 4, 4]
    assert reviews.learning.tolist() == [True, True, False, True]
    assert reviews.after_reset.tolist() == [False, False, False, True]
    assert cards.prior_interval.tolist() == cards.prior_at.tolist() == [0, 0, 0]
    assert reviews.hint.tolist() == [0, 0, 1, 0]
