"""Builds real collections with just the decks, limits and cards that a scheduling test needs."""

import json
import random

from anki.collection import Collection

TOPICS = ["capital of", "symbol for", "plural of", "author of", "past tense of", "root of"]


def add_deck(col: Collection, name, *, new=20, reviews=200, bury=False, **options):
    """A deck with a preset of its own. `options` are top-level keys of that preset."""
    preset = col.decks.add_config(name)
    preset["new"].update(perDay=new, bury=bury)
    preset["rev"].update(perDay=reviews, bury=bury)
    preset.update(options, buryInterdayLearning=bury)
    col.decks.update_config(preset)
    deck = col.decks.get(col.decks.id(name))
    col.decks.set_config_id_for_deck_dict(deck, preset["id"])
    return deck["id"]


def add_notes(col: Collection, deck, count, *, reverse=False, front=None, back=None):
    """Returns the new cards' ids, siblings together."""
    notetype = col.models.by_name("Basic (and reversed card)" if reverse else "Basic")
    cards = []
    for _ in range(count):
        number = col.note_count()
        note = col.new_note(notetype)
        note["Front"] = front or f"{TOPICS[number % len(TOPICS)]} item {number}"
        note["Back"] = back or front or f"answer {number}"
        col.add_note(note, deck)
        cards += note.card_ids()
    return cards


def make_due(col: Collection, card_ids, *, queue=2, seed=0):
    """Turns cards into reviews, or with queue 3 day-long relearning steps, up to 30 days late."""
    rng = random.Random(seed)
    cards = [col.get_card(card_id) for card_id in card_ids]
    for card in cards:
        card.type, card.queue, card.left = queue, queue, int(queue == 3)
        card.ivl, card.factor, card.reps = rng.randint(3, 60), 2500, 3
        card.due = col.sched.today - rng.randint(0, 30)
    col.update_cards(cards)
    return card_ids


def new_collection(path):
    """One that began 100 days ago, so that cards can be overdue."""
    col = Collection(str(path))
    col.crt -= 100 * 86_400
    col.close()
    return Collection(str(path))


def pass_a_day(col: Collection):
    """Anki counts days from `crt`, so moving it back rolls the day over."""
    col.crt -= 86_400
    col.close()
    col.reopen()
    return col.sched.today  # Asking for the day is what unburies cards.


def native_queue(col: Collection):
    return [entry.card.id for entry in col.sched.get_queued_cards(fetch_limit=9999).cards]


def give_memory_states(col: Collection, card_ids, rng):
    """What years of FSRS, other clients and other add-ons leave in a card's data, written as they
    would: at any precision, and with custom data that Anki's own save would refuse."""
    custom = [None, {"v": "review", "seed": 4711}, {"é": "猫"}, {"a long key": "x" * 120}, [1]]
    for card_id in card_ids:
        places, data = rng.choice([2, 3, 4, 4, 9]), {}
        if rng.random() < 0.9:
            stability = 10 ** rng.uniform(-2, 4.56) if rng.random() < 0.5 else rng.uniform(256, 2e3)
            data |= {"s": round(stability, places), "d": round(rng.uniform(1, 10), places)}
            data |= {"dr": round(rng.uniform(0.7, 0.99), places), "decay": rng.uniform(0.1, 0.8)}
        if (chosen := rng.choice(custom)) is not None:
            data["cd"] = json.dumps(chosen)
        col.db.execute("update cards set data = ? where id = ?", json.dumps(data), card_id)
