"""Reset, Set Due Date and "Ignore cards reviewed before", with a real collection and server."""

import time
from contextlib import closing
from datetime import UTC, datetime

import pytest

from addon.client import mirror
from karl.history.anki_file import read_history
from karl_shared.anki_data.collection import card_stamps, read_cards
from karl_shared.anki_data.records import DAY_SECONDS
from karl_shared.api.messages import RankRequest
from tests.addon.plain_reviewer import PlainReviewer
from tests.addon.server_copy import assert_mirrors
from tests.collection_builder import add_deck, add_notes, make_due, new_collection

NOW = int(time.time())
CUTOFF = datetime.fromtimestamp(NOW - 30 * DAY_SECONDS, UTC).replace(hour=0, minute=0, second=0)
LEARNING, REVIEW, FILTERED, MANUAL = 0, 1, 3, 4


def log(col, card, days_ago, kind, *, ease=3, last_interval=0, factor=2500):
    """Returns the time of the row. No two rows share a second."""
    at = (
        NOW - days_ago * DAY_SECONDS + col.db.scalar("select count() from cards where id < ?", card)
    )
    row = at * 1000, card, ease, last_interval, factor, kind
    col.db.execute("insert into revlog values (?, ?, 0, ?, 1, ?, ?, 6000, ?)", *row)
    return at


def ignore_before(col, deck, date):
    preset = col.decks.config_dict_for_deck_id(deck)
    preset["ignoreRevlogsBeforeDate"] = date
    col.decks.update_config(preset)


def studied_deck(col, *, with_old_reviews):
    """Six cards, of which the first three have old reviews. All but the first have a recent one."""
    deck = add_deck(col, "Deck")
    cards = add_notes(col, deck, 6)
    make_due(col, cards[not with_old_reviews :])
    for card in cards[:3] if with_old_reviews else ():
        for days_ago, kind in (90, LEARNING), (80, REVIEW), (50, REVIEW):
            log(col, card, days_ago, kind)
    for card in cards[1:]:
        log(col, card, 10, LEARNING)
    return deck, cards


class Followed:
    def __init__(self, col, server, *, with_old_reviews):
        self.deck, self.cards = studied_deck(col, with_old_reviews=with_old_reviews)
        self.reviewer = PlainReviewer(col, server.home)
        self.profile = server.profile(self.reviewer.files.profile_id())
        self.reviewer.link.catch_up()
        self.profile.wait_until_idle()

    def recall(self):
        ranking = self.profile.rank(RankRequest(NOW + 1000, self.cards)).now
        return [recall for _, recall in sorted(zip(ranking.card_ids, ranking.recall, strict=True))]


def test_disowned_reviews_predict_as_if_they_had_never_been(col, live_server, tmp_path):
    (tmp_path / "twin").mkdir()
    with closing(new_collection(tmp_path / "twin" / "twin.anki2")) as other:
        twin = Followed(other, live_server, with_old_reviews=False).recall()
    mine = Followed(col, live_server, with_old_reviews=True)
    owned = mine.recall()
    assert owned[0] != pytest.approx(twin[0], abs=0.01)

    mine.reviewer.after(col.sched.schedule_cards_as_new(mine.cards[:1]))
    assert mine.recall()[0] != pytest.approx(owned[0], abs=0.01)
    mine.reviewer.after(col.undo())
    assert mine.recall() == pytest.approx(owned, abs=1e-5)

    mine.reviewer.after(col.sched.schedule_cards_as_new(mine.cards[:1]))
    ignore_before(col, mine.deck, f"{CUTOFF:%Y-%m-%d}")
    mine.reviewer.after(col.decks.update_dict(col.decks.get(mine.deck) | {"desc": "saved"}))
    assert_mirrors(mine.profile, col)
    assert mine.recall() == pytest.approx(twin, abs=1e-5)


