"""A seeded learner with topics, siblings and textless cards, and vectors to match."""

import csv
from dataclasses import replace

import numpy as np

from karl.history.history import History, Reviews
from karl_shared.anki_data.records import DAY_SECONDS, CardRecord

ORIGIN = 1_600_000_000


def made_up_learner(seed=0, cards=60, reviews=600, pass_rate=0.8):
    """The last tenth of the cards is never studied. Every seventh has no text."""
    rng = np.random.default_rng(seed)
    texts = [f"question {number}" * (number % 7 != 6) for number in range(cards)]
    records = [CardRecord(n, n // 2, n % 3, 1, n % 2, text, "", 0) for n, text in enumerate(texts)]
    vectors = rng.normal(size=(5, 16))[np.arange(cards) % 5] + rng.normal(0, 0.5, (cards, 16))
    vectors[[not text for text in texts]] = 0

    gaps = np.where(rng.random(reviews) < 0.05, 2 * DAY_SECONDS, 20) * rng.uniform(0.1, 2, reviews)
    ids = (1000 * (ORIGIN + gaps.cumsum())).astype(np.int64)
    reach = np.linspace(cards / 10, cards * 0.9, reviews)
    rows = (rng.random(reviews) * reach).astype(int)
    ease = np.where(rng.random(reviews) < pass_rate, rng.choice([2, 3, 3, 3, 4], reviews), 1)
    zeros, durations = np.zeros(reviews, int), rng.integers(0, 30_000, reviews)
    revlog = np.stack([ids, rows, ease, zeros, zeros, durations], axis=1)
    return History.from_records(records, revlog, ORIGIN), vectors.astype(np.float32)


def answer(card, at, rating, seconds=np.nan, hint=0, learning=True):
    columns = int(at * 1000), card, float(at), rating, float(seconds), learning, False, hint
    return Reviews(*(np.array([column]) for column in columns))


def with_reviews(history, **columns):
    return replace(history, reviews=replace(history.reviews, **columns))


def write_log(path, users, flip=()):
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["user_id", "card_id", "reviewed_at", "rating"])
        for seed, user in enumerate(users):
            reviews = made_up_learner(seed, reviews=500)[0].reviews
            ratings = np.where(reviews.passed, 1, 3) if user in flip else reviews.rating
            times = reviews.ids.astype("datetime64[ms]")
            writer.writerows(zip([user] * 500, reviews.card, times, ratings, strict=True))
    return path
