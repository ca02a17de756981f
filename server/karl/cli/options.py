"""Options that several commands take."""

from typing import Annotated

import typer

from karl_shared.errors import KarlError
from karl_shared.settings import PolicyName, PolicySettings

Encoder = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="A BERT-family model's hub name or folder.  [default: multilingual MiniLM]",
    ),
]
Device = Annotated[str, typer.Option(metavar="NAME", help="auto, cpu, cuda, cuda:N or mps.")]
Cluster = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="A Dask scheduler to work on, instead of these cores."),
]
Policy = Annotated[
    PolicyName | None, typer.Option(help=f"How cards are scored.  [default: {PolicySettings.name}]")
]
DeltaDays = Annotated[
    float | None,
    typer.Option(
        metavar="DAYS",
        help="How far ahead delta and efficiency look. Alone, it chooses delta.  [default: 30]",
    ),
]
Threshold = Annotated[
    float, typer.Option(metavar="RECALL", help="The recall that threshold aims at.")
]


def policy_settings(
    name: PolicyName | None, delta_days: float | None, threshold: float
) -> PolicySettings:
    try:
        if delta_days is None:
            return PolicySettings(name or PolicySettings.name, threshold=threshold)
        return PolicySettings(name or "delta", delta_days, threshold)
    except ValueError as error:
        raise KarlError(f"--{str(error).replace('_', '-')}") from None
