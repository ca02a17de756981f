import copy
import math
import pickle
from dataclasses import replace

import numpy as np
import pytest

from karl.history.history import History
from karl.models.catalogue import family_of
from karl.models.family import Setup
from karl.models.loss import log_loss
from karl.models.mofacts.equation import DEPLOYED, Parameters
from karl.models.mofacts.family import Fitted
from karl.models.mofacts.fitting import Pool, fit
from karl_shared.anki_data.records import DAY_SECONDS
from tests.made_up_learner import ORIGIN, answer, made_up_learner, with_reviews


def learner(**options):
    """Cards share answers in threes, but every fifth has no back. Some answers were hinted."""
    history, _ = made_up_learner(**options)
    backs = [f"Answer {n // 3}" * (n % 5 != 4) for n in range(len(history.cards))]
    hint = np.random.default_rng(1).choice([0, 0, 1, 2], len(history.reviews))
    return with_reviews(replace(history, cards=replace(history.cards, backs=backs)), hint=hint)


def fitted_to(*histories, model="mofacts"):
    return family_of(model, Setup(cache=None)).fit(histories)


def all_recall(fitted, history):
    every = np.arange(len(history.reviews))
    return fitted.past_recall(history, every, every)


HISTORY = learner(reviews=200)
CARDS, NOW = np.arange(len(HISTORY.cards)), HISTORY.reviews.time[-1] + 30


@pytest.fixture(params=["item", "answer"])
def long_term(request):
    return request.param


@pytest.fixture
def start(long_term):
    return fitted_to(model=f"mofacts:long-term={long_term}")


def test_the_start_is_equation_1_as_deployed(start, long_term):
    reviews, backs, expected = HISTORY.reviews, HISTORY.cards.backs, []
    x, shown = reviews.passed, reviews.time - np.nan_to_num(reviews.seconds, nan=8)

    def logitdec(places, d):
        weights, ghost = d ** np.arange(len(places))[::-1], d ** len(places)
        return math.log((ghost + weights @ x[places]) / (ghost + weights @ ~x[places]))

    def recency(places, now, d):
        return (1 + max(now - shown[places[-1]], 0)) ** -d if places else 0

    for n, card in enumerate(reviews.card):
        item = [m for m in range(n) if reviews.card[m] == card]
        alike = [m for m in range(n) if backs[reviews.card[m]] == backs[card]]
        alike = alike if backs[card] else item
        counted = item if long_term == "item" else alike
        now = max(reviews.time[n] - 120, reviews.time[n - 1] if n else 0)
        logit = (
            (-0.563, 0.261, 0.496)[reviews.hint[n]]
            + 0.721 * logitdec(list(range(n)), 0.955)
            + 0.268 * logitdec(alike, 0.794)
            + 10.4 * recency(item, now, 0.519)
            + 0.943 * recency(alike, now, 0.049)
            + 1.40 * sum(expected[m] * (1 - expected[m]) for m in counted if x[m])
            - 0.178 * sum(not x[m] for m in counted)
        )
        expected.append(1 / (1 + math.exp(-logit)))
    assert all_recall(start, HISTORY) == pytest.approx(expected)


