"""Clusters of related cards, and the words that tell each from the rest."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from karl.arrays import Bools, Floats, Ints
from karl.history.history import Cards
from karl.retrieval.projection import has_text
from karl.retrieval.search import nearest
from karl.service.insight.cards import shortened
from karl_shared.api.insight_replies import Topic

_MOST_FITTED, _ROUNDS = 20_000, 20
_RECALLS_A_TOPIC, _MOST_RECALLS = 40, 4000  # Above the second, each topic is sampled.
_FEWEST_STUDIED, _TOPICS_SHOWN = 4, 6
_TEXTS_NAMING, _TEXTS_OF_BACKGROUND, _WORDS_A_NAME, _CHARACTERS_READ = 60, 600, 3, 300
# Marks count as letters, for scripts such as Devanagari. Unspaced scripts come in runs.
_WORD = re.compile(r"[^\W\d_][\w\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0dff]*")
_LONGEST_WORD = 24
_LEAST_WORTH = 0.4  # Of the best word's.
_QUESTION_WORDS = frozenset(
    re.findall(r"\w+", "what which who when where why how is are does do a an the of in with for")
)


@dataclass(frozen=True)
class Cluster:
    """A group of related cards. It holds no text, so that it may be stored."""

    card_ids: list[int]  # The most typical first.
    studied: list[bool]
    recall: list[float | None]  # Of the studied cards, or a sample of them.


def find_clusters(
    cards: Cards, vectors: Floats, studied: Bools, predict: Callable[[Ints], Floats]
) -> list[Cluster]:
    """Groups the cards by their projected vectors, and predicts the recall of studied ones."""
    rows = np.flatnonzero(has_text(vectors))
    if not studied[rows].any():
        return []
    rng = np.random.default_rng(0)
    centres = _centres(vectors[rng.permutation(rows)[:_MOST_FITTED]], math.isqrt(len(rows) // 2))
    closeness, group = (column[rows, 0] for column in nearest(vectors, centres, 1))
    order = np.lexsort((-closeness, group))
    groups = np.split(rows[order], np.flatnonzero(np.diff(group[order])) + 1)
    most = max(_RECALLS_A_TOPIC, _MOST_RECALLS // len(groups))
    asked = np.concatenate([rng.permutation(own[studied[own]])[:most] for own in groups])
    recall = dict(zip(asked.tolist(), predict(asked).tolist(), strict=True))
    return [
        Cluster(cards.ids[own].tolist(), studied[own].tolist(), list(map(recall.get, own.tolist())))
        for own in groups
    ]


def _centres(points: Floats, count: int) -> Floats:
    """Spherical k-means from shuffled points. FAISS's own cannot run beside torch on macOS."""
    centres = points[: max(count, 1)].copy()
    for _ in range(_ROUNDS):
        group = nearest(points, centres, 1)[1][:, 0]
        for place in np.unique(group):
            total = points[group == place].sum(axis=0)
            centres[place] = total / max(np.linalg.norm(total), 1e-12)
    return centres


def weakest(clusters: Sequence[Cluster], cards: Cards, suspended: Sequence[int]) -> list[Topic]:
    counted = np.ones(len(cards) + 1, bool)
    counted[[*cards.rows(suspended), -1]] = False  # The last stands for cards that are gone.
    found: list[tuple[float, int, Ints]] = []
    for cluster in clusters:
        rows = cards.rows(cluster.card_ids)
        recall = np.array(cluster.recall, float)[counted[rows]]
        if np.isfinite(recall).sum() >= _FEWEST_STUDIED:
            studied = int(np.array(cluster.studied)[counted[rows]].sum())
            found.append((float(np.nanmean(recall)), studied, rows[counted[rows]]))
    found.sort(key=lambda topic: topic[0])
    background = _word_shares(cards, np.arange(len(cards)), _TEXTS_OF_BACKGROUND)
    return [
        Topic(
            words=_telling_words(_word_shares(cards, rows, _TEXTS_NAMING), background),
            example=shortened(cards.fronts[rows[0]] or cards.backs[rows[0]]),
            card_ids=cards.ids[rows].tolist(),
            studied=studied,
            recall=recall_of_topic,
        )
        for recall_of_topic, studied, rows in found[:_TOPICS_SHOWN]
    ]


def _word_shares(cards: Cards, rows: Ints, most: int) -> dict[str, float]:
    """The share of a sample of these cards' notes that holds each word."""
    firsts = rows[np.sort(np.unique(cards.note[rows], return_index=True)[1])]
    sample = firsts[:: len(firsts) // most + 1]
    counts: Counter[str] = Counter()
    for row in sample:
        text = f"{cards.fronts[row][:_CHARACTERS_READ]} {cards.backs[row][:_CHARACTERS_READ]}"
        counts.update(dict.fromkeys(_WORD.findall(text.lower()), 1))
    return {word: count / len(sample) for word, count in counts.items()}


def _telling_words(shares: dict[str, float], background: dict[str, float]) -> list[str]:
    """Picks words common here and rare elsewhere. Short words are mostly grammar."""

    def worth(word: str) -> float:
        rarity = math.log(shares[word] / (background.get(word, 0) + 0.005))
        return shares[word] * rarity * (min(len(word) / 5, 1) ** 3 if word.isascii() else 1)

    words: list[str] = []
    offered = (w for w in shares if len(w) <= _LONGEST_WORD and w not in _QUESTION_WORDS)
    for word in sorted(offered, key=worth, reverse=True):
        least = _LEAST_WORTH * worth(words[0]) if words else 0
        if len(words) == _WORDS_A_NAME or worth(word) <= least:
            break
        if not any(word.startswith(other) or other.startswith(word) for other in words):
            words.append(word)
    return words
