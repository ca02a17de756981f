"""What must hold of any model's student and its `past_recall`."""

import copy
import pickle

import numpy as np
import pytest

from karl.models.protocol import SEEN, ahead_order, blocks, day_starts, scored_kinds
from karl_shared.anki_data.records import DAY_SECONDS
from tests.made_up_learner import with_reviews


def assert_past_equals_live(fitted, history, tolerance=1e-5):
    """Knowing all earlier reviews, earlier days only, and those up to the card's previous one."""
    reviews, every = history.reviews, np.arange(len(history.reviews))
    ahead = ahead_order(history, every[reviews.previous() >= 0])
    for asked, known in ((every, every), (every, day_starts(history)), ahead):
        student, taken, live = fitted.student(history), 0, []
        for place, count in zip(asked, known, strict=True):
            student.observe(reviews[taken:count])
            taken = count
            live.append(student.recall(reviews.card[place : place + 1], reviews.time[place])[0])
        past = fitted.past_recall(history, asked, known)
        given = ~np.isnan(past)
        assert given.mean() > 0.4
        assert np.isfinite(live).all()
        assert past[given] == pytest.approx(np.array(live)[given], abs=tolerance)


def assert_blind_to_the_answer(fitted, history):
    """An answer that took longer is also dated later."""
    reviews, every = history.reviews, np.arange(len(history.reviews))
    before = fitted.past_recall(history, every, every)
    gaps = np.diff(reviews.time)
    sitting = 1 + np.flatnonzero((gaps[:-1] < 60) & (gaps[1:] > 10))
    for place in sitting[~np.isnan(before[sitting])][:: len(sitting) // 5]:
        from_here = every >= place
        changed = with_reviews(
            history,
            rating=np.where(from_here, np.where(reviews.passed, 1, 3), reviews.rating),
            seconds=np.where(from_here, 55.0, reviews.seconds),
            time=reviews.time + 9 * (every == place),
        )
        after = fitted.past_recall(changed, every, every)
        np.testing.assert_array_equal(after[: place + 1], before[: place + 1])
        assert not np.array_equal(after, before, equal_nan=True)


def assert_ahead_is_blind_to_later_reviews(predict, history):
    """The changes stay within the last block, whose fit is made before them."""
    reviews, seen = history.reviews, scored_kinds(history) == SEEN
    *_, block = blocks(len(reviews))
    later = np.arange(len(reviews)) >= block.start
    changed = with_reviews(
        history,
        rating=np.where(later, np.where(reviews.passed, 1, 3), reviews.rating),
        seconds=np.where(later, 59.0, reviews.seconds),
    )
    before, after = (predict(each).p_ahead for each in (history, changed))
    assert (np.isfinite(before) == seen).all()
    unaware = seen & later & (reviews.previous() < block.start)
    assert unaware.sum() > 2
    assert after[unaware] == pytest.approx(before[unaware], abs=1e-5)
    assert abs(after - before)[seen].max() > 1e-3


def assert_forecast_equals_supposing(fitted, history):
    student, cards = fitted.student(history), np.arange(len(history.cards))
    student.observe(history.reviews)
    for wait in (30, DAY_SECONDS):
        now = history.reviews.time[-1] + wait
        times = now + np.array([0, 3, 1000]) * DAY_SECONDS
        present, left, passed, failed = student.forecast(cards, now, times)
        assert present == pytest.approx(student.recall(cards, now), abs=1e-5)
        assert (passed[:, 1] != failed[:, 1]).all()
        for card in cards[2::6]:
            for curves, outcome in ((passed, True), (failed, False)):
                with student.supposing(card, now, passed=outcome):
                    supposed = [student.recall(cards, at)[card] for at in times]
                assert curves[card] == pytest.approx(supposed, abs=1e-5)
        recall = np.column_stack([student.recall(cards, at) for at in times])
        assert left == pytest.approx(recall, abs=1e-5)
    assert student.forecast(cards[:0], now, times).passed.shape == (0, 3)


def assert_rewinds_and_copies(fitted, history):
    reviews, cards = history.reviews, np.arange(len(history.cards))
    at = reviews.time[-1] + DAY_SECONDS

    def fresh(count):
        student = fitted.student(history)
        student.observe(reviews[:count])
        return student

    student = fresh(200)
    copies = copy.deepcopy(student), pickle.loads(pickle.dumps(student))
    for place in range(200, 300):
        student.observe(reviews[place : place + 1])
        student.recall(cards[place % 3 :: 3], at)
    for wanted, left in ((300, 300), (299, 299), (270, 270), (150, 0)):
        assert student.rewind(wanted) == left
        assert student.recall(cards, at) == pytest.approx(fresh(left).recall(cards, at), abs=1e-5)
    for copied in copies:
        assert copied.recall(cards, at) == pytest.approx(fresh(200).recall(cards, at), abs=1e-5)
