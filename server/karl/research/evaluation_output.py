"""An evaluation as tables, a CSV file and a report."""

import codecs
import csv
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from karl.models.loss import BINS, calibration
from karl.models.protocol import BANDS, BREAK_DAYS, KINDS, SEEN
from karl.research.evaluation import (
    AHEAD,
    DAY_START,
    FEWEST_IN_BAND,
    FEWEST_OF_EACH,
    FEWEST_REVIEWS,
    NOW,
    Scored,
)
from karl.research.report import Plot, Table, cell
from karl_shared.atomic import replacing

_TITLES = {"seen": "Seen cards", "unseen": "Unseen cards", "same_day": "Repeats within a day"}
_HORIZONS = {
    AHEAD: "forecast ahead",
    DAY_START: "at the day's start",
    NOW: "just before the review",
}
_MEASURES = {"log_loss": "Log loss", "auc": "AUC", "ece": "ECE", "bias": "Bias"}
_LEARNER_COLUMNS = {
    "log_loss_ahead": "Log loss ahead",
    "bias_ahead": "Bias ahead",
    "log_loss": "Log loss",
    "auc": "AUC",
    "queue_auc": "Queue AUC",
    "ece": "ECE",
}
_BAND_TITLES = ("1 day", "2 to 7", "8 to 30", "31 to 100", "Over 100", "After a break")
_PANELS = [(SEEN, AHEAD), *((kind, NOW) for kind in range(len(KINDS)))]
_FEWEST_TO_PLOT = 20
_MOST_LEARNERS_PRINTED = 30
COUNTING = (
    f"A learner counts in the means with {FEWEST_REVIEWS} scored reviews of a kind, "
    f"{FEWEST_OF_EACH} of each outcome; * marks one who does not. "
    "Brackets hold 95% intervals, paired by learner. A forecast ahead knows the reviews up to the "
    "card's previous one. Bias is the mean prediction less the pass rate. "
    f"A break is {BREAK_DAYS} days or more with no study."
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
        yield from _horizon_tables(_TITLES[kind], overall)
        if "bands" in overall:
            yield from _band_tables(overall["bands"])
        for model, sample in overall["samples"].items():
            size = f"{sample['reviews']:,} of {sample['of_reviews']:,} reviews"
            yield from _horizon_tables(
                f"{_TITLES[kind]}, on the sample of {model} ({size})", sample
            )


def _horizon_tables(title: str, overall: dict[str, Any]) -> Iterator[Table]:
    learners = f"{overall['learners']} learner{'s' * (overall['learners'] > 1)}"
    for horizon, when in _HORIZONS.items():
        columns = {name + horizon: header for name, header in _MEASURES.items()}
        if horizon == DAY_START:
            columns["queue_auc"] = "Queue AUC"
        rows = [
            [model, *(_mean(means[metric], metric) for metric in columns)]
            for model, means in overall["models"].items()
            if means[f"log_loss{horizon}"]
        ]
        rows += [
            [f"{pair['model']} − {pair['baseline']}", *(_interval(pair[m]) for m in columns)]
            for pair in overall["differences"]
            if pair[f"log_loss{horizon}"]
        ]
        if rows:
            yield Table(
                f"{title}, {when}: mean over {learners}", ["Model", *columns.values()], rows
            )


def _band_tables(bands: dict[str, Any]) -> Iterator[Table]:
    each = [bands[name] for name in BANDS]
    rows = [
        [
            f"{model}, {_HORIZONS[horizon]}",
            *(_mean(band["models"].get(model, {}).get(f"bias{horizon}"), "bias") for band in each),
        ]
        for horizon in (AHEAD, DAY_START)
        for model in dict.fromkeys(model for band in each for model in band["models"])
    ]
    if rows:
        yield Table(
            f"Seen cards, bias by gap: mean over learners with {FEWEST_IN_BAND} such reviews",
            ["Model", *_BAND_TITLES],
            [*rows, ["Learners", *(str(band["learners"]) for band in each)]],
        )


def headlines(summary: dict[str, Any]) -> Iterator[str]:
    seen = summary["overall"]["seen"]
    for (horizon, when), pair in product(_HORIZONS.items(), seen["differences"]):
        change = pair[f"log_loss_reduction{horizon}"]
        if pair["baseline"] == summary["models"][-1] and change is not None:
            yield (
                f"On seen cards, {when}, the log loss of {pair['model']} is {abs(change):.1%} "
                f"{'below' if change >= 0 else 'above'} that of {pair['baseline']}, and lower for "
                f"{pair[f'learners_with_lower_log_loss{horizon}']} of {seen['learners']} learners."
            )


def learner_tables(summary: dict[str, Any], kinds: Sequence[str] = KINDS) -> Iterator[Table]:
    for kind in kinds:
        metrics = [m for m in _LEARNER_COLUMNS if kind == KINDS[SEEN] or not m.endswith(AHEAD)]
        rows = [
            [
                learner["learner"] + " *" * (not learner[kind]["counts"]),
                f"{model}, on the sample of {sampled}" if sampled else model,
                f"{scored['reviews']:,}",
                *(_figure(figures[metric], metric) for metric in metrics),
            ]
            for learner in summary["learners"]
            for sampled, scored in {"": learner[kind], **learner[kind]["samples"]}.items()
            for model, figures in scored["models"].items()
        ]
        if rows:
            header = ["Learner", "Model", "Reviews", *(_LEARNER_COLUMNS[m] for m in metrics)]
            yield Table(f"{_TITLES[kind]}, by learner", header, rows)


@contextmanager
def predictions_file(path: Path) -> Iterator[Callable[[Scored], None]]:
    """Yields a function that writes one learner. The file appears if the block succeeds."""

    def write(learner: Scored) -> None:
        # A spreadsheet would run a cell that starts like a formula, and may split at `;`.
        name = re.sub(r"""(^|[;\t\r\n])(?=[ "]*[-=+@])""", r"\1'", learner.name)
        for model, predictions in learner.predictions.items():
            columns = learner.review_ids, learner.kinds, learner.passed, *predictions
            given = ~np.isnan(predictions.p)
            for review, kind, passed, *each in zip(
                *(c[given].tolist() for c in columns), strict=True
            ):
                now, morning, ahead = map(_csv_cell, each)
                writer.writerow(
                    (review, model, now, morning, name, KINDS[kind], int(passed), ahead)
                )

    is_stream = path.exists() and not path.is_file()
    with path.open("wb") if is_stream else replacing(path.resolve()) as file:
        writer = csv.writer(codecs.getwriter("utf-8")(file))
        writer.writerow(
            ["review_id", "model", "p", "p_day_start", "learner", "kind", "passed", "p_ahead"]
        )
        yield write


class Calibration:
    """Each model's bins over all reviews of a kind, added up learner by learner."""

    def __init__(self, models: Sequence[str]) -> None:
        self._models = models
        self._sums = np.zeros((len(_PANELS), len(models), BINS, 3))  # Of p, passes and reviews.

    def add(self, learner: Scored) -> None:
        for panel, place in np.ndindex(self._sums.shape[:2]):
            kind, horizon = _PANELS[panel]
            outcomes = learner.outcomes(self._models[place], learner.kinds == kind, horizon)
            for p, passed, count in calibration(*outcomes):
                which = min(int(p * BINS), BINS - 1)
                self._sums[panel, place, which] += p * count, passed * count, count

    def plot(self) -> Plot:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(14, 3.5))
        for panel, axes in enumerate(figure.subplots(1, len(_PANELS), sharey=True)):
            axes.plot([0, 1], [0, 1], ":", color="grey", label="perfect")
            for colour, (model, sums) in enumerate(
                zip(self._models, self._sums[panel], strict=True)
            ):
                p, passes, count = sums[sums[:, 2] >= _FEWEST_TO_PLOT].T
                if len(count):
                    axes.plot(p / count, passes / count, "o-", color=f"C{colour}", label=model)
            kind, horizon = _PANELS[panel]
            title = f"{_TITLES[KINDS[kind]]},\n{_HORIZONS[horizon]}"
            axes.set(title=title, xlabel="Predicted recall", ylabel="Share passed")
            axes.label_outer()
            axes.legend()
        return Plot(f"Calibration, over all reviews, in bins of {_FEWEST_TO_PLOT} or more", figure)


def _csv_cell(p: float) -> str:
    return "" if math.isnan(p) else f"{p:.6f}"


def _figure(value: float | None, metric: str) -> str:
    return cell(value, "+.4f" if metric.startswith("bias") else ".4f")


def _mean(value: dict[str, Any] | None, metric: str) -> str:
    return _figure(value["mean"] if value else None, metric)


def _interval(value: dict[str, Any] | None) -> str:
    if value is None:
        return "–"
    bounds = "" if value["low"] is None else f" [{value['low']:+.4f}, {value['high']:+.4f}]"
    return f"{value['mean']:+.4f}{bounds}"
