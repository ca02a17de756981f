from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from karl.history.store import Store
from karl.models.catalogue import family_of
from karl.models.family import Setup
from karl.models.karl import KarlModel, load_weights
from karl.retrieval.neighbours import StudiedIndex
from karl.retrieval.projection import Projected, projected
from karl.service.insight.cards import similar
from karl.service.profiles.ranker import Ranker
from karl_shared.anki_data.records import AGAIN, DAY_SECONDS
from karl_shared.api.messages import RankRequest, ReviewDay
from karl_shared.settings import POLICY_NAMES, PolicySettings
from tests.rankers import ranker_at
from tests.study_records import CARD_IDS, CARDS, NOW, card, changes, day_of, past_reviews, review

VECTORS = projected(np.random.default_rng(0).normal(size=(len(CARDS), 8)).astype(np.float32))
NETWORK = load_weights(device="cpu")


class Following:
    """A learner kept current through a store, beside one built from scratch."""

    def __init__(self, store):
        self.store, self.rows = store, {row.id: row for row in past_reviews(100)}
        store.apply(changes(CARDS, self.rows.values()))
        self.live = self.fresh(NOW)

    def fresh(self, at):
        history = self.store.history()
        known = {each.front: vector for each, vector in zip(CARDS, VECTORS.values, strict=True)}
        vectors = [known.get(front, np.zeros(8, np.float32)) for front in history.cards.fronts]
        return ranker_at(history, Projected(np.array(vectors)), NETWORK, at)

    def update(self, changed=(), deleted=()):
        self.store.apply(changes(changed, deleted_cards=list(deleted)))
        return self.live.update_cards(changed, deleted)

    def change_past(self, card):
        applied = self.store.apply(changes([card]))
        assert self.live.update_cards(applied.new_pasts, [])
        if applied.first_changed_review:
            self.live.revlog_changed(applied.first_changed_review)

    def toggle(self, *rows):
        for row in rows:
            if not self.rows.pop(row.id, None):
                self.rows[row.id] = row
        days = [
            ReviewDay(day, [row for row in self.rows.values() if day_of(row) == day])
            for day in set(map(day_of, rows))
        ]
        self.live.revlog_changed(self.store.apply(changes(review_days=days)).first_changed_review)

    def rank(self, request):
        self.live.catch_up(self.store, request.at)
        return self.live.rank(request)


@pytest.fixture
def following(tmp_path):
    with closing(Store(tmp_path / "store.sqlite")) as store:
        yield Following(store)


def by_card(ranking):
    rows = sorted(zip(ranking.card_ids, ranking.recall, ranking.score, strict=True))
    return np.array(rows)


def assert_same(ranking, other):
    np.testing.assert_allclose(by_card(ranking), by_card(other), atol=1e-5)


ROWS = st.builds(
    lambda card_id, days, grade: review(card_id, NOW + days * DAY_SECONDS + 1000, *grade),
    st.sampled_from([1, 2, 35, 999]),
    st.integers(-15, 3),
    st.sampled_from([(1, 1), (3, 1), (3, 0), (0, 4, 0), (3, 3, 0)]),  # With a reset and a preview.
)


@given(st.lists(st.tuples(ROWS, st.integers(-2, 4)), max_size=8), st.sampled_from(POLICY_NAMES))
def test_any_run_of_answers_undos_syncs_and_clock_changes_equals_a_fresh_build(steps, policy):
    with TemporaryDirectory() as folder, closing(Store(Path(folder, "store.sqlite"))) as store:
        following = Following(store)
        for row, days in steps:
            following.toggle(row)
            request = RankRequest(NOW + days * DAY_SECONDS, CARD_IDS, PolicySettings(policy))
            assert_same(following.rank(request).now, following.fresh(request.at).rank(request).now)


PASTS = st.builds(
    lambda row, days, interval: replace(
        CARDS[row],
        counts_from=days and (NOW - days * DAY_SECONDS) * 1000,
        prior_interval=interval,
        prior_at=interval and NOW - 200 * DAY_SECONDS,
    ),
    st.sampled_from([0, 1, 34]),
    st.sampled_from([0, 5, 50]),
    st.sampled_from([0, 30]),
)


