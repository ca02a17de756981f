"""The files under KARL_HOME."""

import re
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from karl_shared.errors import KarlError
from karl_shared.home import PRIOR, PROFILE_GLOB, STORE

PROFILE_ID = "[0-9a-f]{32}"


@dataclass(unsafe_hash=True)
class ProfileFolder:
    """The paths of one profile's files."""

    home: Path
    id: str

    def __post_init__(self) -> None:
        if not re.fullmatch(PROFILE_ID, self.id):
            raise KarlError("A profile id is 32 lowercase hex digits")
        self.path = self.home / "profiles" / self.id
        self.store = self.path / STORE
        self.embeddings = self.path / "embeddings.sqlite"
        self.paper_embeddings = self.path / "paper-embeddings.sqlite"
        self.vectors = self.path / "vectors.npz"
        self.neighbours = self.path / "neighbours.npz"
        self.weights = self.path / "weights.safetensors"
        self.prior = self.path / PRIOR
        self.figures = self.path / "dashboard.json"

    def weights_version(self) -> list[tuple[int, int]]:
        """Returns a value that changes when the personal or the starting weights are replaced."""
        found = []
        for path in (self.weights, self.prior):
            with suppress(FileNotFoundError):
                status = path.stat()
                found.append((status.st_ino, status.st_mtime_ns))
        return found

    def create(self) -> None:
        make_private(self.home, self.path.parent, self.path)


def stored_profiles(home: Path) -> list[ProfileFolder]:
    stores = home.glob(f"profiles/{PROFILE_GLOB}/{STORE}")
    return [ProfileFolder(home, store.parent.name) for store in sorted(stores)]


def file_cache(home: Path) -> Path:
    """Returns the path of the embedding cache for the commands that read files."""
    make_private(home, home / "cache")
    return home / "cache" / "embeddings.sqlite"


def make_private(*folders: Path) -> None:
    for folder in folders:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A sticky folder, such as /tmp, is shared on purpose. Our files in it are private anyway.
        if (mode := folder.stat().st_mode) & 0o077 and not mode & stat.S_ISVTX:
            with suppress(OSError):
                folder.chmod(0o700)
