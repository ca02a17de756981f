"""The classifier's inputs: the study data of Table 7, from earlier reviews alone."""

from typing import NamedTuple

import numpy as np

from karl.arrays import Floats, Ints
from karl.history.history import History, Reviews
from karl.models.baselines.leitner import next_box
from karl.models.baselines.sm2 import next_sm2
from karl.models.baselines.states import PastStates, Totals
from karl.models.paper.crowd import OthersAnswers
from karl.models.paper.design import Design, FeatureSet
from karl.models.paper.retrievers import retriever_of
from karl_shared.anki_data.records import DAY_SECONDS

# Features go by their rows in Table 7: 14 is 7.14. A learner's are the same for every card.
OF_LEARNER: dict[FeatureSet, tuple[int, ...]] = {
    "all": (2, 3, 4, 11, 24),
    "offline": (4, 11),
    "none": (),
}
OF_CARD: dict[FeatureSet, tuple[int, ...]] = {
    "all": (1, 5, 6, 7, 8, 9, 10, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 25),
    "offline": (1, 7, 10, 12, 13, 14, 16),
    "none": (),
}

_LEITNER_DAYS = np.array([0, 0, 0.5, 1, 2, 4, 8, 16, 32, 64, 999])  # By box, from 0.


class StudyData:
    """The `UpdateRule` for what the features need to know of a card."""

    width = 11

    def answered(self, states: Floats, reviews: Reviews) -> Floats:
        passes, total, last, _, _, seconds, first, box, ease, interval, run = states.T
        passed, seen = reviews.passed, total > 0
        after = [
            passes + passed,
            total + 1,
            reviews.time,
            np.where(seen, reviews.time - last, 0),
            passed,
            np.where(np.isnan(reviews.seconds), seconds, reviews.seconds),
            np.where(seen, first, passed),
            next_box(box, passed, len(_LEITNER_DAYS) - 1),
            *next_sm2(ease, interval, run, passed),
        ]
        return np.stack(after, axis=1)


def learner_features(which: FeatureSet, totals: Totals) -> Floats:
    features = {
        2: totals.passes,
        3: totals.reviews - totals.passes,
        4: totals.reviews,
        11: _accuracy(totals.passes, totals.reviews),
        24: totals.seconds / 60,
    }
    return _stacked(features, OF_LEARNER[which], totals.reviews.shape)


def card_features(
    which: FeatureSet, cards: Ints, states: Floats, at: Floats, others: OthersAnswers
) -> Floats:
    """A last axis is added to the shape of `cards`, to which `at` must broadcast."""
    passes, total, last, gap, passed, seconds, first, box, ease, interval, run = np.moveaxis(
        states, -1, 0
    )
    others_passes, others_total = others.counts(cards, at)
    all_passes, all_total = passes + others_passes, total + others_total
    days = np.where(total > 0, at - last, 0) / DAY_SECONDS
    features = {
        1: total == 0,
        5: all_passes,
        6: all_total - all_passes,
        7: all_total,
        8: passes,
        9: total - passes,
        10: total,
        12: _accuracy(all_passes, all_total),
        13: _accuracy(passes, total),
        14: days * 24,
        15: gap / 3600,
        16: passed,
        17: box,
        18: ease,
        19: interval,
        20: run,
        21: _LEITNER_DAYS[box.astype(int)] - days,
        22: interval - days,
        23: seconds * 1000,  # An earlier answer's time. The paper uses the predicted answer's.
        25: first,
    }
    return _stacked(features, OF_CARD[which], cards.shape)


def _accuracy(passes: Floats, total: Floats) -> Floats:
    return passes / np.maximum(total, 1)


def _stacked(features: dict[int, Floats], rows: tuple[int, ...], shape: tuple[int, ...]) -> Floats:
    stacked = np.empty((*shape, len(rows)), np.float32)
    for place, row in enumerate(rows):
        stacked[..., place] = features[row]
    return stacked


class Inputs(NamedTuple):
    slots: Ints  # [review, slot]: cards, or -1.
    learner: Floats  # [review, feature]
    cards: Floats  # [review, slot, feature]


def past_inputs(
    design: Design,
    history: History,
    vectors: Floats,
    others: OthersAnswers,
    asked: Ints,
    known: Ints,
) -> Inputs:
    """Returns the inputs for the review at `asked[i]`, after the first `known[i]` reviews."""
    reviews, retriever = history.reviews, retriever_of(design, history.cards, vectors)
    retriever.observe(reviews.card)
    cards = reviews.card[asked]
    slots = np.column_stack([cards, retriever.retrieve(cards, known)])
    past = PastStates(StudyData(), len(history.cards), reviews)
    totals = past.totals.take(known)
    at = totals.shown_at(reviews.time[asked])
    of_cards = [
        card_features(design.features, slot, past.states(slot, known), at, others)
        for slot in slots.T
    ]
    return Inputs(slots, learner_features(design.features, totals), np.stack(of_cards, axis=1))
