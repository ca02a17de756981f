"""Pools participants' reports of test mode into Table 4 of Shu et al. (2024)."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from scipy.stats import ttest_rel

from karl.research.report import Table, cell
from karl_shared.errors import KarlError
from karl_shared.experiment_report import ARMS, MEASURE_LABELS, Measures, Report, throughput

_SIGNIFICANT = 0.05
_MOST_BYTES = 2**20  # A real report is many times smaller.


@dataclass
class Gathered:
    reports: dict[str, Report] = field(default_factory=dict)  # By id.
    duplicates: list[Path] = field(default_factory=list)
    left_out: dict[Path, str] = field(default_factory=dict)  # Each file has its reason.


def gather(paths: Sequence[Path]) -> Gathered:
    """A folder stands for the JSON files in it and in its subfolders."""
    found = Gathered()
    for file in {file.resolve(): file for path in paths for file in _files(path)}.values():
        try:
            report = _read(file)
            known = found.reports.setdefault(report.id, report)
            if known is report:
                continue
            if [card.responses for card in known.cards] != [c.responses for c in report.cards]:
                raise KarlError("an earlier file has the same id and other answers")
        except KarlError as error:
            found.left_out[file] = str(error)
        else:
            # A report that was saved again after a sync may know of more reviews outside the test.
            found.reports[report.id] = max(known, report, key=lambda r: r.outside_reviews)
            found.duplicates.append(file)
    return found


def pooled(found: Gathered) -> dict[str, Any]:
    """Each report counts equally. As in the paper, throughput is computed from the means."""
    reports = list(found.reports.values())
    columns = {arm: list(zip(*(r.measures(arm) for r in reports), strict=True)) for arm in ARMS}
    means = {}
    for arm in ARMS:
        mean = Measures(*map(_mean, columns[arm]))
        means[arm] = mean._replace(throughput=throughput(mean.post_test_accuracy, mean.seconds_all))
    tests = map(_paired_test, columns["karl"], columns["fsrs"])
    return {
        "reports": len(reports),
        "models": dict(Counter(report.model for report in reports)),
        **{arm: mean._asdict() for arm, mean in means.items()},
        "t_tests": dict(zip(Measures._fields, tests, strict=True)),
        "with_missed_days": sum(bool(report.missed_days) for report in reports),
        "with_outside_reviews": sum(bool(report.outside_reviews) for report in reports),
        "with_untested_cards": sum(bool(report.untested_cards) for report in reports),
        "duplicates": list(map(str, found.duplicates)),
        "left_out": [{"file": str(file), "reason": why} for file, why in found.left_out.items()],
    }


def table(summary: dict[str, Any]) -> Table:
    rows = [[name, *Measures(**summary[arm]).shown()] for arm, name in ARMS.items()]
    tests = summary["t_tests"].values()
    rows.append(["t", *(cell(test["t"], ".2f") for test in tests)])
    rows.append(["p", *(_p_value(test["p"]) for test in tests)])
    return Table(f"Table 4. Reports pooled: {summary['reports']}", ["", *MEASURE_LABELS], rows)


def remarks(summary: dict[str, Any]) -> list[str]:
    lines = [
        f"Two-sided paired t-tests of KAR³L + Δ minus FSRS. * marks p < {_SIGNIFICANT}.",
        f"Reports with missed days: {summary['with_missed_days']}; with reviews outside the test:"
        f" {summary['with_outside_reviews']}; with cards that lack a post-test answer:"
        f" {summary['with_untested_cards']}.",
    ]
    if len(summary["models"]) > 1:
        counts = ", ".join(f"{count} with {model}" for model, count in summary["models"].items())
        lines.append(f"The reports were made with different models: {counts}.")
    lines += [f"Counted once: {file} repeats an earlier report." for file in summary["duplicates"]]
    return lines + [f"Left out {bad['file']}: {bad['reason']}." for bad in summary["left_out"]]


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise KarlError(f"{path} does not exist")
    if not path.is_dir():
        return [path]
    return sorted(f for f in path.rglob("[!.]*") if f.suffix.lower() == ".json" and f.is_file())


def _read(file: Path) -> Report:
    try:
        if file.stat().st_size > _MOST_BYTES:
            raise KarlError("it is too large to be a report of test mode")
        report = Report.from_json(file.read_bytes())
    except OSError as error:
        raise KarlError(f"it cannot be read: {error.strerror}") from error
    if not report.finished:
        raise KarlError("its test was not finished")
    if any(report.measures(arm).post_test_accuracy is None for arm in ARMS):
        raise KarlError("one of its sets has no post-test answer")
    return report


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _paired_test(ours: Sequence[float | None], theirs: Sequence[float | None]) -> dict[str, Any]:
    """There is no test of fewer than two pairs, or of differences that do not vary."""
    pairs = np.array([pair for pair in zip(ours, theirs, strict=True) if None not in pair])
    if len(pairs) < 2 or np.ptp(pairs[:, 0] - pairs[:, 1]) < 1e-9:
        return {"pairs": len(pairs), "t": None, "p": None}
    result = ttest_rel(*pairs.T)
    return {"pairs": len(pairs), "t": float(result.statistic), "p": float(result.pvalue)}


def _p_value(p: float | None) -> str:
    return "–" if p is None else f"{p:.2g}{'*' * (p < _SIGNIFICANT)}"
