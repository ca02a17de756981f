"""An evaluation as tables, a CSV file and a report."""

import codecs
import csv
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from karl.models.loss import BINS, calibration
from karl.models.protocol import KINDS
from karl.research.evaluation import FEWEST_OF_EACH, FEWEST_REVIEWS, METRICS, Scored
from karl.research.report import Plot, Table, cell
from karl_shared.atomic import replacing

_TITLES = {"seen": "Seen cards", "unseen": "Unseen cards", "same_day": "Repeats within a day"}
_FEWEST_TO_PLOT = 20
_MOST_LEARNERS_PRINTED = 30
COUNTING = (
    f"A learner counts in the means with {FEWEST_REVIEWS} scored reviews of a kind, "
    f"{FEWEST_OF_EACH} of each outcome; * marks one who does not. "
    "Brackets hold 95% intervals, paired by learner."
)


def printed(summary: dict[str, Any]) -> Iterator[str | Table]:
    if len(summary["learners"]) <= _MOST_LEARNERS_PRINTED:
        yield from learner_tables(summary, ("seen", "unseen"))
    else:
        yield "Each learner's figures are in --json and --report.\n"
    yield from overall_tables(summary)
    yield from headlines(summary)
    yield COUNTING


def reported(summary: dict[str, Any], bins: "Calibration") -> list[str | Table | Plot]:
    overall = overall_tables(summary)
    return [*headlines(summary), COUNTING, *overall, bins.plot(), *learner_tables(summary)]


def overall_tables(summary: dict[str, Any]) -> Iterator[Table]:
    for kind, overall in summary["overall"].items():
        if overall["models"]:
            yield _overall_table(_TITLES[kind], overall)
        for model, sample in overall["samples"].items():
            size = f"{sample['reviews']:,} of {sample['of_reviews']:,} reviews"
            yield _overall_table(f"{_TITLES[kind]}, on the sample of {model} ({size})", sample)


def _overall_table(title: str, overall: dict[str, Any]) -> Table:
    rows = [
        [model, *(cell(means[metric] and means[metric]["mean"], ".4f") for metric in METRICS)]
        for model, means in overall["models"].items()
    ]
    rows += [
        [f"{pair['model']} − {pair['baseline']}", *(_interval(pair[m]) for m in METRICS)]
        for pair in overall["differences"]
    ]
    count = overall["learners"]
    title = f"{title}: mean over {count} learner{'s' * (count > 1)}"
    return Table(title, ["Model", *METRICS.values()], rows)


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
                f"{model}, on the sample of {sampled}" if sampled else model,
                f"{scored['reviews']:,}",
                *(cell(figures[metric], ".4f") for metric in METRICS),
            ]
            for learner in summary["learners"]
            for sampled, scored in {"": learner[kind], **learner[kind]["samples"]}.items()
            for model, figures in scored["models"].items()
        ]
        if rows:
            header = ["Learner", "Model", "Reviews", *METRICS.values()]
            yield Table(f"{_TITLES[kind]}, by learner", header, rows)


@contextmanager
def predictions_file(path: Path) -> Iterator[Callable[[Scored], None]]:
    """Yields a function that writes one learner. The file appears if the block succeeds."""

    def write(learner: Scored) -> None:
        # A spreadsheet would run a cell that starts like a formula, and may split at `;`.
        name = re.sub(r"""(^|[;\t\r\n])(?=[ "]*[-=+@])""", r"\1'", learner.name)
        for model, (p, p_day_start) in learner.predictions.items():
            columns = learner.review_ids, p, p_day_start, learner.kinds, learner.passed
            rows = zip(*(column[~np.isnan(p)].tolist() for column in columns), strict=True)
            writer.writerows(
                (review, model, _csv_cell(now), _csv_cell(morning), name, KINDS[kind], int(passed))
                for review, now, morning, kind, passed in rows
            )

    is_stream = path.exists() and not path.is_file()
    with path.open("wb") if is_stream else replacing(path.resolve()) as file:
        writer = csv.writer(codecs.getwriter("utf-8")(file))
        writer.writerow(["review_id", "model", "p", "p_day_start", "learner", "kind", "passed"])
        yield write


class Calibration:
    """Each model's bins over all reviews of a kind, added up learner by learner."""

    def __init__(self, models: Sequence[str]) -> None:
        self._models = models
        self._sums = np.zeros((len(KINDS), len(models), BINS, 3))  # Sums of p, passes and reviews.

    def add(self, learner: Scored) -> None:
        for kind, place in np.ndindex(self._sums.shape[:2]):
            for p, passed, count in calibration(*learner.outcomes(self._models[place], kind)):
                which = min(int(p * BINS), BINS - 1)
                self._sums[kind, place, which] += p * count, passed * count, count

    def plot(self) -> Plot:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(12, 3.8))
        for kind, axes in enumerate(figure.subplots(1, len(KINDS), sharey=True)):
            axes.plot([0, 1], [0, 1], ":", color="grey", label="perfect")
            for colour, (model, sums) in enumerate(
                zip(self._models, self._sums[kind], strict=True)
            ):
                p, passes, count = sums[sums[:, 2] >= _FEWEST_TO_PLOT].T
                if len(count):
                    axes.plot(p / count, passes / count, "o-", color=f"C{colour}", label=model)
            axes.set(title=_TITLES[KINDS[kind]], xlabel="Predicted recall", ylabel="Share passed")
            axes.label_outer()
            axes.legend()
        return Plot(f"Calibration, over all reviews, in bins of {_FEWEST_TO_PLOT} or more", figure)


def _csv_cell(p: float) -> str:
    return "" if math.isnan(p) else f"{p:.6f}"


def _interval(value: dict[str, Any] | None) -> str:
    if value is None:
        return "–"
    bounds = "" if value["low"] is None else f" [{value['low']:+.4f}, {value['high']:+.4f}]"
    return f"{value['mean']:+.4f}{bounds}"
