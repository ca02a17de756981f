"""The published model's predictions, for past reviews and for a live learner."""

from typing import Self

import numpy as np
import torch
from torch import Tensor

from karl.arrays import Floats, Ints
from karl.history.history import Reviews
from karl.models.baselines.states import Totals
from karl.models.baselines.student import RuleStudent
from karl.models.paper.crowd import OthersAnswers
from karl.models.paper.features import Inputs, StudyData, card_features, learner_features
from karl.models.paper.network import HIDDEN
from karl.models.paper.retrievers import Latest, MostSimilar
from karl.models.paper.weights import Weights

_AT_ONCE = 256  # This many hidden states stay in the processor's cache.


class CachedClassifier:
    """The classifier with one learner's cards. `vectors` has a last row of zeros, for no card."""

    def __init__(self, weights: Weights, vectors: Floats, others: OthersAnswers) -> None:
        design, classifier = weights.design, weights.classifier
        self._feature_set, self._classifier, self._others = design.features, classifier, others
        self._vectors = torch.from_numpy(vectors[:, : classifier.width])
        # A card's text term holds for as long as it retrieves the same cards.
        self._terms = np.zeros((len(vectors), HIDDEN), np.float32)
        self._slots = np.full((len(vectors), design.k + 1), -1)

    def __deepcopy__(self, memo: object) -> Self:
        return self  # It holds nothing that study changes, so a student's copies share it.

    @torch.inference_mode()
    def past_recall(self, inputs: Inputs) -> Floats:
        classifier, recall = self._classifier, np.empty(len(inputs.slots))
        for start in range(0, len(recall), 16 * _AT_ONCE):
            part = slice(start, start + 16 * _AT_ONCE)
            hidden = classifier.text_term(self._vectors, torch.from_numpy(inputs.slots[part]))
            hidden += classifier.learner_term(self._tensor(inputs.learner[part]))
            hidden += classifier.card_term(self._tensor(inputs.cards[part]))
            recall[part] = self._recall(hidden)
        return recall

    @torch.inference_mode()
    def curves(
        self, slots: Ints, retrieved: Floats, cases: list[tuple[Floats, Totals]], times: Floats
    ) -> Floats:
        """Returns recall as [case, card, time]. The cases share the retrieved cards' terms."""
        classifier, cards = self._classifier, slots[:, 0]
        self._renew_terms(slots)
        recall = np.empty((len(cases), len(cards), len(times)))
        learners = [
            classifier.learner_term(self._tensor(learner_features(self._feature_set, totals)))
            for _, totals in cases
        ]
        shown = np.array([totals.shown_at(times) for _, totals in cases])
        for at in np.unique(shown):
            around = self._features(slots[:, 1:], retrieved, at)
            own = {
                case: self._features(slots[:, :1], cases[case][0][:, None], at)
                for case in np.flatnonzero((shown == at).any(axis=1))
            }
            for start in range(0, len(cards), _AT_ONCE):
                part = slice(start, start + _AT_ONCE)
                shared = classifier.card_term(around[part], first_slot=1)
                shared += self._tensor(self._terms[cards[part]])
                for case, features in own.items():
                    hidden = classifier.card_term(features[part]).add_(shared).add_(learners[case])
                    recall[case, part][:, shown[case] == at] = self._recall(hidden)[:, None]
        return recall

    def _renew_terms(self, slots: Ints) -> None:
        if len(changed := slots[(self._slots[slots[:, 0]] != slots).any(axis=1)]):
            terms = self._classifier.text_term(self._vectors, torch.from_numpy(changed))
            self._terms[changed[:, 0]], self._slots[changed[:, 0]] = terms.cpu().numpy(), changed

    def _features(self, cards: Ints, states: Floats, at: Floats) -> Tensor:
        return self._tensor(card_features(self._feature_set, cards, states, at, self._others))

    def _tensor(self, values: Floats) -> Tensor:
        return torch.from_numpy(values).to(self._classifier.device)

    def _recall(self, hidden: Tensor) -> Floats:
        return self._classifier.head(hidden).sigmoid().cpu().numpy()


class PaperStudent(RuleStudent):
    def __init__(
        self, classifier: CachedClassifier, retriever: MostSimilar | Latest, cards: int
    ) -> None:
        super().__init__(StudyData(), cards + 1)  # The last row stays blank, and serves as card -1.
        self._classifier, self._retriever = classifier, retriever

    def observe(self, reviews: Reviews) -> None:
        super().observe(reviews)
        self._retriever.observe(reviews.card)

    def rewind(self, count: int) -> int:
        left = super().rewind(count)
        self._retriever.rewind(left)
        return left

    def _curves(self, cards: Ints, cases: list[tuple[Floats, Totals]], times: Floats) -> Floats:
        retrieved = self._retriever.retrieve(cards, np.full(len(cards), self._count))
        slots = np.column_stack([cards, retrieved])
        return self._classifier.curves(slots, self._table[retrieved], cases, times)
