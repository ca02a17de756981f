"""The results as JSON, as tables and as a report."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from karl.arrays import Floats
from karl.models.catalogue import model_name
from karl.research.paper.forgetting import CARDS, DAYS, SECOND_STUDY
from karl.research.paper.runs import HeldOut, Run, Split
from karl.research.paper.variants import SAMPLING, TITLES, Row
from karl.research.report import Plot, Table, cell

_HEADINGS = {
    "reviews": "Reviews",
    "auc": "AUC",
    "ece": "ECE",
    "accuracy_correct": "Acc. correct",
    "accuracy_incorrect": "Acc. incorrect",
    "auc_within_learners": "AUC within learners",
}
_KINDS = {"seen": "seen cards", "unseen": "unseen cards", "later_day": "cards seen on earlier days"}
_FIGURE_TITLE = "Figure 3: forgetting curves of made-up cards, of which only the first is studied"


def summarise(
    split: Split, tables: Mapping[int, Sequence[Row]], runs: Mapping[str, Run]
) -> dict[str, Any]:
    """Gathers what --json prints. Figure 3 is of the first karl-paper in the tables."""
    held_out = HeldOut.of(split)
    models = (row.model for rows in tables.values() for row in rows)
    plotted = next((model for model in models if runs[model].curves.size), None)
    scored = {
        str(number): [row._asdict() | held_out.scores(runs[row.model].p) for row in rows]
        for number, rows in tables.items()
    }
    if 1 in tables:
        scored["1"] += (
            row._asdict() | held_out.scores(p) for row, p in _on_samples(tables[1], runs)
        )
    return {
        "split": "pooled" if split.pooled else "learner",
        "training": {"learners": len(split.training), "reviews": sum(split.cuts)},
        "evaluation": {"learners": len(split.evaluated), "reviews": len(held_out.passed)},
        "tables": scored,
        "figure_3": plotted
        and {
            "model": plotted,
            "days": DAYS.tolist(),
            "recall": dict(zip(CARDS, runs[plotted].curves.tolist(), strict=True)),
        },
    }


def _on_samples(rows: Sequence[Row], runs: Mapping[str, Run]) -> Iterator[tuple[Row, Floats]]:
    """Scores the first karl-paper again on each language model's sample, for a fair comparison."""
    ours = next((row for row in rows if runs[row.model].curves.size), None)
    for row in rows:
        if ours and model_name(row.model) in SAMPLING:
            p = np.where(np.isnan(runs[row.model].p), np.nan, runs[ours.model].p)
            yield Row(f"{ours.label}, on the sample of {row.label}", ours.model), p


def method(summary: dict[str, Any]) -> str:
    whose = "all reviews" if summary["split"] == "pooled" else "each learner's reviews"
    training, evaluation = (
        f"{part['reviews']:,} from {part['learners']:,} learner{'s' * (part['learners'] > 1)}"
        for part in (summary["training"], summary["evaluation"])
    )
    return (
        f"Trained on the first 75% of {whose} ({training}), and evaluated on the rest "
        f"({evaluation}). ECE is the paper's unweighted mean over ten bins. Where a row has fewer "
        "reviews, FSRS has left out repeats within a day, or a language model has taken a sample "
        "that weights learners about equally."
    )


def tables(summary: dict[str, Any]) -> Iterator[Table]:
    for number, rows in summary["tables"].items():
        title = f"Table {number}: {TITLES[int(number)]}"
        if number == "1":
            for kind, name in _KINDS.items():
                columns = {heading: (kind, key) for key, heading in _HEADINGS.items()}
                if predicting := [row for row in rows if row[kind]]:
                    yield _table(f"{title}, on {name}", predicting, columns)
        else:
            pairs = ((kind, key) for kind in ("seen", "unseen") for key in ("auc", "ece"))
            yield _table(title, rows, {f"{_HEADINGS[p[1]]}, {p[0]}": p for p in pairs})
    if figure := summary["figure_3"]:
        places = [0, SECOND_STUDY, SECOND_STUDY + 1, -1]
        header = ["Card", "Day 0, failed", f"Day {SECOND_STUDY}", "Then passed", f"Day {DAYS[-1]}"]
        curves = figure["recall"].items()
        cells = [[role.capitalize(), *(_cell(p[place]) for place in places)] for role, p in curves]
        yield Table(_FIGURE_TITLE, header, cells)


def reported(summary: dict[str, Any]) -> list[str | Table | Plot]:
    parts: list[str | Table | Plot] = [method(summary), *tables(summary)]
    if figure := summary["figure_3"]:
        parts[-1] = _plot(figure["recall"].values())
    return parts


def _table(title: str, rows: list[dict[str, Any]], columns: dict[str, tuple[str, str]]) -> Table:
    cells = [
        [row["label"], *(_cell(row[kind] and row[kind][key]) for kind, key in columns.values())]
        for row in rows
    ]
    return Table(title, ["Model", *columns], cells)


def _cell(value: float | None) -> str:
    return cell(value, "," if isinstance(value, int) else ".3f")


def _plot(curves: Iterable[list[float]]) -> Plot:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    for (role, front), curve, line in zip(CARDS.items(), curves, ("-", "-", "--"), strict=True):
        axes.plot(DAYS, curve, line, marker=".", label=f"{role.capitalize()}: {front}")
    for day, outcome in ((0, "failed"), (SECOND_STUDY, "passed")):
        axes.axvline(day, color="0.8", zorder=0)
        axes.text(day, 1.02, outcome, ha="center", transform=axes.get_xaxis_transform())
    axes.set(xlabel="Day", ylabel="Predicted recall", xticks=range(0, DAYS[-1] + 1, 5))
    figure.legend(loc="outside lower center", frameon=False)
    return Plot(_FIGURE_TITLE, figure)
