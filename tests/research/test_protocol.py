import itertools
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from karl.history.history import History
from karl.models.catalogue import family_of
from karl.models.family import Setup
from karl.models.karl.family import Family, Options
from karl.models.loss import calibration_error, log_loss
from karl.models.protocol import (
    SAME_DAY,
    SEEN,
    UNSCORED,
    UNSEEN,
    bands,
    blocks,
    day_starts,
    review_kinds,
)
from karl.research.evaluation import auc, estimate, predict
from karl_shared.anki_data.records import AGAIN, DAY_SECONDS, GOOD
from tests.made_up_learner import made_up_learner, with_reviews
from tests.models import students
from tests.study_records import CARDS, CREATED, review

HISTORY, VECTORS = made_up_learner(cards=300, reviews=1500, pass_rate=0.4)
SETUP = Setup(Path("unused"), "cpu")


class WithMadeUpVectors(Family):
    def vectors(self, history):
        return VECTORS


PREDICTORS = {
    "karl": partial(predict, WithMadeUpVectors(Options(), SETUP)),
    "fsrs": partial(predict, family_of("fsrs", SETUP)),
}


def test_kinds_of_review():
    hour, day = 3600, DAY_SECONDS
    rows = [
        review(1, CREATED + 1, kind=0),
        review(2, CREATED + 2, kind=1),
        review(1, CREATED + 23 * hour, kind=0),
        review(1, CREATED + 25 * hour),
        review(1, CREATED + 2 * day, kind=3, factor=0),  # A preview.
        review(999, CREATED + 3 * day),  # Of a deleted card.
        review(1, CREATED + 4 * day, ease=0, kind=4, factor=0),  # A reset.
        review(2, CREATED + 4 * day + 1, ease=0, kind=4),  # A due date set by hand.
        review(1, CREATED + 5 * day, kind=0),
        review(2, CREATED + 6 * day),
    ]
    kinds = review_kinds(History.from_records(CARDS, rows, CREATED))
    assert kinds.tolist() == [UNSEEN, UNSCORED, SAME_DAY, SEEN, UNSCORED, SEEN]
    assert [(b.start, b.stop) for b in blocks(13)] == [(2, 4), (4, 6), (6, 8), (8, 10), (10, 13)]


@pytest.mark.parametrize("model", PREDICTORS)
@pytest.mark.parametrize("place", [505, 1010], ids=["as a block starts", "after fine-tuning"])
def test_a_prediction_knows_nothing_of_its_review_or_later_ones(model, place):
    reviews, rng = HISTORY.reviews, np.random.default_rng(0)
    since, after = np.arange(1500) >= place, np.arange(1500) > place
    changed = with_reviews(
        HISTORY,
        rating=np.where(since, np.where(reviews.passed, AGAIN, GOOD), reviews.rating),
        seconds=np.where(since, 59.0, reviews.seconds),
        card=np.where(after, rng.integers(300, size=1500), reviews.card),
        time=reviews.time + 500 * after,
    )
    for before, now in zip(PREDICTORS[model](HISTORY), PREDICTORS[model](changed), strict=True):
        assert np.isfinite(before[: place + 1]).sum() > 50
        assert now[~after] == pytest.approx(before[~after], abs=1e-5, nan_ok=True)
        assert np.nanmax(abs(now - before)[after]) > 0.1


@pytest.mark.parametrize("model", PREDICTORS)
def test_a_mornings_prediction_knows_nothing_of_its_day(model):
    starts = day_starts(HISTORY)
    today = starts == starts[1000]  # A block begins in the course of this day.
    assert today[999]
    flipped = np.where(HISTORY.reviews.passed, AGAIN, GOOD)
    changed = with_reviews(HISTORY, rating=np.where(today, flipped, HISTORY.reviews.rating))
    asked = today & (review_kinds(HISTORY) != SAME_DAY)
    before, now = (PREDICTORS[model](each).p_day_start[asked] for each in (HISTORY, changed))
    assert now == pytest.approx(before, abs=1e-5, nan_ok=True)


@pytest.mark.parametrize("model", [*PREDICTORS, "hlr", "leitner", "sm2", "mofacts"])
def test_a_forecast_ahead_knows_nothing_after_the_cards_previous_review(model):
    predictor = PREDICTORS.get(model) or partial(predict, family_of(model, SETUP))
    students.assert_ahead_is_blind_to_later_reviews(predictor, HISTORY)


def test_fsrs_knows_as_much_ahead_as_just_before():
    p, _, p_ahead = PREDICTORS["fsrs"](HISTORY)
    np.testing.assert_array_equal(p_ahead, p)


def test_bands_of_gap_and_breaks():
    days = {1: [0, 0, 1, 8, 39, 140], 2: [0, 2, 10, 24, 39, 40, 140]}  # 13 idle days, 14, then 99.
    order = sorted((day, card) for card in days for day in days[card])
    rows = [review(card, CREATED + day * DAY_SECONDS + n) for n, (day, card) in enumerate(order)]
    found = bands(History.from_records(CARDS, rows, CREATED))
    assert {name: [order[n] for n in np.flatnonzero(band)] for name, band in found.items()} == {
        "gap_1": [(1, 1), (40, 2)],
        "gap_2_to_7": [(2, 2), (8, 1)],
        "gap_8_to_30": [(10, 2), (24, 2), (39, 2)],
        "gap_31_to_100": [(39, 1), (140, 2)],
        "gap_over_100": [(140, 1)],
        "after_break": [(39, 1), (39, 2), (140, 1), (140, 2)],
    }


def test_the_time_that_an_answer_took_does_not_show_through_its_timestamp():
    place = (
        np.flatnonzero((review_kinds(HISTORY) == SEEN)[1:] & (np.diff(HISTORY.days) == 0))[-1] + 1
    )
    quick = replace(HISTORY, reviews=HISTORY.reviews[: place + 1])
    slow = with_reviews(quick, time=quick.reviews.time + 50 * (np.arange(place + 1) == place))
    one, other = (PREDICTORS["karl"](history).p[place] for history in (quick, slow))
    assert one == pytest.approx(other, abs=2e-4)


@given(
    st.lists(
        st.tuples(st.booleans(), st.sampled_from([0.1, 0.5, 0.9]), st.integers(-1, 1)), min_size=1
    )
)
def test_auc_counts_pairs_within_groups(rows):
    scores = [
        0.5 + 0.5 * np.sign(a[1] - b[1])
        for a, b in itertools.permutations(rows, 2)
        if a[0] and not b[0] and a[2] == b[2]
    ]
    found = auc(*map(np.array, zip(*rows, strict=True)))
    assert found == (pytest.approx(np.mean(scores)) if scores else None)


def test_figures_worked_by_hand():
    passed, p = np.array([True, True, False, False]), np.array([0.92, 0.98, 0.95, 0.25])
    assert log_loss(passed, p) == pytest.approx(-np.log(0.92 * 0.98 * 0.05 * 0.75) / 4)
    assert calibration_error(passed, p) == pytest.approx(0.75 * (0.95 - 2 / 3) + 0.25 * 0.25)
    assert estimate([1, 2, 3]) == pytest.approx((2, 2 - 2.4841, 2 + 2.4841), abs=1e-4)
