"""Replays a sitting through the plain `anki` library, with none of the add-on's code.

Usage: native.py COLLECTION ACTIONS_JSON queue|no-queue
With `queue`, every card must be the one that Anki's own queue gives next.
"""

import json
import sys

from anki.collection import Collection

# A custom scheduling script, and below, what it does.
CUSTOM_SCHEDULING = """
const review = states.easy.normal?.review;
if (review) review.scheduledDays += ctx.deckName.length + Number(ctx.seed % 5n);
"""


def customize(col, card, states):
    if states.easy.normal.HasField("review"):
        seed = (card.id << 8) + card.reps
        name = col.decks.name(card.did).encode("utf-16-le")
        states.easy.normal.review.scheduled_days += len(name) // 2 + seed % 5


def answer(col, card_id, ease, adjust=lambda col, card, states: None):
    """Anki takes an answer to any card as long as it has built no queue."""
    card, states = col.get_card(card_id), col._backend.get_scheduling_states(card_id)
    adjust(col, card, states)
    card.start_timer()
    col.sched.answer_card(col.sched.build_answer(card=card, states=states, rating=ease - 1))


def replay(col, actions, *, through_queue):
    for action, card_id, ease in actions:
        if action == "answer":
            if through_queue:
                top = col.sched.get_queued_cards().cards[0]
                assert top.card.id == card_id, f"Anki would show {top.card.id}, not {card_id}"
            answer(col, card_id, ease, customize)
        elif action == "bury":
            col.sched.bury_cards([card_id])
        else:
            getattr(col, action)()


if __name__ == "__main__":
    path, actions, mode = sys.argv[1:]
    collection = Collection(path)
    assert collection.sched.today >= 0  # Opening Anki asks for the day, which unburies.
    replay(collection, json.loads(actions), through_queue=mode == "queue")
    collection.close()
