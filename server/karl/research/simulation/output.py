"""A simulation's results as JSON, as tables and as plots."""

from collections.abc import Iterator
from typing import Any

from karl.arrays import Floats
from karl.research.report import Plot, Table
from karl.research.simulation.comparison import (
    MEASURES,
    MINUTES,
    ORDER_ALONE,
    PLANNED,
    Curves,
    Estimate,
    Runs,
    time_saved,
)
from karl.research.simulation.queues import BASELINES, DAYS_AFTER, DEFAULT, Result
from karl.research.simulation.scenarios import SCENARIOS
from karl_shared.card_text.fields import printable_line

_EXPLANATION = (
    f"These results are simulated. Time saved is how much less daily time {PLANNED} needs to know"
    " as much as that row, on the worse of two measures, with a 95% interval over the seeds. The"
    " measures are sums of true recall: Known is the mean over the days, or the value at the exam,"
    f" and After is {DAYS_AFTER} days after study ends. Hard is the final recall of the hardest"
    " fifth of the cards. Overdue is the longest that a due card has waited at the end, in days."
)
_COLUMNS = {
    "Minutes": ("minutes", ".1f"),
    "Known": ("known", ".0f"),
    "After": ("known_after", ".0f"),
    "Hard": ("hard_known", ".0%"),
    "Pass rate": ("pass_rate", ".0%"),
    "Overdue": ("overdue_max", ".0f"),
}


def summarise(runs: Runs, model: str) -> dict[str, Any]:
    """Gathers what --json prints. Each figure is by scenario and then by learner."""
    figures: dict[str, Any] = {}
    for scenario, learners in runs.items():
        for learner, curves in learners.items():
            for key, figure in _figures(curves).items():
                figures.setdefault(key, {}).setdefault(scenario, {})[learner] = figure
    cautions = [
        f"In {scenario}, Anki asks for under a minute a day, which is too few cards to compare."
        for scenario, learners in figures["curves"].items()
        if any(curves[DEFAULT][-1]["minutes"] < 1 for curves in learners.values())
    ]
    return {"simulated": True, **figures, "model": model, "cautions": cautions}


def _figures(curves: Curves) -> dict[str, Any]:
    def saved(name: str, *measures: str, queue: str = PLANNED) -> Estimate:
        return time_saved(curves[queue], curves[name][:, -1], measures or MEASURES)

    means = {queue: list(map(Result._make, c.mean(axis=0).tolist())) for queue, c in curves.items()}
    return {
        "time_saved": {name: saved(name).value for name in BASELINES},
        "time_saved_interval": {name: saved(name)[1:] for name in BASELINES},
        "time_saved_by_measure": {
            measure: {name: saved(name, measure).value for name in BASELINES}
            for measure in (*MEASURES, "known_mean")
        },
        "time_saved_by_order_alone": saved(DEFAULT, queue=ORDER_ALONE)._asdict(),
        "longest_overdue_days": {queue: points[-1].overdue_max for queue, points in means.items()},
        "pass_rate": {queue: points[-1].pass_rate for queue, points in means.items()},
        "curves": {queue: [p._asdict() for p in points] for queue, points in means.items()},
    }


def method(summary: dict[str, Any], collection: str) -> str:
    cards, seeds, model, policy = (summary[key] for key in ("cards", "seeds", "model", "policy"))
    facts = f"{cards:,} cards of {collection}, {seeds} seeds, model {model}, policy {policy}."
    return " ".join([printable_line(facts), _EXPLANATION, *summary["cautions"]])


def tables(summary: dict[str, Any]) -> Iterator[Table]:
    for scenario, learners in summary["curves"].items():
        for learner, curves in learners.items():
            intervals, rows = summary["time_saved_interval"][scenario][learner], []
            saved = {
                name: "{:.0%} ({:.0%} to {:.0%})".format(share, *intervals[name])
                for name, share in summary["time_saved"][scenario][learner].items()
            }
            for queue, points in curves.items():
                cells = (format(points[-1][field], form) for field, form in _COLUMNS.values())
                rows.append([queue, saved.get(queue, ""), *cells])
            yield Table(f"{scenario}, {learner} learner", ["Queue", "Time saved", *_COLUMNS], rows)


def plots(runs: Runs) -> Iterator[Plot]:
    from matplotlib.figure import Figure

    for scenario, learners in runs.items():
        figure = Figure(figsize=(10, 3.4 * len(learners)), layout="constrained")
        first = "at the exam" if SCENARIOS[scenario].exam else "mean over the days"
        measures = {"known": first, "known_after": f"{DAYS_AFTER} days after"}
        grid = figure.subplots(len(learners), len(measures), squeeze=False)
        for row, (learner, curves) in zip(grid, learners.items(), strict=True):
            for axes, (field, when) in zip(row, measures.items(), strict=True):
                _draw(axes, curves, Result._fields.index(field))
                axes.set(xlabel="Minutes a day", ylabel=f"Cards known, {when}")
                axes.set_title(f"{learner} learner")
        figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper", frameon=False)
        yield Plot(f"{scenario}: simulated knowledge against time", figure)


def _draw(axes: Any, curves: Curves, field: int) -> None:
    """The bars are 95% intervals, less what all queues share within a seed."""
    shared = sum(curve[:, :, field] for curve in curves.values()) / len(curves)
    for queue, curve in curves.items():
        known: Floats = curve[:, :, field]
        error = 1.96 * (known - shared).std(axis=0, ddof=1) / len(known) ** 0.5
        minutes = curve[:, :, MINUTES].mean(axis=0)
        style = {"linewidth": 2.5} if queue in (PLANNED, ORDER_ALONE) else {"linestyle": "--"}
        axes.errorbar(minutes, known.mean(axis=0), error, label=queue, marker=".", **style)
    axes.grid(alpha=0.3)
