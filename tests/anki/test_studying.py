"""Whole sittings in real Anki, compared with the same answers given natively."""

import json
import shutil
import subprocess
import time
from contextlib import closing
from itertools import cycle

import pytest
from anki.collection import Collection

from karl.demo.profile import create_profile
from karl.demo.sample_deck import create_sample_collection
from karl_shared.scheduling.spacing import LIKELY_FAILURE
from tests.addon.scripted_server import ScriptedServer, ankis_order
from tests.addon.server_copy import assert_mirrors, logged_outcomes
from tests.anki import native
from tests.anki.real_anki import ANKI_PYTHON, CONTROLLER, RealAnki
from tests.live_server import LiveServer

EASES = [3, 3, 1, 4, 3, 2, 3]


@pytest.fixture(params=["sample", "a28.apkg", "a03.colpkg"])
def source(request, tmp_path):
    if request.param != "sample":
        return request.getfixturevalue("karl_data") / "collections" / request.param
    create_sample_collection(tmp_path / "sample.anki2", time.time())
    return tmp_path / "sample.anki2"


def prepare(base, source, *, load_balancer, step_minutes):
    """The profile's collection, an equal one for reference, and the deck with most reviews."""
    path = create_profile(base, source)
    with closing(Collection(str(path))) as col:
        col.set_config("rollover", (time.localtime().tm_hour + 12) % 24)
        col.set_config("loadBalancerEnabled", load_balancer)
        col.set_config("fsrs", source.stem != "a03")
        col.set_config("cardStateCustomizer", native.CUSTOM_SCHEDULING)
        for preset in col.decks.all_config():
            preset["new"].update(delays=[step_minutes, 60], bury=True)
            preset["lapse"].update(delays=[step_minutes], leechFails=2)
            preset["rev"].update(perDay=120, bury=True)
            preset["autoplay"] = False  # Anki would warn that it has no player.
            col.decks.update_config(preset)
        deck = max(col.sched.deck_due_tree().children, key=lambda top: top.total_including_children)
        if source.stem == "a28":  # Its largest deck has no new cards.
            col.set_deck(col.find_cards("is:new"), deck.deck_id)
        # Anki balances no preset that had nothing due soon when its queue was built, as in a03.
        col.sched.set_due_date([max(col.find_cards("is:review"))], "50")
        col.decks.select(deck.deck_id)
        col.set_config("newCardsIgnoreReviewLimit", True)
    return path, shutil.copy(path, base / "reference.anki2"), deck.deck_id


def scheduling(path):
    """Everything that an answer may change, less the clock times and durations."""
    with closing(Collection(str(path))) as col:
        return {
            "cards": col.db.all(
                """select id, did, type, queue, iif(due > 1e9, 0, due), ivl, factor, reps, lapses,
                left, odue, odid, flags, usn, iif(data = '', '{}', json_remove(data, '$.lrt'))
                from cards order by id"""
            ),
            "revlog": col.db.all(
                "select cid, ease, ivl, lastIvl, factor, type, usn from revlog order by id"
            ),
            "tags": col.db.all("select id, tags from notes order by id"),
            "counters": {d["id"]: (d["newToday"], d["revToday"]) for d in col.decks.all()},
        }


class Sitting:
    """Studies in Anki, and keeps a record for the replay."""

    def __init__(self, anki):
        self.anki = anki
        self.actions = []
        self.answers = []  # Card, ease and policy.
        self._eases = cycle(EASES)

    def answer(self):
        card, ease = self.anki.card_id, next(self._eases)
        self.answers.append((card, ease, self.policy()))
        self.actions.append(("answer", card, ease))
        self.anki.answer(ease)

    def policy(self):
        return self.anki(f"{CONTROLLER}.chooser.showing.pick.policy")

    def do(self, action):
        self.actions.append((action, self.anki.card_id, None))
        return getattr(self.anki, action)()

    def undo_and_redo(self):
        answered = self.answers[-1][0]
        assert self.do("undo") == answered
        self.anki.wait_for_rankings()
        self.do("redo")

    def assert_equal_to_native(self, path, reference, mode):
        before = scheduling(reference)
        replay = [ANKI_PYTHON, native.__file__, reference, json.dumps(self.actions), mode]
        subprocess.run(replay, check=True)
        ours, natively = scheduling(path), scheduling(reference)
        assert len(ours["revlog"]) >= len(before["revlog"]) + 50
        for part in ours:
            assert ours[part] == natively[part], part


