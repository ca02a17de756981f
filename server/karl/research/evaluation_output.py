"""An evaluation as tables, a CSV file and a report."""

import csv
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from karl.models.calibration import calibration
from karl.models.protocol import KINDS
from karl.research.evaluation import FEWEST_OF_EACH, FEWEST_REVIEWS, METRICS, Scored
from karl.research.report import Plot, Table, write_report

_TITLES = {"seen": "Seen cards", "unseen": "Unseen cards", "same_day": "Repeats within a day"}
_FEWEST_TO_PLOT = 20
COUNTING = (
    f"A learner counts in the means with {FEWEST_REVIEWS} scored reviews of a kind, "
    f"{FEWEST_OF_EACH} of each outcome; * marks one who does not. "
    "Brackets hold 95% intervals, paired by learner."
)


def overall_tables(summary: dict[str, Any]) -> Iterator[Table]:
    for kind, overall in summary["overall"].items():
        rows = [
            [model, *(_figure(means[metric] and means[metric]["mean"]) for metric in METRICS)]
            for model, means in overall["models"].items()
        ]
        for pair in overall["differences"]:
            rows.append(
                [f"{pair['model']} − {pair['baseline']}", *(_interval(pair[m]) for m in METRICS)]
            )
        if rows:
            count = overall["learners"]
            title = f"{_TITLES[kind]}: mean over {count} learner{'s' * (count > 1)}"
            yield Table(title, ["Model", *METRICS.values()], rows)


def headlines(summary: dict[str, Any]) -> Iterator[str]:
    seen = summary["overall"]["seen"]
    for pair in seen["differences"]:
        if pair["baseline"] == summary["models"][-1]:
            change = pair["log_loss_reduction"]
            yield (
                f"On seen cards, the log loss of {pair['model']} is {abs(change):.1%} "
                f"{'below' if change >= 0 else 'above'} that of {pair['baseline']}, and lower for "
                f"{pair['learners_with_lower_log_loss']} of {seen['learners']} learners."
            )


def learner_tables(summary: dict[str, Any], kinds: Sequence[str] = KINDS) -> Iterator[Table]:
    for kind in kinds:
        rows = [
            [
                learner["learner"] + " *" * (not learner[kind]["counts"]),
                model,
                f"{learner[kind]['reviews']:,}",
                *(_figure(figures[metric]) for metric in METRICS),
            ]
            for learner in summary["learners"]
            for model, figures in learner[kind]["models"].items()
        ]
        if rows:
            header = ["Learner", "Model", "Reviews", *METRICS.values()]
            yield Table(f"{_TITLES[kind]}, by learner", header, rows)


def write_predictions(path: Path, learners: Sequence[Scored]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["review_id", "model", "p", "p_day_start", "learner", "kind", "passed"])
        for learner in learners:
            # A spreadsheet would run a cell that starts like a formula, and may split at `;`.
            name = re.sub(r"""(^|[;\t\r\n])(?=[ "]*[-=+@])""", r"\1'", learner.name)
            for model, (p, p_day_start) in learner.predictions.items():
                columns = learner.review_ids, p, p_day_start, learner.kinds, learner.passed
                rows = zip(*(column[~np.isnan(p)].tolist() for column in columns), strict=True)
                writer.writerows(
                    (review, model, f"{now:.6f}", f"{morning:.6f}", name, KINDS[kind], int(passed))
                    for review, now, morning, kind, passed in rows
                )


def write_evaluation_report(path: Path, summary: dict[str, Any], scored: Sequence[Scored]) -> None:
    plot = _calibration_plot(scored, summary["models"])
    parts: list[str | Table | Plot] = [*headlines(summary), COUNTING, *overall_tables(summary)]
    parts += [plot, *learner_tables(summary)]
    write_report(path, "How well recall is predicted", parts)


def _calibration_plot(learners: Sequence[Scored], models: Sequence[str]) -> Plot:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 3.8))
    for kind, axes in enumerate(figure.subplots(1, len(KINDS), sharey=True)):
        axes.plot([0, 1], [0, 1], ":", color="grey", label="perfect")
        for colour, model in enumerate(models):
            if pairs := [pair for each in learners if (pair := each.outcomes(model, kind))]:
                passed, p = map(np.concatenate, zip(*pairs, strict=True))
                bins = [b for b in calibration(passed, p) if b.reviews >= _FEWEST_TO_PLOT]
                points = [b.predicted for b in bins], [b.observed for b in bins]
                axes.plot(*points, "o-", color=f"C{colour}", label=model)
        axes.set(title=_TITLES[KINDS[kind]], xlabel="Predicted recall", ylabel="Share passed")
        axes.label_outer()
        axes.legend()
    return Plot(f"Calibration, over all reviews, in bins of {_FEWEST_TO_PLOT} or more", figure)


def _figure(value: float | None) -> str:
    return "–" if value is None else f"{value:.4f}"


def _interval(value: dict[str, Any] | None) -> str:
    if value is None:
        return "–"
    bounds = "" if value["low"] is None else f" [{value['low']:+.4f}, {value['high']:+.4f}]"
    return f"{value['mean']:+.4f}{bounds}"