@pytest.mark.parametrize("cards_per_read", [200, 1])
def test_the_server_follows_set_due_date_its_first_answer_and_their_undo(
    col, live_server, monkeypatch, cards_per_read
):
    monkeypatch.setattr(mirror, "_CARDS_PER_READ", cards_per_read)
    deck = add_deck(col, "Deck")
    cards = add_notes(col, deck, 2)
    reviewer = PlainReviewer(col, live_server.home)
    profile = live_server.profile(reviewer.files.profile_id())
    reviewer.study(deck)

    stamps = [card_stamps(col, cards)]
    for step in (
        lambda: reviewer.after(col.sched.set_due_date(cards, "0")),
        reviewer.answer,
        lambda: reviewer.after(col.undo()),
        lambda: reviewer.after(col.undo()),
    ):
        step()
        assert_mirrors(profile, col)
        stamps.append(card_stamps(col, cards))
    assert stamps[0] == stamps[4] != stamps[1] == stamps[3] != stamps[2]


def test_ordinary_answers_send_no_card(col, server, reviewer):
    deck, _ = studied_deck(col, with_old_reviews=False)
    reviewer.study(deck)
    server.changes.clear()
    for ease in (1, 3, 4, 1, 3, 4, 3):
        reviewer.answer(ease)
    assert [sent["cards"] for sent in server.changes] == [[]] * 7


@pytest.mark.parametrize("unstudied", [0, 200])  # Resets are found in another way for many cards.
def test_a_cards_prior_is_that_of_its_first_review_that_counts(col, unstudied):
    deck, dated = add_deck(col, "Deck"), add_deck(col, "Dated")
    ignore_before(col, dated, f"{CUTOFF:%Y-%m-%d}")
    whole, imported, relearnt, reset, unlogged, step, new = add_notes(col, deck, 7)
    [ignored] = add_notes(col, dated, 1)
    make_due(col, [whole, imported, relearnt, reset, unlogged, ignored])
    add_notes(col, deck, unstudied)
    for card in whole, reset, ignored:
        log(col, card, 60, LEARNING)
    log(col, imported, 50, FILTERED, last_interval=99, factor=0)
    log(col, reset, 40, MANUAL, ease=0, factor=0)
    at = {
        card: log(col, card, 20, REVIEW, last_interval=-600 if card == relearnt else 7)
        for card in (whole, imported, relearnt, reset, ignored)
    }
    log(col, imported, 5, REVIEW, last_interval=15)
    col.db.execute("update cards set ivl = 10, due = ? where id = ?", col.sched.today + 3, unlogged)
    col.db.execute("update cards set type = 3, queue = 1, due = ? where id = ?", NOW, step)
    filtered = col.sched.get_or_create_filtered_deck(0)
    filtered.config.search_terms[0].search = f"cid:{unlogged},{ignored}"
    del filtered.config.search_terms[1:]
    col.sched.add_or_update_filtered_deck(filtered)
    assert col.get_card(unlogged).odid == deck

    found = {
        card.id: (card.counts_from, card.prior_interval, card.prior_at)
        for card in read_cards(col, col.find_cards(""))
    }
    week = 7 * DAY_SECONDS
    assert found[whole] == found[new] == (0, 0, 0)
    assert found[imported] == (0, 7, at[imported] - week)
    assert found[relearnt] == (0, 0, at[relearnt])
    assert found[reset] == (0, 7, at[reset] - week)
    assert found[ignored] == (CUTOFF.timestamp() * 1000, 7, at[ignored] - week)
    assert found[unlogged] == (0, 10, col.sched.day_cutoff - 8 * DAY_SECONDS)
    assert found[step] == (0, 1, NOW - DAY_SECONDS)


def test_research_keeps_disowned_reviews_and_sees_no_present_interval(col):
    deck, _ = studied_deck(col, with_old_reviews=True)
    before = read_history(col)
    ignore_before(col, deck, f"{CUTOFF:%Y-%m-%d}")
    research, live = read_history(col), read_history(col, live=True)

    assert research.reviews.ids.tolist() == before.reviews.ids.tolist()
    assert research.reviews.after_reset.tolist() == [False] * 9 + [True] * 2 + [False] * 3
    assert not research.cards.prior_interval.any()
    assert live.reviews.card.tolist() == [1, 2, 3, 4, 5]
    assert not live.reviews.after_reset.any()
    assert (live.cards.prior_interval > 0).tolist() == [True] + [False] * 5
    assert live.fingerprint == research.fingerprint == before.fingerprint