def answer_and_check_the_next_card(sitting):
    """The next card must be the server's best of its kind, given this answer, but for spacing."""
    anki = sitting.anki
    anki.wait_for_rankings()
    anki(f"(asked := {CONTROLLER}.link.rankings) and None")
    sitting.answer()
    outcome = "after_failure" if sitting.answers[-1][1] == 1 else "after_pass"
    queue, policy = anki("mw.reviewer.card.queue"), sitting.policy()
    due = anki(
        f"""mw.col.db.all('''select id, due from cards c where queue = {queue} and due <= ?
        and did in (select id from active_decks) and not exists (select 1 from cards
        where nid = c.nid and id != c.id and (queue = 1 or c.queue = 0 and queue in (2, 3)
        and due <= ?))''', {10**9} if {queue} == 0 else mw.col.sched.today, mw.col.sched.today)"""
    )
    due = dict(due)
    alike = dict(anki(f"asked.{outcome}.ranking.alike"))
    passed_over = {card for card, ago in alike.items() if ago < alike.get(anki.card_id, 99)}
    recent = anki(f"[shown.pick.recall for shown in {CONTROLLER}.chooser._recently_shown[-4:-1]]")
    if policy == "gain" and len(recent) == 3 and all((p or 1) < LIKELY_FAILURE for p in recent):
        return  # An easier card is in order.
    due = {card: day for card, day in due.items() if card not in passed_over}
    ranked = [card for card in anki(f"asked.{outcome}.ranking.card_ids") if card in due]
    if queue == 1:
        assert policy == "anki"
    elif policy == "overdue" and queue != 0:
        assert due[anki.card_id] == min(due.values())
    elif queue != 0:
        assert (anki.card_id, policy) == (ranked[0], "gain")
    elif policy == "gain":  # Only a card that waits for its sibling may rank higher.
        for better in ranked[: ranked.index(anki.card_id)]:
            assert anki(f"len(mw.col.get_card({better}).note().card_ids())") > 1


def test_a_sitting_follows_the_server_and_survives_its_death(tmp_path, source, package, display):
    base = tmp_path / "base"
    path, reference, deck = prepare(base, source, load_balancer=False, step_minutes=0.05)
    with LiveServer(tmp_path / "home") as server:
        with RealAnki(base, package, display, server.home) as anki:
            sitting = Sitting(anki)
            anki.open_deck(deck)
            anki.wait_for_rankings()
            anki.wait_for_indicator("KAR³L order")
            profile = server.profile((path.parent / "karl" / "id").read_text())
            ankis_own = anki(
                "[c.card.id for c in mw.col.sched.get_queued_cards(fetch_limit=40).cards]"
            )
            anki.study()
            for _ in range(22):
                answer_and_check_the_next_card(sitting)
            anki.screenshot(f"{source.stem}-studying")

            sitting.undo_and_redo()
            buried = anki.card_id
            anki.wait_for_rankings()
            assert sitting.do("bury") != buried
            assert sitting.do("undo") == buried
            sitting.do("bury")
            for _ in range(12):
                answer_and_check_the_next_card(sitting)
            assert sitting.do("undo") == sitting.answers[-1][0]
            sitting.answer()

            server.kill()
            for _ in range(6):
                sitting.answer()
            anki.wait_for_indicator("Anki order\nserver off")
            anki.screenshot(f"{source.stem}-server-off")
            assert [policy for *_, policy in sitting.answers[-4:]] == ["anki"] * 4

            server.start()
            for _ in range(14):
                answer_and_check_the_next_card(sitting)
            anki.wait_for_indicator("KAR³L order")
            anki.wait_for_rankings()

        logged = [(o.card_id, o.ease, o.policy) for o in logged_outcomes(profile)]
        assert logged == sitting.answers
        with closing(Collection(str(path))) as col:
            assert_mirrors(profile, col)

    chosen = [card for card, _, policy in sitting.answers[:34] if policy == "gain"]
    assert len(chosen) >= 10
    assert chosen != [card for card in ankis_own if card in chosen]
    assert "overdue" in [policy for *_, policy in sitting.answers]
    sitting.assert_equal_to_native(path, reference, "no-queue")


def test_choosing_ankis_own_order_changes_nothing(tmp_path, source, package, display, karl_home):
    """Each card is still answered out of turn, so this covers the load balancer and the mix."""
    base = tmp_path / "base"
    path, reference, deck = prepare(base, source, load_balancer=True, step_minutes=45)
    with (
        ScriptedServer(karl_home, ankis_order),
        RealAnki(base, package, display, karl_home) as anki,
    ):
        sitting = Sitting(anki)
        anki.open_deck(deck)
        anki.wait_for_rankings()
        anki.study()
        for count in range(50):
            anki.wait_for_rankings()
            sitting.answer()
            if count == 30:
                sitting.undo_and_redo()

    assert sum(policy != "anki" for *_, policy in sitting.answers) >= 40
    sitting.assert_equal_to_native(path, reference, "queue")
