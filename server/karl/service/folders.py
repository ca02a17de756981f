"""The files under KARL_HOME."""

import re
from dataclasses import dataclass
from pathlib import Path

from karl_shared.errors import KarlError


@dataclass(frozen=True)
class ProfileFolder:
    home: Path
    id: str

    def __post_init__(self) -> None:
        if not re.fullmatch("[0-9a-f]{32}", self.id):
            raise KarlError("A profile id is 32 lowercase hex digits")

    @property
    def path(self) -> Path:
        return self.home / "profiles" / self.id

    @property
    def store(self) -> Path:
        return self.path / "store.sqlite"

    @property
    def embeddings(self) -> Path:
        return self.path / "embeddings.sqlite"

    @property
    def weights(self) -> Path:
        return self.path / "weights.safetensors"

    @property
    def figures(self) -> Path:
        return self.path / "dashboard.json"

    def create(self) -> None:
        make_private(self.home, self.path.parent, self.path)


def stored_profiles(home: Path) -> list[ProfileFolder]:
    stores = home.glob(f"profiles/{'[0-9a-f]' * 32}/store.sqlite")
    return [ProfileFolder(home, store.parent.name) for store in sorted(stores)]


def file_cache(home: Path) -> Path:
    """The embedding cache of the commands that read files."""
    make_private(home, home / "cache")
    return home / "cache" / "embeddings.sqlite"


def make_private(*folders: Path) -> None:
    for folder in folders:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
