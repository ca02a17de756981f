"""Points uv at a Python and at wheels on this machine, so that it contacts no host."""

import os
import sys
from pathlib import Path

from addon.runtime.bundle import Bundle
from addon.runtime.platforms import platform_of, this_machine
from build_addon import ROOT, download_wheels

PLATFORM = platform_of(this_machine())


def local_python():
    return {
        "UV_OFFLINE": "1",
        "UV_PYTHON_PREFERENCE": "only-system",
        "PATH": os.pathsep.join([str(Path(sys.executable).resolve().parent), os.environ["PATH"]]),
    }


def local_wheels():
    """The bundle's packages, which pip fetches once."""
    bundle = Bundle.of(PLATFORM)
    folder = ROOT / "build" / f"packages-{bundle.packages_digest()[:12]}"
    download_wheels(bundle.packages, PLATFORM, folder)
    return {"UV_FIND_LINKS": str(folder)}
