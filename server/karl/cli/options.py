"""Options that several commands take."""

from typing import Annotated

import typer

Encoder = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="A BERT-family model's hub name or folder.  [default: multilingual MiniLM]",
    ),
]
Device = Annotated[str, typer.Option(metavar="NAME", help="auto, cpu, cuda or mps.")]
