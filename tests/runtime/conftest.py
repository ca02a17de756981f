import os
import shutil
import sys
import zipfile
from dataclasses import replace

import pytest

from addon.runtime.bundle import Bundle
from addon.runtime.runtime import Runtime
from build_addon import uv_wheel
from tests.live_server import wait_for
from tests.runtime.local_sources import PLATFORM, local_python

# It hands `serve` to the real server, unless KARL_HOME holds a script named after the command.
_MAIN = """
import os, pathlib, sys
home, command = pathlib.Path(os.environ["KARL_HOME"]), sys.argv[1]
with (home / "calls").open("a") as calls:
    print({version!r}, command, sys.argv[-1], file=calls)
if (script := home / f"{{command}}.py").exists():
    exec(script.read_text())
elif command == "serve":
    os.execv({python!r}, [{python!r}, "-m", "karl", *sys.argv[1:]])
"""


class Site:
    """A computer with real uv, and a light stand-in for the server's wheel."""

    def __init__(self, folder):
        self.home = folder / "Zoë Müller 日本" / "anki karl"
        self.home.mkdir(parents=True)
        self.bundle = Bundle(PLATFORM, [], 0, 0, folder / "wheels")
        (self.bundle.wheels / PLATFORM.name).mkdir(parents=True)
        shutil.copy(uv_wheel(PLATFORM), self.bundle.wheels / PLATFORM.name)
        self.ship("first")
        self.runtime = None

    def ship(self, version):
        with zipfile.ZipFile(self.bundle.wheels / "anki_karl-1-py3-none-any.whl", "w") as wheel:
            wheel.writestr("karl/__main__.py", _MAIN.format(version=version, python=sys.executable))
            info = "anki_karl-1.dist-info"
            wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: anki-karl\nVersion: 1")
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
            wheel.writestr(f"{info}/RECORD", "karl/__main__.py,,\n")

    def open_anki(self, **choices):
        self.close_anki()
        self.states = []
        self.runtime = Runtime(
            self.home, self.bundle, lambda: self.states.append(self.runtime.state)
        )
        self.choose(**choices)
        self.runtime.start()
        return self.runtime

    def close_anki(self):
        if self.runtime:
            self.runtime.stop(60)

    def choose(self, **choices):
        self.runtime.choose(replace(self.runtime.choices, **choices))

    def reach(self, name):
        """The state, once it has been reported since the last call."""
        found = wait_for(lambda: [s for s in self.states if s.name == name], name, seconds=60)
        del self.states[: self.states.index(found[0]) + 1]
        return found[0]

    def calls(self):
        return (self.home / "calls").read_text().splitlines()


@pytest.fixture
def site(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    for name, value in local_python().items():
        monkeypatch.setenv(name, value)
    site = Site(tmp_path)
    yield site
    site.close_anki()
