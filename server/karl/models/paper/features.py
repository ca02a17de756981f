"""The study data of Table 7, from earlier reviews alone."""

import numpy as np

from karl.arrays import Floats, Ints
from karl.history.history import Reviews
from karl.models.baselines.leitner import next_box
from karl.models.baselines.sm2 import next_sm2
from karl.models.baselines.states import Tally
from karl.models.paper.crowd import Others
from karl.models.paper.design import FeatureSet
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
    """The `Rule` for what the features need to know of a card."""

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


def learner_features(which: FeatureSet, tally: Tally) -> Floats:
    features = {
        2: tally.passes,
        3: tally.reviews - tally.passes,
        4: tally.reviews,
        11: _accuracy(tally.passes, tally.reviews),
        24: tally.seconds / 60,
    }
    return _stacked(features, OF_LEARNER[which], tally.reviews.shape)


def card_features(
    which: FeatureSet, cards: Ints, states: Floats, at: Floats, others: Others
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
        23: seconds * 1000,  # Of an earlier answer. The paper's is of the one being predicted.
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
