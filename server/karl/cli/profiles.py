"""The stored profiles that a command acts on."""

from typing import Annotated

import typer

from karl.service.folders import ProfileFolder, stored_profiles
from karl_shared.errors import KarlError
from karl_shared.home import karl_home

Profile = Annotated[str | None, typer.Option(metavar="ID", help="Only this stored profile.")]


def chosen_profiles(profile: str | None, otherwise: str = "") -> list[ProfileFolder]:
    stored = stored_profiles(karl_home())
    if not stored:
        raise KarlError(f"{karl_home()} holds no profile yet: study with the add-on{otherwise}")
    if chosen := [folder for folder in stored if profile in (None, folder.id)]:
        return chosen
    ids = ", ".join(folder.id for folder in stored)
    raise KarlError(f"There is no profile {profile}. The stored ones: {ids}")
