"""The rules that turn the server's ranking of some candidates into the order they are shown in."""

import heapq
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Literal

from ..api.messages import Ranking
from .candidates import NEW, Candidate, Candidates

OVERDUE_EVERY = 10
OVERDUE, ANKI = "overdue", "anki"  # What chose a card when the policy did not.
EARLY = "early"  # The policy chose it before it was due.


@dataclass(frozen=True)
class Pick:
    card_id: int
    kind: Literal["new", "due"]
    policy: str  # A policy's name, OVERDUE, EARLY or ANKI.
    recall: float | None = None  # None, like the score, for a card that the server did not rank.
    score: float | None = None


class Ranked:
    """A ranking indexed by card, with the name of the policy that made it."""

    def __init__(self, ranking: Ranking, policy: str) -> None:
        self.ranking = ranking
        self.policy = policy
        self.place = dict(zip(ranking.card_ids, count()))
        self.textless = frozenset(ranking.textless)
        self.alike = dict(ranking.alike)

    def recall_of(self, card_id: int) -> float | None:
        return self.ranking.recall[self.place[card_id]] if card_id in self.place else None

    def seconds_of(self, card_id: int) -> float:
        """0 where the ranking does not say."""
        known = self.ranking.seconds and card_id in self.place
        return self.ranking.seconds[self.place[card_id]] if known else 0.0

    def pick(self, card: Candidate, policy: str | None = None) -> Pick:
        kind: Literal["new", "due"] = "new" if card.queue == NEW else "due"
        place = self.place.get(card.id)
        if place is None:
            return Pick(card.id, kind, policy or ANKI)
        recall, score = self.ranking.recall[place], self.ranking.score[place]
        return Pick(card.id, kind, policy or self.policy, recall, score)


def whole_queue(candidates: Candidates, ranking: Ranking, policy: str) -> list[Pick]:
    """Every candidate once: what Anki orders itself, then the due cards, then the new ones.

    It looks past the daily limits. In the reviewer, Anki mixes the kinds and ends the day.
    """
    ranked = Ranked(ranking, policy)
    return [
        *(ranked.pick(card, ANKI) for card in candidates.left_to_anki),
        *order_due({card.id: card for card in candidates.due}, ranked),
        *order_new(candidates.new, ranked, fixed_decks=candidates.fixed_decks),
    ]


def order_due(
    due: Mapping[int, Candidate],
    ranked: Ranked,
    *,
    early: Mapping[int, Candidate] | None = None,
    picks_so_far: int = 0,
    allowed: Callable[[Candidate], bool] = lambda card: True,
) -> Iterator[Pick]:
    """Best first, but every tenth pick is the longest overdue, which `due` must list first.

    `early` cards compete with the due ones on their scores alone.
    It is lazy: taking one pick asks `allowed` about only as many cards as it must.
    """
    taken: set[int] = set()

    def is_open(card: Candidate) -> bool:
        return card.id not in taken and allowed(card)

    early = early or {}
    offered = (due.get(card) or early.get(card) for card in ranked.ranking.card_ids)
    best = filter(is_open, filter(None, offered))
    oldest = filter(is_open, due.values())
    for turn in count(picks_so_far + 1):
        overdue = None if turn % OVERDUE_EVERY else next(oldest, None)
        if not overdue and (card := next(best, None)):
            yield ranked.pick(card, None if card.id in due else EARLY)
        elif card := overdue or next(oldest, None):
            yield ranked.pick(card, OVERDUE)
        else:
            return
        taken.add(card.id)


def notes_kept_in_place(
    window: Sequence[Candidate], ranked: Ranked, fixed_decks: Collection[int]
) -> set[int]:
    """Notes with a card that is not ours to move. Siblings stay too, to keep their order."""
    return {
        card.note_id
        for card in window
        if card.id in ranked.textless or card.id not in ranked.place or card.deck_id in fixed_decks
    }


def order_new(
    window: Sequence[Candidate],
    ranked: Ranked,
    *,
    fixed_decks: Collection[int] = (),
    overtaken: Mapping[int, int] | None = None,
    late_notes: Collection[int] = (),
) -> Iterator[Pick]:
    """Best first, around the cards that keep their place, and after any that are late.

    `overtaken` says how many cards from behind a card have been shown already.
    """
    kept_notes = notes_kept_in_place(window, ranked, fixed_decks)
    kept: list[tuple[int, int, Candidate]] = []
    siblings: dict[int, deque[tuple[int, int, Candidate]]] = defaultdict(deque)
    slots: dict[int, int] = {}
    for index, card in enumerate(window):
        if card.note_id in kept_notes:
            own_slot = index - (overtaken or {}).get(card.id, 0)
            slots[card.note_id] = max(own_slot, slots.get(card.note_id, own_slot))
            kept.append((slots[card.note_id], index, card))
        else:
            late = card.note_id in late_notes
            priority = index - len(window) if late else ranked.place[card.id]
            siblings[card.note_id].append((priority, index, card))
    free = [cards.popleft() for cards in siblings.values()]
    heapq.heapify(free)
    heapq.heapify(kept)
    for slot in range(len(window)):
        if kept and (kept[0][0] <= slot or not free):
            yield ranked.pick(heapq.heappop(kept)[2], ANKI)
            continue
        card = heapq.heappop(free)[2]
        yield ranked.pick(card, OVERDUE if card.note_id in late_notes else None)
        if siblings[card.note_id]:
            heapq.heappush(free, siblings[card.note_id].popleft())
