"""`karl simulate`."""

import json
import textwrap
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from karl.cli.options import DeltaDays, Encoder, Policy, Threshold, policy_settings
from karl.cli.progress import progress_bar
from karl.cli.tables import print_table
from karl.service.options import ModelOptions
from karl_shared.errors import KarlError
from karl_shared.field_text import printable_line
from karl_shared.home import karl_home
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
    encoder: Encoder = None,
) -> None:
    """Compare KAR³L's queues with Anki's on simulated learners. The file is never changed."""
    settings = policy_settings(policy, delta_days, threshold)
    if report and (report.suffix.lower() not in (".html", ".htm") or not report.parent.is_dir()):
        raise KarlError(f"--report must name an .html file in a folder that exists: {report}")

    from karl.history.anki_file import load_history
    from karl.models.karl import KarlModel, load_weights
    from karl.research.report import write_report
    from karl.research.simulation.collection import built_in_history, start_from
    from karl.research.simulation.comparison import compare, summary
    from karl.research.simulation.output import EXPLANATION, cautions, plots, tables
    from karl.service.indexing import file_vectors

    start = start_from(load_history(file) if file else built_in_history())
    history = start.history
    with progress_bar("Reading cards") as progress:
        vectors = file_vectors(karl_home(), history, ModelOptions(encoder, "cpu"), progress)
    network = load_weights(device="cpu")
    make_model = partial(KarlModel, history.cards, history.day_origin, vectors, network)
    with progress_bar("Simulating") as progress:
        runs = compare(start, make_model, settings, range(seeds), progress)
    found = {"cards": len(history.cards), "seeds": seeds, "policy": settings.name, **summary(runs)}
    name = printable_line(file.name) if file else "the built-in collection"
    about = (
        f"{found['cards']:,} cards of {name}, {seeds} seeds, policy {settings.name}. {EXPLANATION}"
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
