import json

import pandas as pd
import pytest

from tests.made_up_learner import made_up_learner


def log_file(folder, pass_rate=0.7, **columns):
    reviews = made_up_learner(pass_rate=pass_rate)[0].reviews
    when = pd.to_datetime(reviews.ids, unit="ms")
    log = {"user_id": 1, "card_id": reviews.card, "reviewed_at": when, "rating": reviews.rating}
    pd.DataFrame(log | columns).to_csv(folder / "log.csv", index=False)
    return folder / "log.csv"


def test_the_cloze_data_gives_the_published_figures(run, karl_data):
    found = json.loads(run("mofacts", karl_data / "logs/mofacts-cloze.parquet", "--json").out)
    deployed, fitted = found["deployed"], found["fitted"]
    assert (found["learners"], found["reviews"]) == (478, 55_122)
    assert found["lkt_reference"]["mcfadden_r2"] == pytest.approx(0.3293, abs=0.002)
    assert fitted["seconds"] == pytest.approx(deployed["seconds"], abs=0.5)
    assert fitted["mcfadden_r2"] > deployed["mcfadden_r2"]
    shares = sum(term["dominance_r2"] for term in found["terms"].values())
    assert shares == pytest.approx(fitted["mcfadden_r2"], abs=0.002)


def test_a_collection_gets_tables_and_a_plot(run, sample_file, tmp_path):
    result = run("mofacts", sample_file, "--report", tmp_path / "out.html", "--long-term", "answer")
    page = (tmp_path / "out.html").read_text(encoding="utf-8")
    assert result.exit == 0
    for words in (
        "10.400 (0.519)",
        "Table 1",
        "most efficient at a recall",
        "No review had a hint",
    ):
        assert words in result.out
        assert words in page
    assert 'alt="Figure 2' in page


def test_an_untimed_log_keeps_the_default_times(run, tmp_path):
    assert "default times stand in" in run("mofacts", log_file(tmp_path)).out


def test_a_log_with_no_failure_is_refused(run, tmp_path):
    assert "both passes and failures" in run("mofacts", log_file(tmp_path, pass_rate=1)).exit
