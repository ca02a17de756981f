"""Writes dist/karl.ankiaddon, or the file named as the argument."""

import json
import runpy
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent
SHARED = ROOT / "shared" / "karl_shared"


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
        for source in sorted((ROOT / "addon").rglob("*.py")):
            name = source.relative_to(ROOT / "addon")
            if name.parts[0] != SHARED.name:  # A link, which a checkout on Windows may lack.
                archive.write(source, name)
        for source in sorted(SHARED.rglob("*.py")):
            archive.write(source, source.relative_to(SHARED.parent))
    return target


if __name__ == "__main__":
    print(build_addon(*map(Path, sys.argv[1:2])))
