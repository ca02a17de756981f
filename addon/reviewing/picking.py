"""One pick: the ordering rules applied to the cards that may be shown."""

from dataclasses import replace
from typing import NamedTuple

from ..karl_shared.candidates import Candidate, Candidates
from ..karl_shared.ordering import Pick, Ranked, notes_kept_in_place, order_due, order_new
from ..karl_shared.waits import Waits
from .eligibility import Eligibility
from .progress import Progress


class Choice(NamedTuple):
    pick: Pick
    progress: Progress  # As it will be once the card is answered.


def pick_due(
    due: dict[int, Candidate], queue: int, ranked: Ranked, rules: Eligibility, progress: Progress
) -> Choice | None:
    def allowed(card: Candidate) -> bool:
        return card.queue == queue and rules.allows(card)

    pick = next(order_due(due, ranked, picks_so_far=progress.due_picks, allowed=allowed), None)
    return Choice(pick, replace(progress, due_picks=progress.due_picks + 1)) if pick else None


def pick_new(
    candidates: Candidates,
    ranked: Ranked,
    rules: Eligibility,
    progress: Progress,
    *,
    window_days: int | None,
    touched_notes: set[int],
) -> Choice | None:
    """`touched_notes` are those whose cards may have gone since the candidates were read."""
    window = [
        card
        for card in candidates.new
        if card.deck_id in rules.open_decks(card.queue)
        and (card.note_id not in touched_notes or rules.allows(card))
    ]
    fixed, waits, pace = candidates.fixed_decks, progress.waits, rules.tree.pace
    kept = notes_kept_in_place(window, ranked, fixed)
    late = waits.late_notes(window, kept, pace, window_days) if window_days else set()
    places = {card.id: place for place, card in enumerate(window)}
    picks = order_new(window, ranked, fixed_decks=fixed, overtaken=waits.overtaken, late_notes=late)
    pick = next((pick for pick in picks if rules.allows(window[places[pick.card_id]])), None)
    if not pick:
        return None
    place = places[pick.card_id]
    ahead = [card for card in window[:place] if window_days or card.note_id in kept]
    after = Waits(dict(waits.days_by_note), dict(waits.overtaken))
    after.record(window[place], ahead, kept, pace)
    return Choice(pick, replace(progress, waits=after))
