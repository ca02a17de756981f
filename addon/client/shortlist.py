"""In a backlog, the due cards that could be picked soon. Only they are ranked after each answer."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

from ..karl_shared.anki_data.decks import REVIEW, DeckTree
from ..karl_shared.scheduling.candidates import Candidate, Candidates
from ..karl_shared.scheduling.limits import subdeck_limits
from ..reviewing.rankings import PrefetchedRankings

_BACKLOG_SIZE = 1500  # Up to this many due cards, all are ranked every time.
_BEST, _SPARE = 1000, 100  # How many cards are kept by score, and for each other rule.
_USES, _SECONDS = 15, 600  # After this many uses or seconds, the list is drawn up again.


def is_backlog(candidates: Candidates) -> bool:
    due = candidates.due, candidates.off_due, candidates.left_to_anki
    return sum(map(len, due)) > _BACKLOG_SIZE


class Shortlist:
    """Keeps the best cards, and enough old and easy ones for the rules that pick those."""

    def __init__(
        self, whole: PrefetchedRankings, tree: DeckTree, scope: object, now: float
    ) -> None:
        self.scope = scope  # The settings, deck and day for which the list holds.
        self._drawn_at, self._uses = now, 0
        ranking, due = whole.now.ranking, whole.snapshot.candidates.due_by_id
        best = list(filter(None, map(due.get, ranking.card_ids)))
        by_recall = sorted(range(len(ranking.recall)), key=ranking.recall.__getitem__, reverse=True)
        easiest = filter(None, (due.get(ranking.card_ids[place]) for place in by_recall))
        cards = chain(
            best[:_BEST],
            whole.snapshot.candidates.left_to_anki[:_SPARE],
            *(islice(_within_limits(some, tree), _SPARE) for some in (best, due.values(), easiest)),
        )
        self.card_ids = frozenset(card.id for card in cards)

    def count_use(self, now: float) -> bool:
        """Returns whether it is time for a new list."""
        self._uses += 1
        return self._uses >= _USES or abs(now - self._drawn_at) > _SECONDS


def _within_limits(cards: Iterable[Candidate], tree: DeckTree) -> Iterator[Candidate]:
    """Passes over a subdeck once its limit is used, so that its cards cannot crowd out the rest."""
    limits = subdeck_limits(tree, _SPARE)
    return (card for card in cards if card.queue == REVIEW and limits.take_one(card.deck_id))
