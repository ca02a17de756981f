"""Which cards a simulated learner finds related. It uses spelling, never the model's encoder."""

from typing import NamedTuple
from zlib import crc32

import numpy as np

from karl.arrays import Floats, Ints
from karl.history.history import Cards

_CARDS_A_TOPIC = 25
_DECAY_DAYS = 7
_BUCKETS, _ROUNDS = 1024, 8


class Relations(NamedTuple):
    note: Ints
    topic: Ints


def relations_of(cards: Cards) -> Relations:
    """Topics are k-means clusters of notes' letter triples. A note with no text has its own."""
    _, first, note = np.unique(cards.note, return_index=True, return_inverse=True)
    vectors = _letter_triples([cards.texts[row] for row in first])
    has_text = vectors.any(axis=1)
    count = min(-(-len(cards) // _CARDS_A_TOPIC), int(has_text.sum()))
    topic = count + np.arange(len(first))
    if count:
        topic[has_text] = _clusters(vectors[has_text], count)
    return Relations(note, topic[note])


class Exposure:
    """How much the cards related to each were studied lately, as log(1 + a decaying count)."""

    def __init__(self, relations: Relations) -> None:
        self._relations = relations
        self._counts = np.zeros(len(relations.note))

    def end_day(self, studied: Ints) -> None:
        self._counts[studied] += 1
        self.wait(1)

    def wait(self, days: int) -> None:
        self._counts *= np.exp(-days / _DECAY_DAYS)

    def levels(self) -> Floats:
        """Returns [card, 2]: the level from the note's other cards and the topic's other notes."""
        note, topic = (np.bincount(group, self._counts)[group] for group in self._relations)
        return np.log1p(np.stack([note - self._counts, topic - note], 1).clip(min=0))


def _letter_triples(texts: list[str]) -> Floats:
    present = np.zeros((len(texts), _BUCKETS), np.float32)
    for row, text in enumerate(text.casefold()[:300] for text in texts):
        triples = {text[start : start + 3] for start in range(len(text))}
        present[row, [crc32(triple.encode()) % _BUCKETS for triple in triples]] = 1
    rarity = np.log((2 + len(texts)) / (1 + present.sum(axis=0)))
    return _unit(present * rarity)


def _clusters(vectors: Floats, count: int) -> Ints:
    centres = vectors[np.linspace(0, len(vectors) - 1, count).astype(int)]
    for _ in range(_ROUNDS):
        nearest = (vectors @ centres.T).argmax(axis=1)
        centres = _unit((nearest == np.arange(count)[:, None]).astype(np.float32) @ vectors)
    return nearest


def _unit(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-9)
