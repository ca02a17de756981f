import random
from collections import Counter

import pytest

from addon.karl_shared.settings import NewCardSettings, Settings
from addon.reviewing import private
from tests.addon.scripted_server import ankis_order
from tests.collection_builder import add_deck, add_notes, make_due, native_queue, pass_a_day


def due_deck(col, count=12, **options):
    """A deck of reviews, and those in Anki's order."""
    deck = add_deck(col, "Deck", **options)
    make_due(col, add_notes(col, deck, count))
    col.decks.select(deck)
    return deck, native_queue(col)


def queues(col):
    return dict(col.db.all("select id, queue from cards"))


def test_due_cards_are_chosen_from_beyond_the_daily_limit(col, reviewer):
    deck, gathered = due_deck(col, 30, reviews=5)
    reviewer.study(deck)
    shown = reviewer.finish()
    assert len(shown) == 5
    assert not set(shown) & set(gathered)


def test_the_tenth_pick_is_the_longest_overdue_even_across_restarts(col, reviewer):
    deck, native = due_deck(col)
    reviewer.study(deck)
    for _ in range(4):
        reviewer.answer()
    reviewer.reopen()
    reviewer.study(deck)
    assert reviewer.finish() == [*native[7:2:-1], native[0], native[2], native[1]]


@pytest.mark.parametrize(("ease", "place"), [(1, 0), (2, -2)])
def test_the_next_card_reflects_a_pass_or_a_failure(col, server, reviewer, ease, place):
    server.order_after_failure = ankis_order
    deck, native = due_deck(col)
    reviewer.study(deck)
    assert reviewer.answer(ease) == native[place]
    assert reviewer.pick.policy == "gain"


def test_a_ranking_that_misses_an_answer_is_not_used(col, reviewer):
    deck, native = due_deck(col)
    reviewer.study(deck)
    assert reviewer.answer(wait=False) == native[-2]
    assert reviewer.answer(wait=False) == native[0]
    assert reviewer.notice.reason == "server slow"


@pytest.mark.parametrize("new_mix", range(3))
@pytest.mark.parametrize("step_mix", range(3))
def test_kinds_are_mixed_as_anki_mixes_them(col, reviewer, new_mix, step_mix):
    deck = add_deck(col, "Deck", new=4, newMix=new_mix, interdayLearningMix=step_mix)
    cards = add_notes(col, deck, 30)
    make_due(col, cards[:14])
    make_due(col, cards[14:17], queue=3)
    col.decks.select(deck)
    native, kinds = native_queue(col), queues(col)

    reviewer.study(deck)
    shown = reviewer.finish()

    assert shown != native
    assert [kinds[card] for card in shown] == [kinds[card] for card in native]


