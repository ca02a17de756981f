"""With many cards due, only a shortlist is ranked after each answer."""

import pytest

from addon.client import mirror, shortlist
from tests.addon.plain_reviewer import PlainReviewer
from tests.collection_builder import add_deck, add_notes, make_due


@pytest.fixture
def deck(col):
    """The server likes the tightly limited deck best, as its cards are the least overdue."""
    top = add_deck(col, "Top", new=3, reviews=40, bury=True)
    make_due(col, add_notes(col, add_deck(col, "Top::Wide", bury=True), 60, reverse=True)[::2])
    tight = make_due(col, add_notes(col, add_deck(col, "Top::Tight", reviews=2), 60))
    col.sched.set_due_date(tight, "0")
    return top


@pytest.fixture
def small_lists(monkeypatch):
    for name, size in {"_BACKLOG_SIZE": 50, "_BEST": 5, "_SPARE": 8, "_USES": 5}.items():
        monkeypatch.setattr(shortlist, name, size)


def test_a_shortlist_gives_the_picks_of_the_whole_ranking(col, deck, server, request):
    def sitting():
        reviewer = PlainReviewer(col, server.home)
        reviewer.study(deck)
        picks, asked = [], []
        for _ in range(22):
            picks.append((reviewer.card_id, reviewer.pick.policy))
            asked.append(len(reviewer.link.rankings.after_pass.ranking.card_ids))
            reviewer.answer()
        for _ in picks:
            col.undo()
        reviewer.files.progress.unlink()
        return picks, asked

    whole, all_asked = sitting()
    request.getfixturevalue("small_lists")
    short, few_asked = sitting()
    assert short == whole
    assert {policy for _, policy in short} == {"gain", "overdue"}
    assert max(few_asked) < 40 < 90 < min(all_asked)


@pytest.mark.usefixtures("small_lists")
def test_a_card_that_becomes_due_joins_the_shortlist(col, deck, server, reviewer):
    [late] = make_due(col, add_notes(col, col.decks.id("Top::Wide"), 1))
    col.sched.suspend_cards([late])
    server.order = lambda cards: sorted(cards, key=lambda card: card != late)
    reviewer.study(deck)
    reviewer.after(col.sched.unsuspend_cards([late]))
    assert late in [reviewer.answer() for _ in range(3)]


def test_burying_and_its_undo_read_no_card_text(col, deck, reviewer, monkeypatch):
    buried = reviewer.study(deck)
    read = []
    monkeypatch.setattr(mirror, "card_stamps", lambda col, card_ids: read.append(card_ids) or {})
    assert reviewer.after(col.sched.bury_cards([buried])) != buried
    assert reviewer.after(col.undo()) == buried
    assert not read
    reviewer.after(col.set_deck([buried], 1))
    assert read


@pytest.mark.usefixtures("small_lists")
@pytest.mark.parametrize("reviewing", [True, False])
def test_an_added_note_costs_one_ranking_of_the_shortlist(
    col, deck, server, reviewer, monkeypatch, reviewing
):
    reviewer.study(deck)
    if not reviewing:
        reviewer.controller.leave_reviewer()
        reviewer.link.catch_up()
    asked, reply = [], server.reply
    server.reply = lambda route, request: asked.append((route, request)) or reply(route, request)
    monkeypatch.setattr(mirror, "_day_of_row_after", None)  # A scan of the revlog would fail.
    note = col.new_note(col.models.by_name("Basic"))
    note["Front"] = "new"
    reviewer.controller.collection_changed(col.add_note(note, deck).changes)
    assert reviewer.link.catch_up()
    assert [route for route, _ in asked] == ["changes", "changes", "rank"]
    assert len(asked[-1][1]["card_ids"]) < 40
