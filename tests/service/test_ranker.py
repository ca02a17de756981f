from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from karl.history.store import Store
from karl.models.karl import KarlModel, load_weights
from karl.service.profiles.indexing import ranker_at
from karl_shared.anki_data.records import AGAIN, DAY_SECONDS
from karl_shared.api.messages import RankRequest, ReviewDay
from karl_shared.settings import POLICY_NAMES, PolicySettings
from tests.study_records import CARD_IDS, CARDS, NOW, changes, day_of, past_reviews, review

VECTORS = np.random.default_rng(0).normal(size=(len(CARDS), 8)).astype(np.float32)
NETWORK = load_weights(device="cpu")


class Following:
    """A learner kept current through a store, beside one built from scratch."""

    def __init__(self, store):
        self.store, self.rows = store, {row.id: row for row in past_reviews(100)}
        store.apply(changes(CARDS, self.rows.values()))
        self.live = self.fresh(NOW)

    def fresh(self, at):
        return ranker_at(self.store.history(), VECTORS, NETWORK, at)

    def toggle(self, row):
        if not self.rows.pop(row.id, None):
            self.rows[row.id] = row
        day = ReviewDay(day_of(row), [r for r in self.rows.values() if day_of(r) == day_of(row)])
        self.live.revlog_changed(self.store.apply(changes(review_days=[day])).first_changed_review)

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


def test_an_answer_is_not_a_replay_even_beside_a_review_from_the_future(following):
    following.toggle(review(2, NOW + 1000 * DAY_SECONDS))
    following.rank(RankRequest(NOW, CARD_IDS))
    with patch.object(KarlModel, "observe", autospec=True, side_effect=KarlModel.observe) as spy:
        following.toggle(review(1, NOW))
        following.rank(RankRequest(NOW + 1, CARD_IDS))
    assert [len(call.args[1]) for call in spy.call_args_list] == [1]


def test_anticipating_an_answer_leaves_no_trace(following):
    before = following.rank(RankRequest(NOW, CARD_IDS, showing=35))
    after = following.rank(RankRequest(NOW, CARD_IDS)).now
    np.testing.assert_allclose(by_card(after), by_card(before.now), rtol=0, atol=1e-6)
    assert by_card(before.after_failure)[34, 1] < by_card(before.after_pass)[34, 1]
    following.toggle(review(35, NOW, AGAIN, duration_ms=0))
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
            observe = KarlModel.observe
            with patch.object(KarlModel, "observe", autospec=True, side_effect=observe) as spy:
                undone = following.rank(request)
            assert sum(len(call.args[1]) for call in spy.call_args_list) < 32
        assert_same(undone.now, following.fresh(request.at).rank(request).now)
