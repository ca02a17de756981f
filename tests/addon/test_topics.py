"""Studying one topic, on plain collections."""

from addon.reviewing.topics import plan_topic
from tests.collection_builder import add_deck, add_notes, make_due


def study(reviewer, plan):
    reviewer.col.decks.select(plan.deck_id)
    reviewer.controller.leave_reviewer()
    reviewer.controller.plans.start_topic(plan.notes)
    reviewer.link.catch_up()
    reviewer.show()
    return reviewer.finish()


def test_only_its_due_and_new_cards_come_and_only_they_change(col, reviewer):
    col.set_config("fsrs", True)
    deck = add_deck(col, "Deck", new=5)
    due, new = make_due(col, add_notes(col, deck, 12)), add_notes(col, deck, 40)
    [not_due] = make_due(col, add_notes(col, deck, 1))
    col.db.execute("update cards set ivl = 50, due = ? where id = ?", col.sched.today + 1, not_due)
    wanted = due[::3] + new[-2:]  # These new cards lie far beyond the usual window.
    before = col.db.all("select * from cards")

    plan = plan_topic(col, [*wanted, not_due])
    assert (plan.due, plan.new) == (4, 2)
    assert sorted(study(reviewer, plan)) == sorted(wanted)
    assert [row[0] for row in col.db.all("select * from cards") if row not in before] == wanted
    assert plan_topic(col, wanted) is None

    reviewer.study(deck)
    assert len(reviewer.finish()) == 8 + 3


def test_daily_limits_hold(col, reviewer):
    deck = add_deck(col, "Deck", new=2, reviews=3)
    cards = make_due(col, add_notes(col, deck, 5)) + add_notes(col, deck, 4)
    plan = plan_topic(col, cards)
    assert (plan.due, plan.new, plan.held_by_limits) == (3, 0, 6)
    assert len(study(reviewer, plan)) == 3


def test_it_is_studied_in_the_lowest_deck_that_holds_most_of_it(col):
    names = "A::B::C", "A::B::D", "Other"
    first, second, other = (make_due(col, add_notes(col, add_deck(col, n), 2)) for n in names)
    plan = plan_topic(col, first + second + other)
    assert (col.decks.name(plan.deck_id), plan.due) == ("A::B", 4)
    assert col.decks.name(plan_topic(col, first).deck_id) == "A::B::C"
