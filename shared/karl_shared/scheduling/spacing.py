"""Keeps look-alikes apart and breaks up runs of likely failures, where another card can be had."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice, takewhile

from ..api.messages import ALIKE_WITHIN
from .candidates import Candidate
from .ordering import Pick, Ranked

LIKELY_FAILURE = 0.6  # A card whose recall is below this is a likely failure.
LONGEST_RUN = 3
_MOST_ALTERNATIVES = 30

Recalls = Sequence[float | None]  # What was predicted for the cards shown so far, the latest last.


def spacing_rules(ranked: Ranked, recalls: Recalls) -> Iterator[tuple[str, Callable[[int], bool]]]:
    """Tests of a card's id that are worth passing, each with a name, the strictest first."""

    def apart(answers: int) -> Callable[[int], bool]:
        return lambda card: ranked.alike.get(card, answers + 1) > answers

    def breaks_run(card: int) -> bool:
        return not ranked.is_given_away(card) and not _is_likely_failure(ranked.recall_of(card))

    if len(recalls) >= LONGEST_RUN and all(map(_is_likely_failure, recalls[-LONGEST_RUN:])):
        yield "breaks the run", breaks_run
    if ranked.alike:
        yield from ((f"{answers} apart", apart(answers)) for answers in range(ALIKE_WITHIN, 0, -1))


def best_spaced_new(
    picks: Iterator[Pick], cards: Mapping[int, Candidate], ranked: Ranked, recalls: Recalls
) -> Pick | None:
    """Spacing moves no new card ahead of its sibling, a late card, or one that keeps its place."""
    first, rules = next(picks, None), [rule for _, rule in spacing_rules(ranked, recalls)]
    if not (first and rules) or first.policy != ranked.policy or rules[0](first.card_id):
        return first
    by_note = {cards[first.card_id].note_id: first}
    for pick in takewhile(lambda p: p.policy == ranked.policy, islice(picks, _MOST_ALTERNATIVES)):
        by_note.setdefault(cards[pick.card_id].note_id, pick)
    return next((pick for rule in rules for pick in by_note.values() if rule(pick.card_id)), first)


def _is_likely_failure(recall: float | None) -> bool:
    return recall is not None and recall < LIKELY_FAILURE
