from dataclasses import replace

import numpy as np
import pytest

from karl.models.catalogue import family_of
from karl.models.family import Setup
from karl.models.protocol import SAME_DAY, SEEN, UNSCORED, UNSEEN
from karl.research.paper.output import summarise
from karl.research.paper.runs import HeldOut, Run, Runs, Split
from karl.research.paper.variants import table_rows
from karl_shared.errors import KarlError
from tests.made_up_learner import made_up_learner, with_reviews


@pytest.fixture(scope="module")
def histories():
    """The second begins years after the first has stopped."""
    early, late = (made_up_learner(seed, reviews=count)[0] for seed, count in ((0, 600), (1, 200)))
    return [early, with_reviews(late, time=late.reviews.time + 1e8)]


def test_each_learner_is_split_unless_all_are_pooled(histories):
    each, pooled = (Split.of(histories, pooled=pooled) for pooled in (False, True))
    assert [len(history.reviews) for history in each.training] == [450, 150]
    assert [asked[[0, -1]].tolist() for _, asked in each.evaluated] == [[450, 599], [150, 199]]
    assert [len(history.reviews) for history in pooled.training] == [600]
    assert [asked[[0, -1]].tolist() for _, asked in pooled.evaluated] == [[0, 199]]
    with pytest.raises(KarlError, match="too few"):
        Split.of([replace(histories[0], reviews=histories[0].reviews[:1])], pooled=False)


def test_the_metrics():
    passed = np.array([1, 1, 1, 0, 0, 1, 0, 1], bool)
    p = np.array([0.95, 0.95, 0.45, 0.95, 0.15, np.nan, 0.9, 0.5])
    kinds = np.array([SEEN, SEEN, SAME_DAY, SEEN, SEEN, SEEN, UNSCORED, UNSEEN])
    scores = HeldOut(passed, kinds, np.array([0, 1, 1, 0, 1, 1, 1, 1])).scores(p)
    assert scores["seen"] == pytest.approx(
        {
            "reviews": 5,
            "auc": 4 / 6,
            "ece": (0.15 + 0.55 + (0.95 - 2 / 3)) / 3,
            "accuracy_correct": 2 / 3,
            "accuracy_incorrect": 1 / 2,
            "auc_within_learners": 2.5 / 3,
        }
    )
    assert scores["later_day"]["reviews"] == 4
    assert (scores["unseen"]["auc"], scores["unseen"]["accuracy_incorrect"]) == (None, None)


def test_karl_is_also_scored_on_a_language_models_sample(histories):
    split, rows = Split.of(histories, pooled=False), table_rows(["llm", "karl-paper"], "", "")[1]
    p = np.random.default_rng(0).random(200)
    sample = Run(np.where(np.arange(200) % 4, np.nan, 1 - p), np.empty(0))
    runs = {rows[0].model: sample, rows[1].model: Run(p, np.ones((3, 22)))}
    llm, whole, again = (row["seen"] for row in summarise(split, {1: rows}, runs)["tables"]["1"])
    assert again["reviews"] == llm["reviews"] < whole["reviews"]
    assert again["auc"] == pytest.approx(1 - llm["auc"])


def test_the_tables_share_their_runs_and_none_starts_from_shipped_weights(tmp_path):
    tables = table_rows([], "pretrained=true, end_to_end=true", "another")
    models = {row.model for rows in tables.values() for row in rows}
    ours = [model for model in models if model.startswith("karl-paper")]
    assert (len(models), len(ours)) == (17, 11)
    assert all("pretrained=false" in model for model in ours)
    assert all(family_of(model, Setup(tmp_path)) for model in models)
    assert tables[1][-1].model == tables[3][1].model == tables[11][0].model
    assert "features=offline" in tables[1][-1].model
    assert not any("features=offline" in row.model for row in tables[2] + tables[9])


def test_held_out_answers_reach_no_earlier_prediction_of_any_learner(tmp_path):
    """The two share their cards and their months."""
    first, second = (made_up_learner(seed, reviews=400)[0] for seed in (0, 1))
    model = "karl-paper:bert=false,retrieval=past,epochs=1"

    def predictions(*histories):
        runs = Runs(Split.of(histories, pooled=True), Setup(tmp_path / "cache", "cpu"))
        times = np.concatenate([h.reviews.time[asked] for h, asked in runs.split.evaluated])
        return dict(runs.make([model]))[model].p, times, len(runs.split.evaluated[0][1])

    before, times, of_first = predictions(first, second)
    moment, reviews = np.median(times[of_first:]), second.reviews
    flipped = np.where(reviews.time >= moment, np.where(reviews.passed, 1, 3), reviews.rating)
    after = predictions(first, with_reviews(second, rating=flipped))[0]
    assert (after == before)[times <= moment].all()
    assert (after != before)[:of_first].any()


def test_a_run_is_kept_only_for_its_own_data_and_options(histories, tmp_path):
    def runs(*histories, pooled=False):
        return Runs(Split.of(histories, pooled=pooled), Setup(tmp_path / "cache"))

    made = dict(runs(*histories).make(["leitner"]))["leitner"]
    kept = runs(*histories).kept(["leitner", "sm2"])
    assert list(kept) == ["leitner"]
    np.testing.assert_array_equal(kept["leitner"].p, made.p)
    early, late = histories
    regraded = with_reviews(late, rating=np.append(late.reviews.rating[:-1], 0))
    reworded = replace(late, cards=replace(late.cards, fronts=["x", *late.cards.fronts[1:]]))
    for other in (runs(early, regraded), runs(early, reworded), runs(early, late, pooled=True)):
        assert not other.kept(["leitner"])
    (path,) = (tmp_path / "paper").iterdir()
    path.write_bytes(path.read_bytes()[:100])
    assert not runs(*histories).kept(["leitner"])
