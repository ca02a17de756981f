"""`karl paper`."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from karl.cli.learners import MODEL_HELP, Files, check_report, read_files, setups
from karl.cli.options import Cluster, Device
from karl.cli.progress import progress_bar
from karl.cli.tables import print_table
from karl.models.catalogue import family_of
from karl.research.paper.variants import OTHER_ENCODER, TITLES, table_rows
from karl_shared.errors import KarlError

_NUMBERS = ", ".join(map(str, TITLES))


def paper(
    files: Files,
    table: Annotated[
        list[int] | None, typer.Option(metavar="N", help=f"{_NUMBERS}. Repeatable.  [default: all]")
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help=f"A row of Table 1, which is then the default table: {MODEL_HELP} Repeatable.",
        ),
    ] = None,
    options: Annotated[
        str, typer.Option(metavar="LIST", help="For every karl-paper, as in seed=1,epochs=3.")
    ] = "",
    other_encoder: Annotated[
        str, typer.Option(metavar="NAME", help="For the last row of Table 11.")
    ] = OTHER_ENCODER,
    split: Annotated[
        Literal["learner", "pooled"],
        typer.Option(help="Hold out the last quarter of each learner's reviews, or of all."),
    ] = "learner",
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Train again the models of earlier runs.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="OUT.html", help="Write the tables and plot Figure 3.")
    ] = None,
    device: Device = "auto",
    cluster: Cluster = None,
) -> None:
    """Run the KAR³L paper's offline experiments. An interrupted run resumes."""
    numbers = sorted(set(table or ([1] if model else TITLES)))
    if unknown := [number for number in numbers if number not in TITLES]:
        raise KarlError(f"there is no table {unknown[0]}: choose from {_NUMBERS}")
    if model and 1 not in numbers:
        raise KarlError("--model chooses the rows of Table 1, so add --table 1")
    check_report(report, files)
    every = table_rows(model or [], options, other_encoder)
    tables = {number: every[number] for number in numbers}
    models = list(dict.fromkeys(row.model for rows in tables.values() for row in rows))
    setup = setups(models, encoder=None, device=device)[models[0]]
    families = {name: family_of(name, setup) for name in models}

    from karl.models.paper.family import Family as PaperFamily
    from karl.research import parallel
    from karl.research.paper import output
    from karl.research.paper.runs import Runs
    from karl.research.paper.split import Split

    histories = [learner.history for learner in read_files(files)]
    runs = Runs(Split.of(histories, pooled=split == "pooled"), setup)
    done = {} if fresh else runs.kept(models)
    if waiting := [name for name in models if name not in done]:
        if cluster is None:
            with progress_bar("Reading the cards") as progress:
                for family in map(families.get, waiting):
                    if isinstance(family, PaperFamily):
                        family.embed(histories, progress)
        with parallel.cluster(cluster), progress_bar("Training") as progress:
            progress(len(done), len(models))
            for name, run in runs.make(waiting):
                done[name] = run
                progress(len(done), len(models))

    summary = output.summarise(runs.split, tables, done)
    if report:
        output.write_paper_report(report, summary)
    if as_json:
        print(json.dumps(summary, indent=2, allow_nan=False))
    else:
        for shown in output.tables(summary):
            print_table(shown)
        print(output.method(summary))
