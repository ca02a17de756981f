"""`karl evaluate`."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

from karl.cli.learners import (
    MODEL_HELP,
    Files,
    TierName,
    Weights,
    check_output,
    check_report,
    setups,
)
from karl.cli.options import Cluster, Device, Encoder
from karl.cli.progress import progress_bar
from karl.cli.tables import print_table

DEFAULT_MODELS = ("karl", "karl-no-text", "fsrs")
_MOST_LEARNERS_PRINTED = 30


def evaluate(
    files: Files,
    model: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help=f"{MODEL_HELP} Repeatable.  [default: {', '.join(DEFAULT_MODELS)}]"
        ),
    ] = None,
    predictions: Annotated[
        Path | None, typer.Option(metavar="OUT.csv", help="Write every prediction.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="OUT.html", help="Write tables and calibration plots.")
    ] = None,
    weights: Weights = None,
    tier: TierName = "full",
    encoder: Encoder = None,
    device: Device = "auto",
    cluster: Cluster = None,
) -> None:
    """Measure how well models predict recall, for each learner and overall."""
    models = list(dict.fromkeys(model or DEFAULT_MODELS))
    check_output(predictions, files, (".csv",))
    check_report(report, files)
    chosen = setups(models, encoder=encoder, device=device, tier=tier, weights=weights)

    from karl.research import evaluation_output as output
    from karl.research import parallel
    from karl.research.evaluation import score_all, summarise
    from karl.research.sources import Learners

    learners, figures, bins = Learners(files), [], output.Calibration(models)
    with ExitStack() as stack:
        stack.enter_context(parallel.cluster(cluster))
        write = predictions and stack.enter_context(output.predictions_file(predictions))
        results = score_all(learners, chosen)
        progress = stack.enter_context(progress_bar("Evaluating"))
        for scored in results:
            figures.append(scored.figures())
            if write:
                write(scored)
            if report:
                bins.add(scored)
            progress(len(figures), learners.expected)

    summary = summarise(figures, models)
    if report:
        output.write_evaluation_report(report, summary, bins)
    if as_json:
        print(json.dumps(summary, indent=2, allow_nan=False))
    else:
        _print(summary)


def _print(summary: dict[str, Any]) -> None:
    from karl.research import evaluation_output as output

    if len(summary["learners"]) <= _MOST_LEARNERS_PRINTED:
        for table in output.learner_tables(summary, ("seen", "unseen")):
            print_table(table)
    else:
        print("Each learner's figures are in --json and --report.\n")
    for table in output.overall_tables(summary):
        print_table(table)
    print(*output.headlines(summary), output.COUNTING, sep="\n")
