from dataclasses import replace

import numpy as np
import pytest

from karl.history.anki_file import load_history
from karl.history.history import Reviews
from karl.models.baselines.sm2 import next_sm2
from karl.models.catalogue import family_of
from karl.models.family import Setup
from karl.models.fsrs import FsrsHistory
from karl.models.fsrs_dynamics import DEFAULT_PARAMETERS
from karl.models.protocol import day_starts
from karl_shared.anki_data.records import DAY_SECONDS
from tests.made_up_learner import ORIGIN, answer, made_up_learner, with_reviews
from tests.models import students

BASELINES = ["hlr", "leitner", "sm2", "fsrs"]


@pytest.fixture
def fit(tmp_path):
    return lambda name, *histories: family_of(name, Setup(tmp_path / "cache")).fit(histories)


@pytest.mark.parametrize("name", BASELINES)
@pytest.mark.parametrize(
    "check",
    [
        students.assert_past_equals_live,
        students.assert_blind_to_the_answer,
        students.assert_forecast_equals_supposing,
        students.assert_rewinds_and_copies,
    ],
)
def test_the_student(fit, name, check):
    history, _ = made_up_learner(reviews=400)
    history = with_reviews(history, after_reset=np.arange(400) % 37 == 36)
    if name in ("leitner", "sm2") and check is students.assert_blind_to_the_answer:
        history = with_reviews(history, rating=np.random.default_rng(0).choice([1, 3], 400))
    check(fit(name, history), history)


@pytest.mark.parametrize("name", BASELINES)
def test_an_unseen_card_has_no_prediction_in_the_past_and_none_of_recall_live(fit, name):
    history, _ = made_up_learner()
    fitted, firsts = fit(name), np.flatnonzero(history.reviews.previous() < 0)
    assert np.isnan(fitted.past_recall(history, firsts, firsts)).all()
    assert fitted.student(history).recall(np.array([0, 5]), ORIGIN).tolist() == [0, 0]


@pytest.mark.parametrize(
    ("name", "expected"),
    [("leitner", [1, 2, 3, 4, 5, 5, 4, 5]), ("sm2", [1, 2, 3, 4, 5, 5, 1, 2])],
)
def test_boxes(fit, name, expected):
    student, boxes = fit(name).student(made_up_learner()[0]), []
    for day, rating in enumerate([1, 3, 2, 4, 3, 3, 1, 3]):
        student.observe(answer(0, ORIGIN + day * DAY_SECONDS, rating))
        boxes.append(student.recall(np.array([0]), ORIGIN + 9 * DAY_SECONDS)[0] * 5)
    assert boxes == pytest.approx(expected)


def test_sm2_intervals_and_ease():
    state, states = np.zeros(3), []
    for passed in [True] * 7 + [False] * 3:
        states.append(state := next_sm2(*state, np.array(passed)))
    ease, interval, run = np.array(states).T
    assert interval == pytest.approx([1, 6, 15, 37.5, 93.75, 234.375, 500, 1, 1, 1])
    assert ease == pytest.approx([2.5] * 7 + [1.96, 1.42, 1.3])
    assert run.tolist() == [1, 2, 3, 4, 5, 6, 7, 0, 0, 0]


def test_hlr_finds_the_half_lives_of_a_simulated_learner(fit):
    rng, weights, cards = np.random.default_rng(0), np.array([1.2, -0.6, 1.0]), 3000
    counts, last, rounds = np.zeros((cards, 2)), np.full(cards, float(ORIGIN)), []
    for _ in range(8):
        days = rng.uniform(0.5, 12, cards)
        passed = rng.random(cards) < 2 ** (-days / 2 ** (np.sqrt(1 + counts) @ weights[:2] + 1))
        counts, last = counts + np.stack([passed, ~passed], axis=1), last + days * DAY_SECONDS
        blank = answer(0, 0, 1)[np.zeros(cards, int)]
        rounds.append(replace(blank, card=np.arange(cards), time=last, rating=1 + 2 * passed))
    reviews = Reviews.joined(rounds)
    history = replace(made_up_learner(cards=cards)[0], reviews=reviews[np.argsort(reviews.time)])
    assert fit("hlr", history).weights == pytest.approx(weights, abs=0.2)


def test_fsrs_gives_exactly_what_fsrs_rs_does(fit, karl_data):
    history = load_history(karl_data / "collections" / "a41.apkg")
    fitted = fit("fsrs", replace(history, reviews=history.reviews[:1200]))
    reference, asked = FsrsHistory(history), np.arange(1200, len(history.reviews))
    expected = reference.recall(reference.fit(1200))[asked]
    assert not np.allclose(fitted.parameters, DEFAULT_PARAMETERS)
    for known in (asked, day_starts(history)[asked]):
        np.testing.assert_array_equal(fitted.past_recall(history, asked, known), expected)


def test_fsrs_pools_learners_without_mixing_their_cards(fit):
    strong, weak = (made_up_learner(1, 200, 3000, rate)[0] for rate in (0.95, 0.6))
    every = np.arange(3000)
    low, both, high = (
        np.nanmean(fit("fsrs", *histories).past_recall(strong, every, every))
        for histories in ([weak], [weak, strong], [strong])
    )
    assert low < both < high
