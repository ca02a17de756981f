"""`karl simulate`."""

import json
import textwrap
from pathlib import Path
from typing import Annotated

import typer

from karl.cli.learners import MODEL_HELP, Weights, check_report, setups
from karl.cli.options import Cluster, DeltaDays, Encoder, Policy, Threshold, policy_settings
from karl.cli.progress import progress_bar
from karl.cli.tables import print_table
from karl_shared.card_text.fields import printable_line
from karl_shared.settings import PolicySettings


def simulate(
    file: Annotated[
        Path | None,
        typer.Argument(help="An Anki file to start from.  [default: a built-in collection]"),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON for programs.")] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="OUT.html", help="Write a page with plots.")
    ] = None,
    seeds: Annotated[
        int, typer.Option(min=2, max=1000, metavar="N", help="Learners of each kind.")
    ] = 5,
    policy: Policy = None,
    delta_days: DeltaDays = None,
    threshold: Threshold = PolicySettings.threshold,
    model: Annotated[str, typer.Option(metavar="NAME", help=MODEL_HELP)] = "karl",
    weights: Weights = None,
    encoder: Encoder = None,
    cluster: Cluster = None,
) -> None:
    """Compare KAR³L's queues with Anki's on simulated learners. The file is never changed."""
    settings = policy_settings(policy, delta_days, threshold)
    check_report(report, [file] if file else [])
    setup = setups([model], encoder=encoder, device="cpu", weights=weights)[model]

    from karl.history.anki_file import load_history
    from karl.research import parallel
    from karl.research.report import write_report
    from karl.research.simulation.collection import built_in_history, start_from
    from karl.research.simulation.comparison import compare, summary
    from karl.research.simulation.output import EXPLANATION, cautions, plots, tables
    from karl.research.simulation.students import student_maker

    start = start_from(load_history(file) if file else built_in_history())
    history = start.history
    with parallel.cluster(cluster), progress_bar("Simulating") as progress:
        make_model = student_maker(model, setup, history)
        runs = compare(start, make_model, settings, range(seeds), progress)
    found = {"cards": len(history.cards), "seeds": seeds, "policy": settings.name, **summary(runs)}
    found["model"] = model
    name = printable_line(file.name) if file else "the built-in collection"
    about = (
        f"{found['cards']:,} cards of {name}, {seeds} seeds, model {printable_line(model)},"
        f" policy {settings.name}. {EXPLANATION}"
    )
    found["cautions"] = cautions(found)
    about = " ".join([about, *found["cautions"]])
    if as_json:
        print(json.dumps(found, indent=2))
    else:
        for table in tables(found):
            print_table(table)
        print(textwrap.fill(about, 100))
    if report:
        write_report(report, "Simulated time saved", [about, *plots(runs), *tables(found)])
