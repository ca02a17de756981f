"""A simulation's figures as tables and plots."""

from collections.abc import Iterator
from typing import Any

from karl.arrays import Floats
from karl.research.report import Plot, Table
from karl.research.simulation.baselines import DEFAULT
from karl.research.simulation.comparison import ORDER_ALONE, PLANNED, Curves, Runs
from karl.research.simulation.scenarios import DAYS_AFTER, SCENARIOS, Result

EXPLANATION = (
    f"These results are simulated. Time saved is how much less daily time {PLANNED} needs to know"
    " as much as that row, on the worse of two measures, with a 95% interval over the seeds. The"
    " measures are sums of true recall: Known is the mean over the days, or the value at the exam,"
    f" and After is {DAYS_AFTER} days after study ends. Hard is the final recall of the hardest"
    " fifth of the cards. Overdue is the longest that a due card has waited at the end, in days."
)
_HEADER = ("Queue", "Time saved", "Minutes", "Known", "After", "Hard", "Pass rate", "Overdue")


def tables(found: dict[str, Any]) -> Iterator[Table]:
    for scenario, learners in found["curves"].items():
        for learner, curves in learners.items():
            saved = found["time_saved"][scenario][learner]
            intervals = found["time_saved_interval"][scenario][learner]
            texts = {
                name: f"{saved[name]:.0%} ({low:.0%} to {high:.0%})"
                for name, (low, high) in intervals.items()
            }
            rows = [
                (queue, texts.get(queue, ""), *_cells(Result(**points[-1])))
                for queue, points in curves.items()
            ]
            yield Table(f"{scenario}, {learner} learner", _HEADER, rows)


def cautions(found: dict[str, Any]) -> list[str]:
    return [
        f"In {scenario}, Anki asks for under a minute a day, which is too few cards to compare."
        for scenario, learners in found["curves"].items()
        if any(curves[DEFAULT][-1]["minutes"] < 1 for curves in learners.values())
    ]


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


def _cells(point: Result) -> tuple[str, ...]:
    return (
        f"{point.minutes:.1f}",
        f"{point.known:.0f}",
        f"{point.known_after:.0f}",
        f"{point.hard_known:.0%}",
        f"{point.pass_rate:.0%}",
        f"{point.overdue_max:.0f}",
    )


def _draw(axes: Any, curves: Curves, field: int) -> None:
    """The bars are 95% intervals, less what all queues share within a seed."""
    shared = sum(curve[:, :, field] for curve in curves.values()) / len(curves)
    for queue, curve in curves.items():
        known: Floats = curve[:, :, field]
        error = 1.96 * (known - shared).std(axis=0, ddof=1) / len(known) ** 0.5
        minutes = curve[:, :, Result._fields.index("minutes")].mean(axis=0)
        style = {"linewidth": 2.5} if queue in (PLANNED, ORDER_ALONE) else {"linestyle": "--"}
        axes.errorbar(minutes, known.mean(axis=0), error, label=queue, marker=".", **style)
    axes.grid(alpha=0.3)
