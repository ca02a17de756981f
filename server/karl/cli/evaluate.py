"""`karl evaluate`."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from karl.cli.learners import Files, TierName, check_output, embedded, read_files
from karl.cli.options import Device, Encoder
from karl.cli.progress import progress_bar
from karl.cli.tables import print_table
from karl.service.options import ModelOptions
from karl_shared.errors import KarlError

if TYPE_CHECKING:
    from karl.research.predictors import Predictor

MODELS = ("karl", "karl-no-text", "fsrs")
_MOST_LEARNERS_PRINTED = 30


def evaluate(
    files: Files,
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help=f"{', '.join(MODELS)}. Repeatable.  [default: all]"),
    ] = None,
    predictions: Annotated[
        Path | None, typer.Option(metavar="OUT.csv", help="Write every prediction.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="OUT.html", help="Write tables and calibration plots.")
    ] = None,
    weights: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Pretrained weights for the karl model.")
    ] = None,
    tier: TierName = "full",
    encoder: Encoder = None,
    device: Device = "auto",
) -> None:
    """Measure how well models predict recall, for each learner and overall."""
    models = list(dict.fromkeys(model or MODELS))
    if unknown := [name for name in models if name not in MODELS]:
        raise KarlError(f"there is no model {unknown[0]!r}: choose from {', '.join(MODELS)}")
    check_output(predictions, files, (".csv",))
    check_output(report, files, (".html", ".htm"))
    learners = read_files(files)

    from karl.research import evaluation_output as output
    from karl.research.evaluation import score, summarise
    from karl.research.predictors import karl_predictor, no_text_predictor, predict_with_fsrs

    with ExitStack() as stack:
        predictors: dict[str, Predictor] = {}
        for name in models:
            if name == "karl":
                vectors = embedded(learners, ModelOptions(encoder, device), tier)
                predictors[name] = karl_predictor(stack.enter_context(vectors), weights, device)
            else:
                predictors[name] = (
                    predict_with_fsrs if name == "fsrs" else no_text_predictor(device)
                )
        progress = stack.enter_context(progress_bar("Evaluating"))
        scored = []
        for done, learner in enumerate(learners):
            progress(done, len(learners))
            scored.append(score(learner, predictors))

    summary = summarise(scored, models)
    if predictions:
        output.write_predictions(predictions, scored)
    if report:
        output.write_evaluation_report(report, summary, scored)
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
