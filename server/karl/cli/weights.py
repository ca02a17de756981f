"""`karl weights`."""

from pathlib import Path
from typing import Annotated

import typer

from karl.cli.profiles import Profile, chosen_profiles
from karl_shared.errors import KarlError


def weights(
    file: Annotated[Path | None, typer.Argument(help="Weights from `karl pretrain`.")] = None,
    shipped: Annotated[bool, typer.Option("--shipped", help="Go back to KAR³L's own.")] = False,
    profile: Profile = None,
) -> None:
    """Give stored profiles other starting weights. Fine-tuning starts again from them."""
    if bool(file) == shipped:
        raise KarlError("give either FILE or --shipped")

    from karl.service.profiles.prior import MAX_WEIGHTS_BYTES, set_prior

    content = None
    if file:
        with file.open("rb") as opened:
            content = opened.read(MAX_WEIGHTS_BYTES + 1)
    for folder in chosen_profiles(profile):
        set_prior(folder, content)
        print(f"{folder.id} now starts from {file or 'the shipped weights'}.")
