"""`karl profiles` and `karl weights`, and the stored profiles that a command acts on."""

from pathlib import Path
from typing import Annotated

import typer

from karl.cli.output import print_table
from karl.research.report import Table
from karl.service.profiles.folders import ProfileFolder, stored_profiles
from karl_shared.errors import KarlError
from karl_shared.home import karl_home

_SHORT_ID = 8

profiles = typer.Typer(rich_markup_mode=None)
Profile = Annotated[str | None, typer.Option(metavar="ID", help="Only this stored profile.")]


def chosen_profiles(profile: str | None, otherwise: str = "") -> list[ProfileFolder]:
    stored = stored_profiles(karl_home())
    if not stored:
        raise KarlError(f"{karl_home()} holds no profile yet: study with the add-on{otherwise}")
    if profile is None:
        return stored
    return [ProfileFolder(karl_home(), _matching_id(profile, [folder.id for folder in stored]))]


@profiles.callback(invoke_without_command=True)
def _list(context: typer.Context) -> None:
    """List the profiles that the server stores, or remove one."""
    if context.invoked_subcommand:
        return
    from karl_shared.stored_profiles import COLUMNS, ProfileStorage

    storage = ProfileStorage(karl_home())
    if rows := storage.rows(storage.profiles()):
        print_table(Table(f"Profiles in {karl_home()}", COLUMNS, rows))
    else:
        print(f"{karl_home()} holds no profile.")


@profiles.command()
def remove(
    profile: Annotated[str, typer.Argument(metavar="ID", help="As `karl profiles` shows it.")],
) -> None:
    """Delete all that the server stores of a profile. Anki's own files are not touched."""
    from karl_shared.stored_profiles import ProfileStorage

    storage = ProfileStorage(karl_home())
    chosen = _matching_id(profile, [stored.id for stored in storage.profiles()])
    storage.remove(chosen)
    print(f"Removed {chosen}. If Anki still uses it, its cards will be read again.")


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


def _matching_id(given: str, ids: list[str]) -> str:
    """Returns the id that is `given` in whole, or by its first eight or more digits."""
    start = given.strip().lower()
    found = [id_ for id_ in ids if id_.startswith(start) and len(start) >= _SHORT_ID]
    if len(found) > 1:
        raise KarlError(f"{given} begins more than one id. Give one of {', '.join(found)}")
    if not found:
        raise KarlError(f"There is no profile {given}. The stored ones: {', '.join(ids) or 'none'}")
    return found[0]
