"""`karl pool`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from karl.cli.tables import print_table
from karl_shared.card_text.fields import printable_line
from karl_shared.errors import KarlError


def pool(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Saved reports, or folders of them.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON for programs.")] = False,
) -> None:
    """Pool participants' reports of test mode into one table, with t-tests."""
    from karl.research.pooling import gather, pooled, remarks, table

    found = gather(files)
    if not found.reports:
        reasons = "".join(f"; {file}: {why}" for file, why in found.left_out.items())
        raise KarlError(f"found no finished report of test mode{reasons}")
    summary = pooled(found)
    if as_json:
        print(json.dumps(summary, indent=2))
    else:
        print_table(table(summary))
        print(*map(printable_line, remarks(summary)), sep="\n")
