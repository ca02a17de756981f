import json
import math
from pathlib import Path
from statistics import fmean, stdev

import pytest

from karl.research.pooling import gather, pooled
from karl_shared.experiment_report import Report
from tests.live_server import karl

FIRST_FORMAT = Path(__file__).parents[1] / "formats" / "test-report-1.json"


def save(path, number, *, slower=0.0, **changed):
    """The fixture under another id, with KAR³L's set `slower` by some seconds."""
    report = json.loads(FIRST_FORMAT.read_text()) | {"id": f"{number:032x}"} | changed
    for card in report["cards"][1::2]:
        card["responses"][-1]["seconds"] += slower
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(report), encoding="utf-8-sig")
    return path


def test_the_first_format_still_opens():
    report = Report.from_json(FIRST_FORMAT.read_bytes())
    assert report.measures("fsrs") == pytest.approx((0.4, 0.9, 6, 6.4, 18 / 6.4))
    assert report.measures("karl") == pytest.approx((0.4, 0.85, 5, 5.75, 17 / 5.75))
    assert (report.missed_days, report.outside_reviews, report.untested_cards) == (1, 1, 0)


def test_means_and_the_paired_t_test_follow_their_formulas(tmp_path):
    delays = [0, 0.2, 0.7]
    summary = pooled(gather([save(tmp_path / f"{n}.json", n, slower=delays[n]) for n in range(3)]))
    assert summary["karl"]["seconds_all"] == pytest.approx(6.05)
    assert summary["karl"]["throughput"] == pytest.approx(17 / 6.05)
    differences = [5.75 + delay - 6.4 for delay in delays]
    t = fmean(differences) / stdev(differences) * math.sqrt(3)
    p = 1 - abs(t) / math.sqrt(2 + t * t)  # With two degrees of freedom.
    assert summary["t_tests"]["seconds_all"] == pytest.approx({"pairs": 3, "t": t, "p": p})
    assert summary["t_tests"]["post_test_accuracy"] == {"pairs": 3, "t": None, "p": None}


def test_a_duplicate_counts_once_and_a_bad_report_is_named(tmp_path):
    save(tmp_path / "a.json", 1)
    save(tmp_path / "b.json", 2, slower=0.01, model="karl-paper")
    save(tmp_path / "sent again" / "a.JSON", 1)
    (tmp_path / "cut.json").write_text(FIRST_FORMAT.read_text()[:99])
    bad = {
        tmp_path / "cut.json": "damaged",
        save(tmp_path / "edited.json", 1, slower=1): "same id",
        save(tmp_path / "unfinished.json", 3, finished=False): "not finished",
        save(tmp_path / "newer.json", 4, format=2): "newer version",
        save(tmp_path / "other.json", 5, kind=None): "not a report",
        save(tmp_path / "nan.json", 6, slower=math.nan): "seconds must be a number from 0 to 60",
        save(tmp_path / "empty.json", 7, cards=[]): "20 cards",
    }
    lines = karl("pool", tmp_path, tmp_path / "a.json").stdout.splitlines()
    assert "Reports pooled: 2" in lines[0]
    assert ["FSRS", "0.40", "0.90", "6.00", "6.40", "2.81"] in map(str.split, lines)
    assert any(line.split()[:1] == ["p"] and "*" in line for line in lines)
    assert any("Counted once" in line and "a.JSON" in line for line in lines)
    assert any("1 with karl-paper" in line for line in lines)
    for path, cause in bad.items():
        assert any(f"Left out {path}: " in line and cause in line for line in lines)


def test_nothing_to_pool_is_an_error_that_says_why(tmp_path):
    result = karl("pool", save(tmp_path / "a.json", 1, finished=False))
    assert result.returncode == 1
    assert "a.json: its test was not finished" in result.stderr
