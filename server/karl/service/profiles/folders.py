"""The files under KARL_HOME."""

import re
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from karl_shared.errors import KarlError
from karl_shared.home import PROFILE_GLOB

PROFILE_ID = "[0-9a-f]{32}"


@dataclass(frozen=True)
class ProfileFolder:
    home: Path
    id: str

    def __post_init__(self) -> None:
        if not re.fullmatch(PROFILE_ID, self.id):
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
    def paper_embeddings(self) -> Path:
        return self.path / "paper-embeddings.sqlite"

    @property
    def vectors(self) -> Path:
        return self.path / "vectors.npz"

    @property
    def neighbours(self) -> Path:
        return self.path / "neighbours.npz"

    @property
    def weights(self) -> Path:
        return self.path / "weights.safetensors"

    @property
    def prior(self) -> Path:
        return self.path / "prior.safetensors"

    @property
    def figures(self) -> Path:
        return self.path / "dashboard.json"

    def weights_version(self) -> list[tuple[int, int]]:
        """Differs once the personal or the starting weights have been replaced."""
        found = []
        for path in (self.weights, self.prior):
            with suppress(FileNotFoundError):
                about = path.stat()
                found.append((about.st_ino, about.st_mtime_ns))
        return found

    def create(self) -> None:
        make_private(self.home, self.path.parent, self.path)


def stored_profiles(home: Path) -> list[ProfileFolder]:
    stores = home.glob(f"profiles/{PROFILE_GLOB}/store.sqlite")
    return [ProfileFolder(home, store.parent.name) for store in sorted(stores)]


def file_cache(home: Path) -> Path:
    """The embedding cache of the commands that read files."""
    make_private(home, home / "cache")
    return home / "cache" / "embeddings.sqlite"


def make_private(*folders: Path) -> None:
    for folder in folders:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # One that is shared on purpose, as /tmp is, stays so. What goes inside is private anyway.
        if (mode := folder.stat().st_mode) & 0o077 and not mode & stat.S_ISVTX:
            with suppress(OSError):
                folder.chmod(0o700)
