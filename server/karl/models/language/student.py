"""A student whose whole memory is a transcript of its latest reviews. Time plays no part."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from itertools import chain, starmap

import numpy as np

from karl.arrays import Floats, Ints
from karl.history.history import Cards, History, Reviews
from karl.models.interface import Forecast
from karl.models.language.prefix_tree import Tokens
from karl.models.language.reader import Reader, front_tokens

_PROMPTS_AT_ONCE = 4096


def sampled_runs(count: int, most: int, run: int, seed: int) -> list[Ints]:
    """Samples runs of neighbouring places below `count`: `most` places at most, or all for 0."""
    run = min(run, most or run)
    starts = np.random.default_rng([seed, count]).permutation(np.arange(0, count, run))
    chosen = np.sort(starts[: most // run if most and count > most else None])
    return [np.arange(start, min(start + run, count)) for start in chosen]


@dataclass(frozen=True)
class Prompted:
    """A `Fitted`. A prompt holds at least `shots` reviews, and drops old ones `step` at a time,
    so that neighbouring prompts begin alike and are read together."""

    reader: Reader
    shots: int
    step: int
    card_tokens: int
    sample: int
    seed: int

    def student(self, history: History) -> "Student":
        return Student(self, history.cards)

    def past_recall(self, history: History, asked: Ints, known: Ints) -> Floats:
        reviews, student = history.reviews, self.student(history)
        student.observe(reviews)
        places = list(chain(*sampled_runs(len(asked), self.sample, self.step, self.seed)))
        recall = np.full(len(asked), np.nan)
        for start in range(0, len(places), _PROMPTS_AT_ONCE):
            part = places[start : start + _PROMPTS_AT_ONCE]
            recall[part] = self.reader.chances(
                student.opening(count) + student.question(card)
                for count, card in zip(known[part], reviews.card[asked[part]], strict=True)
            )
        return recall


class Student:
    """A `StudentModel` that prompts the language model for each prediction."""

    def __init__(self, fitted: Prompted, cards: Cards) -> None:
        self._fitted = fitted
        tokenizer, _, self._layout = fitted.reader.loaded
        self._fronts = front_tokens(tokenizer, cards.fronts, fitted.card_tokens)
        self._shots: list[tuple[int, bool]] = []  # Each review's card, and whether it was passed.

    def __deepcopy__(self, memo: object) -> "Student":
        return copy(self)  # Nothing is ever changed in place.

    def observe(self, reviews: Reviews) -> None:
        shots = zip(reviews.card.tolist(), reviews.passed.tolist(), strict=True)
        self._shots = [*self._shots, *shots]

    def recall(self, cards: Ints, at: float) -> Floats:
        opening = self.opening(len(self._shots))
        return self._fitted.reader.chances(opening + self.question(card) for card in cards)

    def forecast(self, cards: Ints, now: float, times: Floats) -> Forecast:
        before, after = (self.opening(len(self._shots) + more) for more in (0, 1))
        asked = [before + self.question(card) for card in cards]
        for passed in (True, False):
            asked += [after + self._shot(card, passed) + self.question(card) for card in cards]
        chances = self._fitted.reader.chances(asked).reshape(3, len(cards), 1)
        return Forecast.of(*chances.repeat(1 + len(times), axis=2))

    @contextmanager
    def supposing(self, card: int, at: float, *, passed: bool) -> Iterator[None]:
        before, self._shots = self._shots, [*self._shots, (card, passed)]
        try:
            yield
        finally:
            self._shots = before

    def opening(self, known: int) -> Tokens:
        """Begins a prompt with those of the first `known` reviews that it has room for."""
        first = max(0, (known - self._fitted.shots) // self._fitted.step * self._fitted.step)
        return (*self._layout.opening, *chain(*starmap(self._shot, self._shots[first:known])))

    def question(self, card: int) -> Tokens:
        return self._fronts[card] + self._layout.asking

    def _shot(self, card: int, passed: bool) -> Tokens:
        return self._layout.answered(self._fronts[card], passed)