@pytest.mark.parametrize("seed", range(8))
def test_limits_hold_down_a_deck_tree(col, server, reviewer, seed):
    rng = random.Random(seed)
    server.order = lambda ids: rng.sample(ids, len(ids))
    ignore, parents = seed % 2 == 1, seed % 4 >= 2
    col.set_config("newCardsIgnoreReviewLimit", ignore)
    col.set_config("applyAllParentLimits", parents)
    limits = {}
    for name in ["P", "P::A", "P::A::x", "P::A::x::deep", "P::A::y"]:
        limits[name] = (
            rng.randint(1, 9),
            rng.randint(2, 24 // name.count(":") if ":" in name else 30),
        )
        deck = add_deck(col, name, new=limits[name][0], reviews=limits[name][1])
        cards = add_notes(col, deck, 12)
        make_due(col, cards[: rng.randint(0, 5)], seed=seed)
        make_due(col, cards[-1:], queue=3)
    top = col.decks.id("P::A")
    col.decks.select(top)
    kinds = queues(col)
    natively = Counter(kinds[card] for card in native_queue(col))

    reviewer.study(top)
    shown = reviewer.finish()

    assert Counter(kinds[card] for card in shown) == natively
    for name, (new, reviews) in limits.items():
        if name != "P" or parents:
            inside = [kinds[card] for card in set(shown) & set(col.find_cards(f"deck:{name}"))]
            assert inside.count(0) <= new
            assert len(inside) - ignore * inside.count(0) <= reviews


def test_no_note_is_shown_twice_when_siblings_are_buried(col, reviewer):
    deck = add_deck(col, "Deck", bury=True, newMix=2)
    cards = add_notes(col, deck, 8, reverse=True)
    make_due(col, cards[0:8:2] + cards[8:12])
    make_due(col, cards[1:2], queue=3)

    reviewer.study(deck)
    shown = reviewer.finish()

    assert sorted(cards.index(card) // 2 for card in shown) == list(range(8))
    assert {cards[1], cards[2], cards[4], cards[6]} <= set(shown)


def test_a_card_suspended_since_the_ranking_is_passed_over(col, reviewer):
    deck, native = due_deck(col)
    reviewer.study(deck)
    col.sched.suspend_cards([native[-2]])
    assert reviewer.answer() == native[-3]


def test_undo_takes_one_step_and_brings_the_card_back(col, server, reviewer):
    deck, _ = due_deck(col)
    first = reviewer.study(deck)
    before = col.db.all("select * from cards"), reviewer.queued
    second = reviewer.answer()
    after = col.db.all("select * from cards")
    reviewer.answer(1)
    server.order = ankis_order

    assert reviewer.after(col.undo()) == second
    assert col.undo_status().undo == col.tr.actions_answer_card()
    assert reviewer.after(col.undo()) == first
    assert (col.db.all("select * from cards"), reviewer.queued) == before
    assert reviewer.after(col.redo()) != first
    assert col.db.all("select * from cards") == after


def test_the_card_stays_through_a_refresh_and_returns_when_burying_is_undone(col, server, reviewer):
    deck, native = due_deck(col)
    first = reviewer.study(deck)
    server.order = ankis_order
    assert reviewer.after(col.sched.suspend_cards(native[:1])) == first
    assert reviewer.after(col.sched.bury_cards([first])) == native[1]
    assert reviewer.after(col.undo()) == first


def test_only_the_answered_card_is_written(col, reviewer):
    deck, _ = due_deck(col)
    before = set(map(tuple, col.db.all("select * from cards")))
    first = reviewer.study(deck)
    reviewer.answer()
    assert [row[0] for row in col.db.all("select * from cards") if tuple(row) not in before] == [
        first
    ]


def test_an_answer_survives_a_queue_rebuilt_under_it(col, reviewer):
    deck, _ = due_deck(col)
    first = reviewer.study(deck)
    intrusions = [col.sched.get_queued_cards]

    def intruded(answer):
        while intrusions:
            intrusions.pop()()
        return col.sched.answer_card(answer)

    reviewer.answer(native=intruded)
    assert col.db.list("select cid from revlog") == [first]
    assert reviewer.after(col.undo()) == first


@pytest.mark.parametrize("weights", [None, [], [0.4] * 20 + [0.3]], ids=["sm2", "fsrs", "fitted"])
@pytest.mark.parametrize("due", [False, True])
def test_a_card_out_of_turn_is_presented_just_as_anki_presents_it(col, weights, due):
    col.set_config("fsrs", weights is not None)
    deck = add_deck(col, "Top::Deck", fsrsParams6=weights or [])
    cards = add_notes(col, deck, 3)
    make_due(col, cards if due else [])
    col.decks.select(deck)
    queued = col.sched.get_queued_cards(fetch_limit=3)
    for entry in queued.cards:
        entry.card.ClearField("memory_state")  # Estimated here if missing, but read by nothing.
        assert list(private.with_card_on_top(col, queued, entry.card.id).cards) == [entry]


def test_the_last_card_failed_is_not_repeated_while_another_step_waits(col, reviewer):
    deck = add_deck(col, "Deck")
    add_notes(col, deck, 2)
    first = reviewer.study(deck)
    second = reviewer.answer(3)
    assert reviewer.answer(1) == first
    assert reviewer.answer(4) == second


def test_a_filtered_deck_keeps_its_order(col, reviewer):
    due_deck(col)
    filtered = col.decks.new_filtered("Cram")
    col.sched.rebuild_filtered_deck(filtered)
    col.decks.select(filtered)
    native = native_queue(col)
    reviewer.study(filtered)
    assert reviewer.notice.reason == "filtered deck"
    assert reviewer.finish() == native


def test_rollover_in_the_reviewer_unburies_and_renews_the_limits(col, reviewer):
    deck, _ = due_deck(col, 3, reviews=2)
    buried = reviewer.study(deck)
    reviewer.after(col.sched.bury_cards([buried]))
    reviewer.answer()
    col.crt -= 86_400
    col.close()
    col.reopen()
    reviewer.show()
    shown = reviewer.finish()
    assert len(shown) == 2
    assert buried in shown


def introduce_all(col, reviewer, deck):
    """The cards of each day, with Anki restarted overnight."""
    days = []
    while reviewer.study(deck):
        days.append(reviewer.finish())
        col.sched.suspend_cards(days[-1])
        pass_a_day(col)
        reviewer.reopen()
    return days


@pytest.mark.parametrize("bury", [False, True])
def test_a_course_unfolds_within_its_window(col, server, reviewer, bury):
    deck = add_deck(col, "Deck", new=4, bury=bury, newSortOrder=1)
    cards = add_notes(col, deck, 20, reverse=True)
    reviewer.files.save_settings(Settings(new_cards=NewCardSettings(fixed_decks=(deck,))))
    col.decks.select(deck)
    native = introduce_all(col, reviewer, deck)
    col.sched.unsuspend_cards(cards)
    col.sched.schedule_cards_as_new(cards, restore_position=True)
    reviewer.files.settings.unlink()

    ours = introduce_all(col, reviewer, deck)

    assert native[0] == (cards[0:8:2] if bury else cards[:4])
    assert not set(ours[0]) & set(native[0])
    native_day, our_day = (
        {c: n for n, day in enumerate(run) for c in day} for run in (native, ours)
    )
    assert max(our_day[card] - native_day[card] for card in cards) <= 3
    order = [card for day in ours for card in day]
    assert all(
        order.index(a) < order.index(b) for a, b in zip(cards[::2], cards[1::2], strict=True)
    )


@pytest.mark.parametrize("daily", [5, 20, 60])
def test_a_course_with_no_real_limit_unfolds_at_the_learners_pace(col, server, reviewer, daily):
    deck = add_deck(col, "Deck", new=9999, reviews=9999)
    cards, shown, asked = add_notes(col, deck, 500), [], []
    for _ in range(5):
        reviewer.study(deck)
        asked.append(len(server.last_rank_request["card_ids"]))
        for _ in range(daily):
            shown.append(reviewer.card_id)
            reviewer.answer()
        col.sched.suspend_cards(shown)
        col.db.execute("update revlog set id = id - 86400000")
        pass_a_day(col)
        reviewer.reopen()
    assert asked == [60] + [3 * daily] * 4
    assert shown != cards[: len(shown)]
    assert max(cards.index(card) - place for place, card in enumerate(shown)) < 3 * max(daily, 20)
    assert set(cards[: len(shown) - 3 * daily - 5]) <= set(shown)


def test_textless_cards_keep_their_place_across_days(col, server, reviewer):
    deck = add_deck(col, "Deck", new=4)
    cards = add_notes(col, deck, 20)
    server.textless = [cards[2], cards[9], cards[10]]
    order = [card for day in introduce_all(col, reviewer, deck) for card in day]
    assert order != cards
    assert [order.index(card) for card in server.textless] == [2, 9, 10]


def test_the_window_can_be_all_new_cards(col, reviewer):
    deck = add_deck(col, "Deck", new=2)
    cards = add_notes(col, deck, 30)
    reviewer.files.save_settings(Settings(new_cards=NewCardSettings(window_days=None)))
    reviewer.study(deck)
    assert reviewer.finish() == [cards[-1], cards[-2]]


def test_invalid_settings_leave_the_order_to_anki_until_mended(col, reviewer):
    deck, native = due_deck(col)
    reviewer.files.settings.write_text('{"policy": {"threshold": 90}}')
    assert reviewer.study(deck) == native[0]
    assert "threshold must be between 0 and 1" in reviewer.notice.detail
    reviewer.files.settings.write_text('{"policy": {"name": "threshold"}}')
    assert reviewer.study(deck) == native[-1]
    assert reviewer.pick.policy == "threshold"
