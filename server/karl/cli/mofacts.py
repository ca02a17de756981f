"""`karl mofacts`."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from karl.cli.learners import Files, check_report, read_files
from karl.cli.options import Cluster
from karl.cli.tables import print_table


def mofacts(
    files: Files,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="OUT.html", help="Write tables and the utility curve.")
    ] = None,
    long_term: Annotated[
        Literal["item", "answer"],
        typer.Option(help="Where practice difficulty and failures are counted."),
    ] = "item",
    cluster: Cluster = None,
) -> None:
    """Fit MoFaCTS's model, weigh its terms, and find the most efficient recall to practise at."""
    check_report(report, files)
    histories = [learner.history for learner in read_files(files)]

    from karl.research import parallel
    from karl.research.mofacts.analysis import analyse
    from karl.research.mofacts.output import remarks, tables, utility_plot
    from karl.research.report import write_report

    with parallel.cluster(cluster):
        found = analyse(histories, long_term)
    if report:
        write_report(report, "MoFaCTS", [*remarks(found), utility_plot(found), *tables(found)])
    if as_json:
        print(json.dumps(found, indent=2, allow_nan=False))
    else:
        for table in tables(found):
            print_table(table)
        print(*remarks(found), sep="\n")