@pytest.mark.parametrize("every", [1, 7])
def test_past_recall_is_the_live_student(every):
    fitted, reviews = fitted_to(HISTORY), HISTORY.reviews
    asked = np.flatnonzero(reviews.hint == 0)
    asked = asked[np.lexsort([-asked, asked // every])]  # Latest first, within one `known`.
    known, student, live = asked // every * every, fitted.student(HISTORY), []
    for place, before, count in zip(asked, [0, *known], known, strict=False):
        for n in range(before, count):
            student.observe(reviews[n : n + 1])
        live += student.recall(reviews.card[[place]], reviews.time[place]).tolist()
    assert fitted.past_recall(HISTORY, asked, known) == pytest.approx(live)


@pytest.mark.parametrize("card", [0, 1, 30], ids=["same card", "same answer", "other"])
def test_no_prediction_uses_its_own_outcome_or_duration(start, card):
    def last(rating, seconds):
        reviews = HISTORY.reviews + answer(0, NOW, 3) + answer(card, NOW + seconds, rating, seconds)
        return all_recall(start, replace(HISTORY, reviews=reviews))[-1]

    assert last(3, 2) == last(1, 2) == last(1, 90)


def test_a_hinted_pass_was_easier_and_so_teaches_less():
    def later(hint):
        student = fitted_to().student(HISTORY)
        student.observe(answer(3, ORIGIN, 3) + answer(0, ORIGIN + 9, 3, hint=hint))
        return student.recall(np.array([0]), ORIGIN + DAY_SECONDS)[0]

    assert later(0) > later(1) > later(2) == later(3)


def test_forecasts_are_what_an_answer_would_bring(start):
    student, times = start.student(HISTORY), np.array([NOW, NOW + 9 * DAY_SECONDS])
    student.observe(HISTORY.reviews)
    present, left, *outcomes = student.forecast(CARDS, NOW, times)
    assert present == pytest.approx(student.recall(CARDS, NOW))
    for curves, rating in zip(outcomes, (3, 1), strict=True):
        for card in CARDS:
            twin = pickle.loads(pickle.dumps(student)) if card % 2 else copy.deepcopy(student)
            twin.observe(answer(card, NOW, rating))
            assert curves[card] == pytest.approx([twin.recall(CARDS, at)[card] for at in times])
            with student.supposing(card, NOW, passed=rating > 1):
                assert student.recall(CARDS, NOW) == pytest.approx(twin.recall(CARDS, NOW))
    assert student.recall(CARDS, times[1]) == pytest.approx(left[:, 1])
    assert student.forecast(CARDS[:0], NOW, times).passed.shape == (0, 2)


@pytest.mark.parametrize(("count", "left"), [(200, 200), (199, 199), (168, 168), (167, 0)])
def test_rewinding_forgets_exactly(start, count, left):
    student, fresh = start.student(HISTORY), start.student(HISTORY)
    for n in range(200):
        student.observe(HISTORY.reviews[n : n + 1])
    assert student.rewind(count) == left
    fresh.observe(HISTORY.reviews[:left])
    assert (student.recall(CARDS, NOW) == fresh.recall(CARDS, NOW)).all()


TRUTH = Parameters(0.4, 0.5, 6, 0.6, 0.8, -0.1, -1.0, -0.6, 0.4, 0.9, 0.7, 0.4, 0.06)


@pytest.fixture(scope="module")
def obedient():
    """A learner whose answers are drawn from `TRUTH`."""
    history = learner(cards=3000, reviews=12_000)
    luck = np.random.default_rng(0).random(len(history.reviews))
    while True:  # Each outcome depends only on earlier ones, so this settles.
        passed = luck < all_recall(Fitted(TRUTH, "item"), history)
        if (passed == history.reviews.passed).all():
            return history
        history = with_reviews(history, rating=np.where(passed, 3, 1))


@pytest.mark.parametrize("latest", [0, 6000])
def test_a_fit_finds_the_weights_and_decays(obedient, latest):
    fitted = fitted_to(obedient, model=f"mofacts:latest={latest}")
    truth = all_recall(Fitted(TRUTH, "item"), obedient)
    errors = [np.abs(all_recall(each, obedient) - truth).mean() for each in (fitted, fitted_to())]
    assert errors[0] < 0.02 < 0.05 < errors[1]
    assert 0.88 < fitted.parameters.student_performance_decay < 0.94  # Pulled towards 0.955.
    assert fitted.parameters.two_syllables - fitted.parameters.one_syllable > 0.7


def test_a_worse_prior_semester_gets_its_own_intercept(obedient):
    reviews = obedient.reviews
    old = np.arange(len(reviews)) < 6000
    time = ORIGIN + np.arange(len(reviews)) * 600.0 - old * 200 * DAY_SECONDS
    rating = np.where(old & (np.random.default_rng(2).random(len(old)) < 0.4), 1, reviews.rating)
    (offset,) = fit(
        Pool.of([with_reviews(obedient, time=time, rating=rating)], "item"), 0
    ).semesters
    assert offset < -0.3


def test_learners_fitted_together_share_nothing_but_parameters():
    other = learner(seed=3, pass_rate=0.4)
    both = [fitted_to(*pair).parameters for pair in ((HISTORY, other), (other, HISTORY))]
    assert both[0] == pytest.approx(both[1], abs=1e-4)


@pytest.mark.parametrize("stretch", [1, 500])
@pytest.mark.parametrize(
    ("reviews", "pass_rate"), [(1, 1), (3, 0), (20_000, 1), (900, 0), (900, 0.9)]
)
def test_odd_histories_fit(reviews, pass_rate, stretch):
    history, _ = made_up_learner(reviews=reviews, pass_rate=pass_rate)
    history = with_reviews(history, time=history.reviews.time * stretch)
    fitted, passed = fitted_to(history), history.reviews.passed
    losses = [log_loss(passed, all_recall(each, history)) for each in (fitted, fitted_to())]
    assert losses[0] <= losses[1]
    student = fitted.student(history)
    student.observe(history.reviews)
    now = history.reviews.time[-1]
    curves = np.array(student.forecast(CARDS, now, now + np.array([0, 1e4, 1e8]))[1:])
    assert ((curves > 0) & (curves < 1)).all()
    assert (np.diff(curves) <= 0).all()


def test_an_empty_collection_gets_the_deployed_parameters():
    empty = History.from_records([], [], ORIGIN)
    fitted = fitted_to(empty)
    assert fitted.parameters == DEPLOYED
    assert not len(fitted.student(empty).recall(CARDS[:0], NOW))
    assert not len(all_recall(fitted, empty))
