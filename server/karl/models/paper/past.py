"""A learner's reviews as the classifier saw them, for training and for scoring."""

from typing import NamedTuple

import numpy as np

from karl.arrays import Floats, Ints
from karl.history.history import History
from karl.models.baselines.states import Trail
from karl.models.paper.crowd import Others
from karl.models.paper.design import Design
from karl.models.paper.features import StudyData, card_features, learner_features
from karl.models.paper.retrievers import retriever_of


class Inputs(NamedTuple):
    slots: Ints  # [review, slot]: cards, or -1.
    learner: Floats  # [review, feature]
    cards: Floats  # [review, slot, feature]


def past_inputs(
    design: Design, history: History, vectors: Floats, others: Others, asked: Ints, known: Ints
) -> Inputs:
    reviews, retriever = history.reviews, retriever_of(design, history.cards, vectors)
    retriever.observe(reviews.card)
    cards = reviews.card[asked]
    slots = np.column_stack([cards, retriever.retrieve(cards, known)])
    trail = Trail(StudyData(), len(history.cards), reviews)
    tallies = trail.tallies.take(known)
    at = tallies.shown_at(reviews.time[asked])
    of_cards = [
        card_features(design.features, slot, trail.states(slot, known), at, others)
        for slot in slots.T
    ]
    return Inputs(slots, learner_features(design.features, tallies), np.stack(of_cards, axis=1))
