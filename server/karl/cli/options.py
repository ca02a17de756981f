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
Device = Annotated[str, typer.Option(metavar="NAME", help="auto, cpu, cuda or mps.")]
Policy = Annotated[PolicyName, typer.Option(help="How cards are scored.")]
DeltaDays = Annotated[
    float, typer.Option(metavar="DAYS", help="How far ahead gain, delta and efficiency look.")
]
Threshold = Annotated[
    float, typer.Option(metavar="RECALL", help="The recall that threshold aims at.")
]


def policy_settings(name: PolicyName, delta_days: float, threshold: float) -> PolicySettings:
    try:
        return PolicySettings(name, delta_days, threshold)
    except ValueError as error:
        raise KarlError(f"--{str(error).replace('_', '-')}") from None
