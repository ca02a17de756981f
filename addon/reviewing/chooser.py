"""Stands in for Anki's queue in the reviewer: gives the next card, and passes on its answer."""

from dataclasses import dataclass, replace

from anki.cards_pb2 import Card as BackendCard
from anki.collection import Collection, OpChanges
from anki.scheduler.v3 import CardAnswer, QueuedCards
from anki.utils import ids2str

from ..karl_shared.candidates import DAY_LEARNING, LEARNING, NEW, REVIEW, Candidate
from ..karl_shared.decks import database, read_tree
from ..karl_shared.ordering import ANKI, Pick, Ranked
from . import private
from .eligibility import Eligibility
from .forecast import Forecast
from .mix import Counts, Mix
from .picking import Choice, pick_due, pick_new
from .progress import Progress

_TRAIL_LENGTH = 40  # More than Anki can undo.
_STATE_SQL = "select id, nid, did, queue, due, reps from cards where id"


@dataclass(frozen=True)
class Shown:
    card: Candidate
    reps: int
    pick: Pick
    progress: Progress | None  # As it will be once the card is answered, if that changes it.
    out_of_turn: bool
    ranked: bool  # Whether the server's ranking was at hand.


class Chooser:
    def __init__(self, col: Collection, progress: Progress) -> None:
        self._col = col
        self.progress = progress
        self._sitting: tuple[int, int] | None = None
        self._trail: list[Shown] = []
        self._mix = Mix()
        self.showing: Shown | None = None

    def restart(self) -> None:
        """Forget the cards shown so far, as on leaving the reviewer."""
        self._trail, self._mix, self.showing = [], Mix(), None

    def next_card(
        self, forecast: Forecast | None, *, window_days: int | None, now: float
    ) -> QueuedCards:
        """Like `get_queued_cards`, whose card it gives wherever no ranking decides."""
        col = self._col
        self.showing = None
        # Asking for the day unburies after a rollover, which a dropped queue would not notice.
        deck_id, day = col.decks.get_current_id(), col.sched.today
        if self._sitting != (deck_id, day):
            self._sitting = (deck_id, day)
            self.restart()
        queued = col.sched.get_queued_cards()  # type: ignore[union-attr]
        if not queued.cards:
            return queued

        ranked = forecast.current(col, now) if forecast else None
        shown = None
        if ranked or any(earlier.out_of_turn for earlier in self._trail):
            rules = Eligibility(col, read_tree(col, deck_id, day))
            shown = self._restored(queued, rules) or self._other_step(queued, ranked, now)
            if not shown and forecast and ranked:
                choice = self._choose(queued, forecast, ranked, rules, window_days)
                shown = self._ours(choice) if choice else None
        shown = shown or self._ankis(queued.cards[0].card, ranked, out_of_turn=False)
        if shown.out_of_turn:
            queued = private.with_card_on_top(col, queued, shown.card.id)
        self._trail = [*self._trail[-_TRAIL_LENGTH:], shown]
        self.showing = shown
        return queued

    def answer(self, answer: CardAnswer, native: private.NativeAnswer) -> OpChanges:
        shown = self.showing
        if not shown or shown.card.id != answer.card_id:
            return native(answer)
        if shown.out_of_turn:
            changes = private.answer_out_of_turn(self._col, answer, native)
        else:
            changes = native(answer)
        self.progress, self.showing = shown.progress or self.progress, None
        return changes

    def _restored(self, queued: QueuedCards, rules: Eligibility) -> Shown | None:
        """The earliest card that is as it was when shown.

        That is the card on screen after an unrelated refresh, and the card that an undo brought
        back, be it from an answer, burying, suspending or deletion.
        """
        card_ids = ids2str(shown.card.id for shown in self._trail)
        states = set(map(tuple, database(self._col).all(f"{_STATE_SQL} in {card_ids}")))
        for index, shown in enumerate(self._trail):
            if (*shown.card, shown.reps) in states:
                del self._trail[index:]
                on_top = shown.card.id == queued.cards[0].card.id
                if on_top or rules.allows(shown.card):
                    return replace(shown, out_of_turn=shown.out_of_turn or not on_top)
                break
        return None

    def _other_step(self, queued: QueuedCards, ranked: Ranked | None, now: float) -> Shown | None:
        """With only learning steps left, Anki avoids showing a card twice running."""
        top = queued.cards[0].card
        last = self._trail[-1] if self._trail else None
        if not (last and last.out_of_turn and last.card.id == top.id):
            return None
        if top.queue != LEARNING or top.due <= now:
            return None
        steps = self._col.sched.get_queued_cards(fetch_limit=2).cards  # type: ignore[union-attr]
        return self._ankis(steps[1].card, ranked, out_of_turn=True) if len(steps) > 1 else None

    def _choose(
        self,
        queued: QueuedCards,
        forecast: Forecast,
        ranked: Ranked,
        rules: Eligibility,
        window_days: int | None,
    ) -> Choice | None:
        top = queued.cards[0].card
        left = Counts(queued.review_count, rules.day_learning_count, queued.new_count)
        queue = self._mix.next_queue(left, rules.tree.preset)
        if top.queue not in (NEW, REVIEW, DAY_LEARNING) or top.original_deck_id:
            return None
        if queue != NEW:
            return pick_due(forecast.due, queue, ranked, rules, self.progress)
        candidates = forecast.snapshot.candidates
        if top.queue == NEW and rules.tree.root in candidates.fixed_decks:
            return None
        touched = {shown.card.note_id for shown in self._trail}
        return pick_new(
            candidates, ranked, rules, self.progress, window_days=window_days, touched_notes=touched
        )

    def _ankis(self, card: BackendCard, ranked: Ranked | None, *, out_of_turn: bool) -> Shown:
        chosen = Candidate(card.id, card.note_id, card.deck_id, card.queue, card.due)
        unranked = Pick(card.id, "new" if card.queue == NEW else "due", ANKI)
        pick = ranked.pick(chosen, ANKI) if ranked else unranked
        return Shown(chosen, card.reps, pick, None, out_of_turn, bool(ranked))

    def _ours(self, choice: Choice) -> Shown:
        [[*card, reps]] = database(self._col).all(f"{_STATE_SQL} = ?", choice.pick.card_id)
        return Shown(Candidate(*card), reps, *choice, out_of_turn=True, ranked=True)