@given(st.lists(ROWS | PASTS, max_size=8))
def test_any_run_of_resets_ignore_dates_and_prior_intervals_equals_a_fresh_build(steps):
    with TemporaryDirectory() as folder, closing(Store(Path(folder, "store.sqlite"))) as store:
        following, request = Following(store), RankRequest(NOW, CARD_IDS)
        for step in steps:
            (following.toggle if isinstance(step, tuple) else following.change_past)(step)
            fresh = following.fresh(NOW)
            assert_same(following.rank(request).now, fresh.rank(request).now)
            assert np.array_equal(following.live.studied, fresh.studied)


def test_the_first_answer_after_an_ignore_date_does_not_replay_the_ignored_years(following):
    ignoring = replace(CARDS[0], counts_from=NOW * 1000, prior_interval=30, prior_at=NOW - 10**7)
    following.change_past(ignoring)
    following.rank(RankRequest(NOW, CARD_IDS))
    with counting_observed_reviews() as spy:
        following.toggle(review(1, NOW + 1))
        following.change_past(replace(ignoring, prior_at=NOW + 1 - 30 * DAY_SECONDS))
        following.rank(RankRequest(NOW + 2, CARD_IDS))
    assert [len(call.args[1]) for call in spy.call_args_list] == [1]


def test_an_answer_is_not_a_replay_even_beside_a_review_from_the_future(following):
    following.toggle(review(2, NOW + 1000 * DAY_SECONDS))
    following.rank(RankRequest(NOW, CARD_IDS))
    with counting_observed_reviews() as spy:
        following.toggle(review(1, NOW))
        following.rank(RankRequest(NOW + 1, CARD_IDS))
    assert [len(call.args[1]) for call in spy.call_args_list] == [1]


def test_anticipating_an_answer_leaves_no_trace(following):
    before = following.rank(RankRequest(NOW, CARD_IDS, showing=35))
    after = following.rank(RankRequest(NOW, CARD_IDS)).now
    np.testing.assert_allclose(by_card(after), by_card(before.now), rtol=0, atol=1e-6)
    assert by_card(before.after_failure)[34, 1] < by_card(before.after_pass)[34, 1]
    following.toggle(review(35, NOW, AGAIN, kind=0, duration_ms=0))
    assert_same(following.rank(RankRequest(NOW, CARD_IDS)).now, before.after_failure)


@pytest.mark.parametrize("policy", POLICY_NAMES)
@pytest.mark.parametrize("at", [0, NOW, 1e11])
def test_scores_are_finite_and_sorted_at_any_time(following, policy, at):
    ranking = following.rank(RankRequest(at, [*CARD_IDS, 999], PolicySettings(policy, 36_500))).now
    assert sorted(ranking.card_ids) == CARD_IDS
    assert np.isfinite(by_card(ranking)).all()
    assert ranking.score == sorted(ranking.score, reverse=True)


def test_an_undo_replays_only_the_latest_reviews_even_after_a_rebuild(following):
    answers = [review(CARD_IDS[turn % 7], NOW + turn) for turn in range(70)]
    request = RankRequest(NOW + 100, CARD_IDS)
    for answer in answers:
        following.toggle(answer)
        following.rank(request)
    for rebuilt in (False, True):
        following.live = following.fresh(request.at) if rebuilt else following.live
        for _ in range(30):
            following.toggle(answers.pop())
            with counting_observed_reviews() as spy:
                undone = following.rank(request)
            assert sum(len(call.args[1]) for call in spy.call_args_list) < 32
        assert_same(undone.now, following.fresh(request.at).rank(request).now)


def counting_observed_reviews():
    return patch.object(KarlModel, "observe", autospec=True, side_effect=KarlModel.observe)


