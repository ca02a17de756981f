"""Writes dist/karl.ankiaddon, or the file named as the argument."""

import json
import runpy
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

from addon.runtime.bundle import PACKAGES_FILE, WHEELS
from addon.runtime.platforms import PLATFORMS, PYTHON, Platform

ROOT = Path(__file__).resolve().parent
ADDON, SHARED = ROOT / "addon", ROOT / "shared" / "karl_shared"
UV_VERSION = "0.14.0"


def download_wheels(pins: list[str], platform: Platform, folder: Path) -> list[Path]:
    """The folder appears whole or not at all, and is not fetched again."""
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            draft = Path(scratch, "wheels")
            pip = [sys.executable, "-m", "pip", "download", "--quiet", "--dest", str(draft)]
            options = ["--no-deps", "--only-binary=:all:", f"--python-version={PYTHON}"]
            tags = [f"--platform={tag}" for tag in platform.wheel_tags]
            subprocess.run([*pip, *options, *tags, *pins], check=True)
            if not folder.exists():  # Another build may have been quicker.
                draft.rename(folder)
    return sorted(folder.glob("*.whl"))


def uv_wheel(platform: Platform) -> Path:
    cache = ROOT / "build" / f"uv-{UV_VERSION}" / platform.name
    return download_wheels([f"uv=={UV_VERSION}"], platform, cache)[0]


def build_addon(target: Path = ROOT / "dist" / "karl.ankiaddon") -> Path:
    manifest = {
        "package": "karl",
        "name": "KAR³L",
        "human_version": runpy.run_path(str(SHARED / "__init__.py"))["__version__"],
        "min_point_version": 250900,
    }
    target.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.writestr("manifest.json", json.dumps(manifest, indent=2))
        archive.write(ROOT / "LICENSE", "LICENSE")
        pages = sorted(path for path in ADDON.glob("ui/screens/web/**/*") if path.is_file())
        for source in [*sorted(ADDON.rglob("*.py")), *pages, PACKAGES_FILE.resolve()]:
            name = source.relative_to(ADDON)
            if name.parts[0] != SHARED.name:  # A link, which a checkout on Windows may lack.
                archive.write(source, name)
        for source in sorted(SHARED.rglob("*.py")):
            archive.write(source, source.relative_to(SHARED.parent))
        _add_wheels(archive)
    return target


def _add_wheels(archive: zipfile.ZipFile) -> None:
    """As they are: they hold their licences, and are already compressed."""
    folder = WHEELS.resolve().relative_to(ADDON)
    for platform in PLATFORMS:
        wheel = uv_wheel(platform)
        archive.write(wheel, folder / platform.name / wheel.name, zipfile.ZIP_STORED)
    with tempfile.TemporaryDirectory() as scratch:
        [built] = WheelBuilder(str(ROOT)).build(directory=scratch, versions=["standard"])
        archive.write(built, folder / Path(built).name, zipfile.ZIP_STORED)


if __name__ == "__main__":
    print(build_addon(*map(Path, sys.argv[1:2])))
