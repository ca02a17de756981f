"""Every use of Anki's private APIs: showing and answering a card that is not next in its queue."""

import inspect
import threading
from collections.abc import Callable
from contextlib import suppress
from operator import attrgetter
from typing import Any

from anki.collection import Collection, OpChanges
from anki.errors import InvalidInput
from anki.scheduler.v3 import CardAnswer, QueuedCards, Scheduler, SchedulingContext

from ..karl_shared.candidates import NEW, REVIEW, fsrs_is_on
from ..karl_shared.decks import database

NativeAnswer = Callable[[CardAnswer], OpChanges]

# Each with how it is called here: the number of positional arguments, and the named ones.
_NEEDED: dict[str, tuple[int, list[str]]] = {
    "_backend.get_card": (1, []),
    "_backend.get_scheduling_states": (1, []),
    "_backend.update_cards": (0, ["cards", "skip_undo_entry"]),
    "add_custom_undo_entry": (1, []),
    "merge_undo_entries": (1, []),
    "tr.actions_answer_card": (0, []),
    "sched.answer_card": (1, []),
    "sched.get_queued_cards": (0, ["fetch_limit"]),
}
_KINDS = {NEW: QueuedCards.NEW, REVIEW: QueuedCards.REVIEW}
_FSRS5_DECAY, _FSRS6_DEFAULT_DECAY = 0.5, 0.1542


def is_supported(col: Collection) -> bool:
    """A call that has changed would fail only once a card is on screen, and lose its answer."""
    try:
        for name, (count, named) in _NEEDED.items():
            inspect.signature(attrgetter(name)(col)).bind(*range(count), **dict.fromkeys(named))
    except (AttributeError, TypeError):
        return False
    return True


def with_card_on_top(col: Collection, queued: QueuedCards, card_id: int) -> QueuedCards:
    """What Anki would have queued had this card been next.

    `queued` must be fresh: building it also builds the load balancer that the states depend on.
    """
    card = col._backend.get_card(card_id)
    home = card.original_deck_id or card.deck_id
    rotated = (card.id << 8 | card.id >> 56) % 2**64
    context = SchedulingContext(deck_name=col.decks.name(home), seed=rotated + card.reps)  # type: ignore[arg-type]
    if "decay" in context.DESCRIPTOR.fields_by_name:
        if fsrs_is_on(col):
            card.decay = _decay(col.decks.config_dict_for_deck_id(home))  # type: ignore[arg-type]
        for name in ("decay", "desired_retention"):
            if card.HasField(name):
                setattr(context, name, getattr(card, name))
    entry = QueuedCards.QueuedCard(
        card=card,
        queue=_KINDS.get(card.queue, QueuedCards.LEARNING),
        states=col._backend.get_scheduling_states(card_id),
        context=context,
    )
    return QueuedCards(
        cards=[entry],
        new_count=queued.new_count,
        learning_count=queued.learning_count,
        review_count=queued.review_count,
    )


def _decay(preset: dict[str, Any]) -> float:
    weights = preset.get("fsrsParams6") or preset.get("fsrsParams5") or preset.get("fsrsWeights")
    if not weights:
        return _FSRS6_DEFAULT_DECAY
    return weights[20] if len(weights) > 20 else _FSRS5_DECAY


def answer_out_of_turn(col: Collection, answer: CardAnswer, native: NativeAnswer) -> OpChanges:
    """Anki's own answer, as one undo step, without its check that the card is next."""

    def attempt() -> tuple[int, OpChanges]:
        # Undoing a custom step rebuilds the queue, where undoing a plain answer leaves it stale.
        step = col.add_custom_undo_entry(col.tr.actions_answer_card())
        # Saving the unchanged card drops the queue, and the check with it.
        card = col._backend.get_card(answer.card_id)
        col._backend.update_cards(cards=[card], skip_undo_entry=False)
        try:
            return step, native(answer)
        except InvalidInput:
            # Left marked as changed, the card would win a sync against a phone's review of it.
            unmark = "update cards set mod = ?, usn = ? where id = ?"
            database(col).execute(unmark, card.mtime_secs, card.usn, card.id)
            raise

    try:
        step, changes = attempt()
    except InvalidInput:  # Something rebuilt the queue in between. Nothing was written.
        step, changes = attempt()
    try:
        return col.merge_undo_entries(step)
    except InvalidInput:  # Another add-on has wiped the undo history. The answer stands.
        return changes


def card_selection(reviewer: object | None) -> list[Any]:
    """The functions that now decide which card the reviewer shows."""
    from aqt.reviewer import Reviewer

    next_card = getattr(reviewer or Reviewer, "_get_next_v3_card", None)
    return [getattr(next_card, "__func__", next_card), Scheduler.get_queued_cards]


def is_drawing(mw: Any) -> bool:
    """Whether a screen is on its way. One that is left now can take the next one's scripts."""
    return bool(getattr(mw, "_background_op_count", 0)) or any(
        web.page().isLoading() or not getattr(web, "_domDone", True)
        for web in (mw.web, mw.bottomWeb)
    )


def show_browser_column(browser: Any, key: str, shown: bool) -> None:
    """As the menu of the table's header does, which no key opens."""
    with suppress(AttributeError):
        rows = browser.table._model._rows
        browser.table._on_column_toggled(shown, key)
        rows.clear()  # During a background operation, Anki would draw them at their old width.


def take_over_reviewer(
    choose: Callable[[], QueuedCards | None],
    answer: Callable[[Collection, CardAnswer, NativeAnswer], OpChanges],
) -> bool:
    """Route the reviewer through these two, or return False if this Anki does not allow it.

    Where `choose` gives None, Anki chooses.
    """
    from anki.cards import Card

    try:
        from aqt.reviewer import Reviewer, V3CardInfo

        card_info = V3CardInfo.from_queue
        native_next, native_answer = Reviewer._get_next_v3_card, Scheduler.answer_card
        native_queue = Scheduler.get_queued_cards
    except (ImportError, AttributeError):
        return False
    # A queue rebuilt in the middle of an answer would fail it, and Anki would then wipe undo.
    answering = threading.RLock()

    def next_card(reviewer: Reviewer) -> None:
        queued = choose()
        if queued is None:
            native_next(reviewer)
        if queued is None or not queued.cards:
            return
        reviewer._v3 = card_info(queued)
        reviewer.card = Card(reviewer.mw.col, backend_card=queued.cards[0].card)
        reviewer.card.start_timer()

    def answer_card(scheduler: Scheduler, input: CardAnswer) -> OpChanges:
        with answering:
            return answer(scheduler.col, input, lambda given: native_answer(scheduler, given))

    def get_queued_cards(scheduler: Scheduler, **options: Any) -> QueuedCards:
        with answering:
            return native_queue(scheduler, **options)

    Reviewer._get_next_v3_card = next_card  # type: ignore[method-assign, assignment]
    Scheduler.answer_card = answer_card  # type: ignore[method-assign, assignment]
    Scheduler.get_queued_cards = get_queued_cards  # type: ignore[method-assign, assignment]
    return True