@pytest.mark.parametrize("rebuilt", [False, True])
def test_a_sync_of_older_reviews_replays_only_the_latest_days(following, rebuilt):
    following.toggle(*(review(1 + turn % 30, NOW - 60 * turn) for turn in range(1, 4000)))
    request = RankRequest(NOW + DAY_SECONDS, CARD_IDS, timed=True)
    following.rank(request)
    for turn in range(0, 700, 10):
        following.toggle(*(review(1 + at % 33, NOW + 9 * at) for at in range(turn, turn + 10)))
        following.live.catch_up(following.store, request.at)
    following.live = following.fresh(request.at) if rebuilt else following.live

    following.toggle(*(review(40 - turn % 9, NOW + 1000.5 + turn, AGAIN) for turn in range(50)))
    with counting_observed_reviews() as spy:
        synced = following.rank(request).now
    assert 50 < sum(len(call.args[1]) for call in spy.call_args_list) < 1100
    fresh = following.fresh(request.at).rank(request).now
    assert_same(synced, fresh)
    assert sorted(synced.seconds) == pytest.approx(sorted(fresh.seconds), abs=0.11)


def test_added_edited_and_moved_cards_are_ranked_as_a_rebuild_would_with_no_replay(following):
    request = RankRequest(NOW + 100, [*CARD_IDS, 41, 42])
    following.rank(request)
    added = [replace(card(41, "Who wrote Faust?"), deck_id=7, ordinal=3), card(42, "")]
    edited, moved = replace(CARDS[35], front="Who wrote Emma?"), replace(CARDS[36], deck_id=7)
    with counting_observed_reviews() as spy:
        assert following.update([*added, edited, moved])
        following.toggle(review(41, NOW, AGAIN))
        updated = following.rank(request).now
    assert [len(call.args[1]) for call in spy.call_args_list] == [1]
    assert updated.textless == [42]
    assert following.live.cards.fronts[35] == edited.front
    assert_same(updated, following.fresh(request.at).rank(request).now)

    following.toggle(review(41, NOW, AGAIN), review(41, NOW - 20 * DAY_SECONDS))
    assert_same(following.rank(request).now, following.fresh(request.at).rank(request).now)


def test_a_deleted_card_is_gone_at_once_and_returns_with_its_past(following):
    live, request = following.live, RankRequest(NOW, CARD_IDS)
    [gone, *_] = similar(live.cards, live.index.vectors, 1).card_ids
    assert following.update(deleted=[gone])
    assert sorted(following.rank(request).now.card_ids) == sorted({*CARD_IDS} - {gone})
    assert gone not in similar(live.cards, live.index.vectors, 1).card_ids
    assert CARDS[gone - 1].front not in live.cards.fronts
    assert following.update([CARDS[gone - 1]])
    assert gone in following.rank(request).now.card_ids

    following.update(deleted=[5])
    following.live = live = following.fresh(NOW)
    assert following.update([CARDS[4]])
    assert 5 in following.rank(request).now.card_ids
    assert live.studied[live.cards.rows([5, 40])].tolist() == [True, False]


def test_many_new_texts_need_a_rebuild_and_change_nothing(following):
    assert not following.update([card(100 + number, f"Why {number}?") for number in range(10)])
    assert following.live.cards.ids.tolist() == CARD_IDS
    assert following.update([replace(each, deck_id=2) for each in CARDS])


def test_another_model_takes_edits_and_has_the_same_similar_cards(following):
    history, rows = following.store.history(), np.arange(len(CARDS))
    model = family_of("mofacts", Setup(Path())).fit([]).student(history)
    other = Ranker(history.cards, model, StudiedIndex(VECTORS), history.reviews, "mofacts")
    assert np.array_equal(other.neighbours(rows).cards, following.live.neighbours(rows).cards)
    assert not other.update_cards([card(41, "Who wrote Faust?")], [])
    assert other.update_cards([replace(CARDS[0], front="Who wrote Emma?")], [2])
    assert sorted(other.rank(RankRequest(NOW, [1, 2, 3])).now.card_ids) == [1, 3]
