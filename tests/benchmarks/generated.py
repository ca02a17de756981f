"""A collection of any size, with simulated reviews and text drawn from real collections' words."""

import json
import random
import sqlite3
import time
from collections import defaultdict
from contextlib import closing
from itertools import pairwise

import numpy as np
from anki.collection import Collection

from karl.history.anki_file import load_history
from karl_shared.anki_data.records import DAY_SECONDS

SOURCES = ["a01.anki2", "a03.colpkg", "a04.anki2", "a05.anki21", "a28.apkg", "a29.apkg", "a30.apkg"]
REVIEWS_A_CARD, STUDIED_SHARE, DUE_SHARE = 10, 0.8, 0.42
_DAYS, _SUBDECKS = 1500, 4


class Writer:
    """Walks one collection's word pairs, for as many words as one of its cards has."""

    def __init__(self, path, rng):
        cards, self._rng = load_history(path).cards, rng
        sides = zip(cards.fronts, cards.backs, strict=True)
        self._models = [(front.split(), back.split()) for front, back in sides if front and back]
        self._next, self._words = defaultdict(list), []
        for words in (side for model in self._models for side in model):
            self._words += words
            for word, following in pairwise(words):
                self._next[word].append(following)

    def note(self):
        return [self._like(side) for side in self._rng.choice(self._models)]

    def _like(self, side):
        choose, words = self._rng.choice, [self._rng.choice(side)]
        while len(words) < max(len(side), 2):
            strays = self._rng.random() < 0.3  # Or most walks would repeat a real card.
            words.append(choose(self._words if strays else self._next[words[-1]] or self._words))
        return " ".join(words).replace("&", "&amp;").replace("<", "&lt;")


def generate(path, count, data):
    rng = random.Random(count)
    writers = [Writer(data / "collections" / name, rng) for name in SOURCES]
    with closing(Collection(str(path))) as col:
        col.crt -= _DAYS * DAY_SECONDS
    with closing(Collection(str(path))) as col:
        col.set_config("fsrs", True)
        decks = [
            [col.decks.id(f"All::Subject {subject}::Part {part}") for part in range(_SUBDECKS)]
            for subject in range(len(writers))
        ]
        first_id, basic = (col.crt - DAY_SECONDS) * 1000, col.models.by_name("Basic")["id"]
        states, revlog = _study(count, first_id, col.sched.today)
        notes, cards = [], []
        for number, state in enumerate(states):
            subject, id_ = number // 50 % len(writers), first_id + number
            front, back = writers[subject].note()
            notes.append((id_, str(id_), basic, f"{front}\x1f{back}", front))
            cards.append((id_, id_, decks[subject][number * _SUBDECKS // count], *state))
    with closing(sqlite3.connect(path)) as db, db:
        db.create_collation("unicase", lambda a, b: (a > b) - (a < b))
        db.executemany("insert into notes values (?, ?, ?, 0, 0, '', ?, ?, 0, 0, '')", notes)
        db.executemany(
            "insert into cards values (?, ?, ?, 0, 0, 0, ?, ?, ?, ?, 2500, ?, 0, 0, 0, 0, 0, ?)",
            cards,
        )
        db.executemany("insert into revlog values (?, ?, 0, ?, 1, 1, 2500, ?, ?)", revlog)
        db.execute("analyze")


def _study(count, first_id, today):
    """Each card's scheduling columns, and the revlog."""
    rng, now = np.random.default_rng(count), time.time()
    studied = int(count * STUDIED_SHARE)
    card = np.sort(
        np.append(np.arange(studied), rng.integers(studied, size=REVIEWS_A_CARD * count - studied))
    )
    reps = np.bincount(card)
    turn = np.arange(len(card)) - np.repeat(reps.cumsum() - reps, reps)
    first_day = np.linspace(_DAYS - 10, 120, studied)  # Days ago, like the next.
    last_day = rng.uniform(1, np.minimum(first_day / 2, 200))
    along = (turn / np.maximum(reps[card] - 1, 1)) ** 2.5
    ids = (
        (now - (first_day[card] + along * (last_day - first_day)[card]) * DAY_SECONDS) * 1000
    ).astype(int)
    order = np.argsort(ids, kind="stable")
    ids[order] += np.arange(len(ids))  # No two alike.
    fails = rng.random(len(card)) < rng.beta(2, 12, studied)[card] + 0.2 * (turn == 0)
    ease = np.where(fails, 1, rng.choice([2, 3, 4], len(card), p=[0.1, 0.8, 0.1]))
    duration = rng.lognormal(8.7 + 0.5 * fails, 0.6).clip(500, 60_000).astype(int)
    revlog = np.stack([ids, first_id + card, ease, duration, turn > 0], 1)[order].tolist()

    is_due = rng.random(studied) < DUE_SHARE / STUDIED_SHARE
    stretch = np.where(is_due, rng.uniform(0.3, 1, studied), rng.uniform(1.1, 4, studied))
    intervals = (np.ceil(last_day) * stretch).astype(int) + ~is_due
    states = []
    for days, interval, reviews in zip(
        last_day.tolist(), intervals.clip(1).tolist(), reps.tolist(), strict=True
    ):
        memory = {"s": interval, "d": 5.0, "dr": 0.9, "lrt": int(now - days * DAY_SECONDS)}
        states.append(
            (2, 2, today - int(days + 1) + interval, interval, reviews, json.dumps(memory))
        )
    return states + [(0, 0, place, 0, 0, "") for place in range(count - studied)], revlog
