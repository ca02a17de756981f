"""An Anki base folder that shares nothing with the user's own, and never goes online."""

import json
import os
import shutil
import sys
import zipfile
import zlib
from pathlib import Path

from aqt.profiles import ProfileManager

from karl.history.anki_file import open_copy

PROFILE_NAME = "Demo"

_NEVER = 2**40  # A time in the far future, in seconds.


def create_profile(base: Path, collection: Path, name: str = PROFILE_NAME) -> Path:
    """Adds a profile with a copy of any Anki file, and returns the path of that copy."""
    base.mkdir(parents=True, exist_ok=True)
    profiles = ProfileManager(base)
    profiles.setupMeta()
    profiles.meta.update(
        defaultLang="en_US",
        firstRun=False,
        check_for_updates=False,
        check_for_addon_updates=False,
        last_addon_update_check=_NEVER,  # For versions that lack the setting above.
    )
    profiles.create(name)
    profiles.load(name)
    assert profiles.profile
    assert profiles.db
    profiles.profile.update(autoSync=False, syncMedia=False)
    profiles.save()
    profiles.db.close()

    target = Path(profiles.collectionPath())
    with open_copy(collection) as col:
        col.close()  # Closing moves the write-ahead log into the file.
        shutil.copyfile(col.path, target)
    return target


def install_addon(base: Path, package: Path) -> Path:
    """Unpacks an .ankiaddon as Anki does, and returns its folder."""
    with zipfile.ZipFile(package) as archive:
        folder = base / "addons21" / json.loads(archive.read("manifest.json"))["package"]
        archive.extractall(folder)
    return folder


def anki_command(base: Path) -> list[str]:
    return [sys.executable, "-c", "import aqt; aqt.run()", "-b", str(base), "-p", PROFILE_NAME]


def anki_environment(base: Path) -> dict[str, str]:
    """This process's environment, changed so that an Anki that is already open is left alone."""
    # A second Anki hands over to the first through a socket, which older versions keep in TMPDIR.
    temporary = base / "tmp"
    temporary.mkdir(exist_ok=True)
    key = f"karl{zlib.crc32(os.fsencode(base)):x}"
    environment = {**os.environ, "TMPDIR": str(temporary), "ANKI_SINGLE_INSTANCE_KEY": key}
    if sys.platform == "linux":
        environment["LC_ALL"] = "C.UTF-8"  # Anki refuses to start in any other encoding.
        if os.geteuid() == 0:  # Chromium's sandbox does not run as root.
            environment["QTWEBENGINE_CHROMIUM_FLAGS"] = "--no-sandbox --disable-gpu"
    return environment
