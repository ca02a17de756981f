"""What the add-on carries for one platform: uv, the server's wheel and a list of packages."""

import hashlib
import json
import zipfile
from dataclasses import dataclass
from pathlib import Path

from .platforms import PYTHON, Platform
from .problems import INCOMPLETE_ADDON, ProblemError

PACKAGES_FILE = Path(__file__).with_name("packages.json")
WHEELS = Path(__file__).with_name("wheels")  # The build adds this folder.


@dataclass(frozen=True)
class Bundle:
    platform: Platform
    packages: list[str]
    download_bytes: int
    unpacked_bytes: int
    wheels: Path = WHEELS

    @classmethod
    def of(cls, platform: Platform) -> "Bundle":
        return cls(platform, **json.loads(PACKAGES_FILE.read_bytes())[platform.name])

    @property
    def server_wheel(self) -> Path:
        return self._find("anki_karl-*.whl")

    def packages_digest(self) -> str:
        return hashlib.sha256(json.dumps([PYTHON, self.packages]).encode()).hexdigest()

    def server_digest(self) -> str:
        return hashlib.sha256(self.server_wheel.read_bytes()).hexdigest()

    def unpack_uv(self, folder: Path) -> Path:
        """Unpacks uv outside the add-on, since a program running there would block its update."""
        program = folder / self.platform.uv
        with zipfile.ZipFile(self._find(f"{self.platform.name}/uv-*.whl")) as wheel:
            [member] = (name for name in wheel.namelist() if name.endswith(f"/{program.name}"))
            program.unlink(missing_ok=True)
            program.write_bytes(wheel.read(member))
        program.chmod(0o700)
        return program

    def _find(self, pattern: str) -> Path:
        for found in self.wheels.glob(pattern):
            return found
        raise ProblemError(INCOMPLETE_ADDON)
