"""A profile's life on a real server, with the real encoder."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import psutil
import pytest

from karl.history.history import History
from karl.history.store import Store
from karl.models.karl import load_weights
from karl.retrieval.embeddings import Embeddings
from karl.service.profiles.registry import KEPT_PROFILES
from karl_shared.anki_data.records import AGAIN, DAY_SECONDS
from karl_shared.api.messages import Inventory, RankReply, RankRequest, ReviewDay, Status
from karl_shared.encoders import DEFAULT_ENCODER
from tests.live_server import karl, wait_for
from tests.rankers import ranker_at
from tests.study_records import (
    CARD_IDS,
    CARDS,
    CREATED,
    NOW,
    card,
    changes,
    day_of,
    past_reviews,
    review,
)

PAST = past_reviews(100)
LATER = NOW + DAY_SECONDS


def recalls(ranking):
    return dict(zip(ranking.card_ids, ranking.recall, strict=True))


def served(profile, card_ids=CARD_IDS):
    return recalls(profile.rank(RankRequest(LATER, card_ids)).now)


def cache_of(profile):
    return closing(Embeddings(DEFAULT_ENCODER, profile.folder / "embeddings.sqlite"))


def from_scratch(profile, reviews, cards=CARDS, network=None):
    history = History.from_records(cards, reviews, CREATED, live=True)
    with cache_of(profile) as cache:
        assert not cache.missing(history.cards.texts, "full")
        vectors = cache.vectors(history.cards.texts, "full")
    learner = ranker_at(history, vectors, network or load_weights(), LATER)
    ranking = learner.rank(RankRequest(LATER, history.cards.ids.tolist())).now
    return pytest.approx(recalls(ranking), abs=1e-5)


def test_nothing_is_ranked_until_the_last_part_has_come(new_profile):
    profile = new_profile()
    assert profile.inventory() == Inventory(None, [], [])
    profile.send(changes(CARDS, more=True))
    waiting = Status("indexing", "Waiting for the collection")
    assert profile.rank(RankRequest(NOW, CARD_IDS)) == RankReply(waiting)
    profile.send(changes(reviews=PAST))
    profile.wait_until_ready()
    assert served(profile) == from_scratch(profile, PAST)


def test_the_next_rank_reflects_an_answer_an_undo_and_a_sync(profile):
    before, answer, from_phone = served(profile), review(35, NOW), review(36, CREATED - DAY_SECONDS)
    profile.send(changes(reviews=[answer]))
    assert served(profile) == from_scratch(profile, [*PAST, answer]) != before
    profile.send(changes(review_days=[ReviewDay(day_of(answer), [])]))
    assert served(profile) == pytest.approx(before, abs=1e-5)
    profile.send(changes(reviews=[from_phone]))
    assert served(profile) == from_scratch(profile, [*PAST, from_phone]) != before


def test_odd_rows_and_cards_without_text_are_taken(profile):
    odd = [
        review(1, NOW, ease=0, kind=4, factor=0),
        review(2, NOW + 1, duration_ms=-300),
        review(3, NOW + 2, ease=9, kind=7),
        review(999, NOW + 3),
        review(4, NOW + 10_000 * DAY_SECONDS),
        review(5, 0),
    ]
    profile.send(changes([card(50, "")], odd))
    profile.wait_until_idle()
    reply = profile.rank(RankRequest(LATER, [*CARD_IDS, 50, 999], showing=999))
    assert reply.now.textless == [50]
    assert reply.after_pass == reply.now
    assert recalls(reply.now) == from_scratch(profile, PAST + odd, [*CARDS, card(50, "")])


def test_an_empty_collection_is_ready(new_profile):
    profile = new_profile()
    profile.send(changes())
    profile.wait_until_ready()
    assert served(profile) == {}


def test_card_changes_go_live_while_ranking_goes_on(live_server, profile):
    edited, added = replace(CARDS[0], front="Who wrote Hamlet?"), card(50, "Who wrote Faust?")
    answer = review(3, NOW, AGAIN)
    before = served(profile)
    profile.send(changes([edited, added], deleted_cards=[2]))
    profile.send(changes(reviews=[answer]))
    meanwhile = served(profile)
    assert 2 not in meanwhile
    assert meanwhile[3] != before[3]

    profile.wait_until_idle()
    cards = [edited, *CARDS[2:], added]
    assert served(profile, [*CARD_IDS, 50]) == from_scratch(profile, [*PAST, answer], cards)
    gone = [CARDS[0].front, CARDS[1].front]
    with cache_of(profile) as cache:
        assert cache.missing(gone, "full") == cache.missing(gone, "quick") == gone
        assert cache.missing([added.front], "quick"), "it never fell back to the quick tier"
    log = live_server.log.read_text()
    assert "Hamlet" not in log
    assert live_server.token not in log


def test_it_learns_by_itself_once_and_survives_damaged_weights(profile):
    reviews = past_reviews(1500, pass_rate=0.3)
    profile.send(changes(reviews=reviews))
    profile.wait_until_idle()
    personal = load_weights(profile.folder / "weights.safetensors")
    assert served(profile) == from_scratch(profile, reviews, network=personal)
    assert served(profile) != from_scratch(profile, reviews)
    with closing(Store(profile.folder / "store.sqlite")) as store:
        assert store.review_counts() == (1500, 1500)

    (profile.folder / "weights.safetensors").write_bytes(b"damaged")
    profile.wait_until_idle()
    assert served(profile) == from_scratch(profile, reviews)

    trained = karl("train", "--profile", profile.id, home=profile.server.home)
    assert "held out" in trained.stdout
    assert "new weights are in use" in trained.stdout
    profile.wait_until_idle()
    personal = load_weights(profile.folder / "weights.safetensors")
    assert served(profile) == from_scratch(profile, reviews, network=personal)


def test_an_unused_profile_leaves_memory_and_comes_back(live_server, profile):
    def is_open():
        files = psutil.Process(live_server.process.pid).open_files()
        return any(profile.id in file.path for file in files)

    before = served(profile)
    assert is_open()
    for _ in range(KEPT_PROFILES):
        live_server.profile().status()
    wait_for(lambda: not is_open(), "the profile to close", seconds=10)
    profile.wait_until_ready()
    assert served(profile) == pytest.approx(before, abs=1e-5)


def test_a_store_damaged_in_use_is_replaced(live_server, profile):
    with closing(sqlite3.connect(profile.folder / "store.sqlite")) as db:
        db.execute("drop table cards")
    response = live_server.request("GET", f"/v1/profiles/{profile.id}/inventory")
    assert response.status_code == 503
    assert "damaged" in response.json()["error"]
    assert profile.inventory() == Inventory(None, [], [])
    assert not list(profile.folder.glob("damaged-*"))
