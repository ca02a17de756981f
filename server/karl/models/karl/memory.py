"""A learner's state and retrieval together: reviews go in, and the network's inputs come out."""

import copy
from typing import Any, NamedTuple

import numpy as np

from karl.arrays import Bools, Ints
from karl.history.history import Cards, Reviews
from karl.models.karl.features import Features, Related, empty_features
from karl.models.karl.network import Inputs, inputs_at
from karl.models.karl.replay import Answers, describe_outcomes, replay
from karl.models.karl.state import State, empty_state, layout_of
from karl.retrieval.neighbours import Neighbours, StudiedIndex
from karl.retrieval.projection import has_text
from karl_shared.anki_data.records import DAY_SECONDS

_NO_ANSWERS = Answers(np.empty(0, np.int64), np.empty(0), np.empty(0, np.int64), np.empty(0))


class Checkpoint(NamedTuple):
    """The parts of a state that answers to the cards at `rows` would change."""

    rows: Ints
    cards: Any
    pools: Any
    learner: Any

    def extended(self, later: "Checkpoint") -> "Checkpoint":
        """Returns a checkpoint that also undoes the answers that `later` undoes."""
        new = ~np.isin(later.rows, self.rows)
        rows, cards = np.append(self.rows, later.rows[new]), np.append(self.cards, later.cards[new])
        return self._replace(rows=rows, cards=cards)


class Memory:
    """What the reviews so far have shown. A card whose vector is zero counts as having no text."""

    def __init__(self, cards: Cards, day_origin: float, index: StudiedIndex) -> None:
        self.day_origin, self._index = day_origin, index
        self._layout = layout_of(cards, has_text(index.vectors))
        self.clear()

    def clear(self) -> None:
        self._state = empty_state(self._layout, self.day_origin)

    def emptied(self) -> "Memory":
        """Returns another memory of the same cards, which has taken in nothing."""
        other = copy.copy(self)
        other.clear()
        return other

    def update_cards(self, cards: Cards) -> None:
        self._layout = layout_of(cards, has_text(self._index.vectors))
        empty = empty_state(self._layout, self.day_origin)
        self._state = State(*map(_grown, self._state, empty))

    def take_in(self, answers: Answers, asked: Ints, known: Ints) -> Inputs:
        """Returns the inputs for the answers at `asked`, as they were after `known` answers."""
        cards, firsts = np.unique(answers.card, return_index=True)
        firsts = np.sort(firsts[self._state.cards["reviews"][cards] == 0])
        rows, studied = answers.card[asked], self._studied()
        counts = len(studied) + np.searchsorted(firsts, known)
        near = self._index.search(rows, np.concatenate([studied, answers.card[firsts]]), counts)
        features = empty_features(len(asked))
        events = answers, _read(answers, known), rows, known
        replay(self._state, self._layout, *events, near, Related.empty(), features)
        return inputs_at(features, answers.time[asked, None], self.day_origin)

    def replayed(self, reviews: Reviews, asked: Ints, known: Ints) -> Inputs:
        """Forgets everything, and then does as `take_in` with the reviews up to the last asked."""
        self.clear()
        return self.take_in(Answers.of(reviews[: asked.max(initial=-1) + 1]), asked, known)

    def take_in_only(self, answers: Answers) -> None:
        self.take_in(answers, answers.card[:0], answers.card[:0])

    def neighbours(self, rows: Ints) -> Neighbours:
        studied = self._studied()
        return self._index.search(rows, studied, np.full(len(rows), len(studied)))

    def describe(self, rows: Ints) -> Features:
        features, near = empty_features(len(rows)), self.neighbours(rows)
        events = _NO_ANSWERS, np.empty(0, bool), rows, np.zeros_like(rows)
        replay(self._state, self._layout, *events, near, Related.empty(), features)
        return features

    def describe_on_usual_day(self, rows: Ints, at: float) -> Features:
        """Describes cards without the learner's recent form, or the lift from recent study."""
        checkpoint = self.checkpoint(rows[:0])
        self._state.pools["surprise"] = self._state.learner["sitting_surprise"] = 0
        features = self.describe(rows)
        self.restore(checkpoint)
        features.clocks[:, 1] = features.clocks[:, 1].clip(max=at - DAY_SECONDS / 2)
        return features

    def describe_outcomes(
        self, rows: Ints, near: Neighbours, at: float
    ) -> tuple[Features, Features]:
        """Describes each card as it is, and as if it alone had just been passed or failed."""
        left, studied = empty_features(len(rows)), empty_features(len(rows), 2)
        cards, pools, learner, order = self._state
        scratch = (
            Related.empty(),
            State(cards[:1].copy(), pools.copy(), learner.copy(), order[:1].copy()),
        )
        out = left, studied.outcome(0), studied.outcome(1)
        describe_outcomes(self._state, self._layout, rows, float(at), near, *scratch, *out)
        return left, studied

    def checkpoint(self, rows: Ints) -> Checkpoint:
        """Restoring it undoes any answers to these cards that are taken in from now on."""
        state = self._state
        return Checkpoint(rows, state.cards[rows], state.pools.copy(), state.learner.copy())

    def restore(self, checkpoint: Checkpoint) -> None:
        state, count = self._state, len(checkpoint.pools)
        state.cards[checkpoint.rows], state.learner[:] = checkpoint.cards, checkpoint.learner
        state.pools[:count], state.pools[count:] = checkpoint.pools, 0

    def _studied(self) -> Ints:
        return self._state.studied[: self._state.learner["studied"][0]]


def _grown(kept: Any, empty: Any) -> Any:
    if len(empty) <= len(kept):
        return kept
    empty.view(np.uint8)[: kept.nbytes] = kept.view(np.uint8)  # Bytes copy faster than records.
    return empty


def _read(answers: Answers, known: Ints) -> Bools:
    """Marks the answers from the first that is asked about, and before it each card's last."""
    unasked = int(known[0]) if len(known) else len(answers.card)
    read = np.arange(len(answers.card)) >= unasked
    if unasked:
        last = np.full(answers.card.max() + 1, -1)
        np.maximum.at(last, answers.card[:unasked], np.arange(unasked))
        read[last[last >= 0]] = True
    return read
