"""A seeded walk through everything that changes a collection. KARL_STEPS and KARL_SEED vary it."""

import os
import random
from contextlib import closing
from itertools import count

import pytest

from addon.client import shortlist
from addon.files import remove_profile_files
from tests.addon.plain_reviewer import PlainReviewer
from tests.addon.server_copy import copy_from_scratch, stored_copy
from tests.addon.walk import Walk
from tests.live_server import wait_for

STEPS, SEED = int(os.environ.get("KARL_STEPS", 150)), int(os.environ.get("KARL_SEED", 0))
NEW, LEARNING, REVIEW, DAY_LEARNING = range(4)


def contents(col):
    """Less clock times and durations. Rows that wait for a sync show in `usn`."""
    return {
        "day": [col.sched.today],
        "cards": col.db.all(
            """select id, nid, did, ord, type, queue, iif(due > 1e9, 0, due), ivl, factor, reps,
            lapses, left, iif(odue > 1e9, 0, odue), odid, flags, usn,
            iif(data = '', '{}', json_remove(data, '$.lrt')) from cards order by id"""
        ),
        "revlog": col.db.all(
            "select cid, ease, ivl, lastIvl, factor, type, usn from revlog order by cid, id"
        ),
        "notes": col.db.all("select id, mid, flds, tags, usn from notes order by id"),
        "graves": col.db.all("select * from graves order by oid, type"),
        "decks": {deck["id"]: deck | {"mod": 0, "timeToday": 0} for deck in col.decks.all()},
        "presets": {preset["id"]: preset | {"mod": 0} for preset in col.decks.all_config()},
        "config": col.db.all("select key, cast(val as text) from config order by key"),
        "undo": [col.undo_status().undo, col.undo_status().redo],
    }


def assert_equal(ours, twin):
    found, natively = contents(ours), contents(twin)
    for part, rows in found.items():
        assert rows == natively[part], part


def room_left(col, deck, kind):
    """By Anki's manual, from its own counters."""
    today, preset = col.sched.today, col.decks.config_dict_for_deck_id(deck["id"])
    new, reviews = (deck[key][1] * (deck[key][0] == today) for key in ("newToday", "revToday"))
    special, own = deck[f"{kind}LimitToday"], deck[f"{kind}Limit"]
    limit = preset[kind[:3]]["perDay"] if own is None else own
    limit = special["limit"] if special and special["today"] == today else limit
    if kind == "new":
        return limit - new
    return limit - reviews - new * (not col.get_config("newCardsIgnoreReviewLimit", False))


def assert_may_be_shown(col, card_id, policy):
    card, selected = col.get_card(card_id), col.decks.current()
    assert card.did in col.decks.deck_and_child_ids(selected["id"])
    assert card.queue >= 0
    if policy == "early":
        assert (card.queue, col.get_config("fsrs")) == (REVIEW, True)
    elif card.queue in (REVIEW, DAY_LEARNING):
        assert card.due <= col.sched.today
    if card.odid or card.queue == LEARNING:
        return
    kinds = ["review"]
    if card.queue == NEW:
        kinds = ["new"] if col.get_config("newCardsIgnoreReviewLimit", False) else ["new", "review"]
    for deck in [*col.decks.parents(card.did), col.decks.get(card.did)]:
        if deck["name"].startswith(selected["name"]) or col.get_config("applyAllParentLimits", 0):
            assert min(room_left(col, deck, kind) for kind in kinds) > 0, deck["name"]


@pytest.mark.parametrize("fsrs", [True, False], ids=["fsrs", "sm2"])
def test_any_use_equals_native_use(tmp_path, live_server, log_in, monkeypatch, fsrs):
    for name, size in {"_BACKLOG_SIZE": 20, "_BEST": 5, "_SPARE": 5}.items():
        monkeypatch.setattr(shortlist, name, size)  # So that it is in a backlog at times.
    rng = random.Random(2 * SEED + fsrs)
    with closing(Walk(tmp_path, live_server.home, log_in, rng, fsrs=fsrs)) as walk:
        reviewer = walk.reviewer
        profile = live_server.profile(reviewer.files.profile_id())
        wait_for(lambda: reviewer.link.catch_up() and reviewer.link.rankings, "rankings")
        walk.open_deck()
        wanted = ["chosen by gain", "chosen by overdue", *["chosen by early"] * fsrs]
        for number in count():
            if number >= STEPS and walk.has_covered(*wanted):
                break
            assert number < STEPS + 1000, walk.done
            step = walk.choose_step()
            print(number, step, "while showing", reviewer.controller.chooser.showing)
            walk.take(step)

            assert_equal(walk.ours, walk.twin)
            if reviewer.card_id:
                assert_may_be_shown(walk.twin, reviewer.card_id, reviewer.pick.policy)
            assert reviewer.link.state.name == "ready"
            assert stored_copy(profile) == copy_from_scratch(walk.ours)

        assert_equal(*(world.phone for world in walk.worlds))
        remove_profile_files(live_server.home, [tmp_path])
        fresh = PlainReviewer(walk.ours, live_server.home)
        assert fresh.link.catch_up()
        rebuilt = live_server.profile(fresh.files.profile_id())
        assert rebuilt.id != profile.id
        assert stored_copy(rebuilt) == stored_copy(profile)

    print(dict(walk.done))
    assert walk.done["chosen by gain"] > walk.done["answer"] / 5
