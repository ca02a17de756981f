"""Has Anki record the answer to a card that KAR³L showed, whatever state the card is in."""

from typing import Any

from anki.collection import Collection, OpChanges
from anki.decks import DeckId
from anki.errors import InvalidInput
from anki.scheduler.v3 import CardAnswer

from ..karl_shared.anki_data.decks import database
from . import private

# Anki leaves these out when it checks that a card is as it was when shown.
_UNCHECKED_FIELDS = ("elapsed_secs", "custom_data")
_NO_DECK = DeckId(0)


def record_answer(
    col: Collection, answer: CardAnswer, native: private.NativeAnswer, *, out_of_turn: bool
) -> OpChanges:
    """Gives Anki's own answer, as one undo step.

    Anki wipes the undo history when it refuses an answer, so a stale one is renewed beforehand.
    """
    try:
        renewed = _renewed(col, answer)
        return _answer_without_queue(col, renewed, native) if out_of_turn else native(renewed)
    except InvalidInput:  # The card or the queue changed at the last moment. Nothing was written.
        return _answer_without_queue(col, _renewed(col, answer), native)


def _renewed(col: Collection, answer: CardAnswer) -> CardAnswer:
    """The same button, pressed on the card as it is now, if it has changed since it was shown."""
    states = private.scheduling_states(col, answer.card_id)
    if _checked_fields(states.current) == _checked_fields(answer.current_state):
        return answer
    renewed = CardAnswer()
    renewed.CopyFrom(answer)
    renewed.current_state.CopyFrom(states.current)
    renewed.new_state.CopyFrom((states.again, states.hard, states.good, states.easy)[answer.rating])
    if answer.new_state.HasField("custom_data"):  # A custom scheduling script has set it.
        renewed.new_state.custom_data = answer.new_state.custom_data
    return renewed


def _checked_fields(state: Any) -> dict[str, object]:
    return {
        field.name: _checked_fields(value) if field.message_type else value
        for field, value in state.ListFields()
        if field.name not in _UNCHECKED_FIELDS
    }


def _answer_without_queue(
    col: Collection, answer: CardAnswer, native: private.NativeAnswer
) -> OpChanges:
    """Anki accepts only the top card of its queue, but any card while it has no queue."""
    # Undoing a custom step rebuilds the queue, whereas undoing a plain answer leaves it stale.
    step = col.add_custom_undo_entry(col.tr.actions_answer_card())
    # Choosing the deck anew drops the queue. So would saving the card, but that rounds its
    # stability, and fails on custom data that Anki answers without complaint.
    deck_id = col.decks.get_current_id()
    col.decks.set_current(_NO_DECK)
    col.decks.set_current(deck_id)
    changes = native(answer)
    try:
        return col.merge_undo_entries(step)
    except InvalidInput:  # Another add-on has wiped the undo history. The answer stands.
        return changes


def review_of(col: Collection, answer: CardAnswer) -> tuple[int, int]:
    """The id and ease of an answer's revlog row. The id is its time, or the next free one."""
    [(review_id, ease)] = database(col).all(
        """select id, ease from revlog where cid = ?1 and id >= ?2
        order by id >= ?2 + 1000, id desc limit 1""",
        answer.card_id,
        answer.answered_at_millis,
    )
    return review_id, ease
