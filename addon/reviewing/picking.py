"""One pick: the ordering rules applied to the cards that may be shown."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, takewhile
from typing import NamedTuple

from ..karl_shared.scheduling.candidates import Candidate, Candidates
from ..karl_shared.scheduling.ordering import (
    OVERDUE_EVERY,
    Pick,
    Ranked,
    notes_kept_in_place,
    order_due,
    order_new,
)
from ..karl_shared.scheduling.spacing import preferences
from ..karl_shared.scheduling.waits import Waits
from .eligibility import Eligibility
from .progress import Progress

_MOST_ALTERNATIVES = 30


class Choice(NamedTuple):
    pick: Pick
    progress: Progress  # As it will be once the card is answered.


def pick_due(
    due: dict[int, Candidate],
    ranked: Ranked,
    rules: Eligibility,
    progress: Progress,
    *,
    wanted: Callable[[Candidate], bool],
    recent_recall: Sequence[float | None],
    early: dict[int, Candidate] | None = None,
) -> Choice | None:
    def best(suits: Callable[[int], bool]) -> Pick | None:
        def allowed(card: Candidate) -> bool:
            return suits(card.id) and wanted(card) and rules.allows(card)

        turn = progress.due_picks
        return next(order_due(due, ranked, early=early, picks_so_far=turn, allowed=allowed), None)

    # The longest overdue card is often a likely failure, and must not lose its turn for that.
    overdue_turn = (progress.due_picks + 1) % OVERDUE_EVERY == 0
    tests = preferences(ranked, () if overdue_turn else recent_recall)
    pick = next(filter(None, map(best, tests)), None)
    return Choice(pick, replace(progress, due_picks=progress.due_picks + 1)) if pick else None


def pick_new(
    candidates: Candidates,
    ranked: Ranked,
    rules: Eligibility,
    progress: Progress,
    *,
    window_days: int | None,
    touched_notes: set[int],
    recent_recall: Sequence[float | None],
) -> Choice | None:
    """`touched_notes` are those whose cards may have gone since the candidates were read."""
    window = [
        card
        for card in candidates.new
        if card.deck_id in rules.open_decks(card.queue)
        and (card.note_id not in touched_notes or rules.allows(card))
    ]

    def pace(first_deck: int, second_deck: int) -> int:
        return min(candidates.pace, rules.tree.shared_new_limit(first_deck, second_deck))

    fixed, waits = candidates.fixed_decks, progress.waits
    kept = notes_kept_in_place(window, ranked, fixed)
    late = waits.late_notes(window, kept, pace, window_days) if window_days else set()
    places = {card.id: place for place, card in enumerate(window)}
    picks = order_new(window, ranked, fixed_decks=fixed, overtaken=waits.overtaken, late_notes=late)
    allowed = (pick for pick in picks if rules.allows(window[places[pick.card_id]]))
    notes = {card.id: card.note_id for card in window}
    pick = _well_spaced(allowed, notes, ranked, recent_recall)
    if not pick:
        return None
    place = places[pick.card_id]
    ahead = [card for card in window[:place] if window_days or card.note_id in kept]
    after = Waits(dict(waits.days_by_note), dict(waits.overtaken))
    after.record(window[place], ahead, kept, pace)
    return Choice(pick, replace(progress, waits=after))


def _well_spaced(
    picks: Iterator[Pick],
    notes: dict[int, int],
    ranked: Ranked,
    recent_recall: Sequence[float | None],
) -> Pick | None:
    """No card passes its sibling, one that is late, or one that keeps its place."""
    first, tests = next(picks, None), list(preferences(ranked, recent_recall))
    if not first or first.policy != ranked.policy or tests[0](first.card_id):
        return first
    by_note = {notes[first.card_id]: first}
    for pick in takewhile(lambda p: p.policy == ranked.policy, islice(picks, _MOST_ALTERNATIVES)):
        by_note.setdefault(notes[pick.card_id], pick)
    return next(pick for suits in tests for pick in by_note.values() if suits(pick.card_id))
