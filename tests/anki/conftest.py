import os
import subprocess
import time
from contextlib import closing, contextmanager

import pytest
from anki.collection import Collection

from build_addon import build_addon
from karl.demo.profile import create_profile
from karl.demo.sample_deck import create_sample_collection
from tests.anki.real_anki import RealAnki


@pytest.fixture(scope="session")
def package(tmp_path_factory):
    return build_addon(tmp_path_factory.mktemp("dist") / "karl.ankiaddon")


@pytest.fixture(scope="session")
def display():
    """A screen of our own, under the first free number."""
    ours, theirs = os.pipe()
    command = ["Xvfb", "-displayfd", str(theirs), "-screen", "0", "1000x800x24", "-nolisten", "tcp"]
    with subprocess.Popen(command, pass_fds=[theirs]) as xvfb, os.fdopen(ours) as pipe:
        os.close(theirs)
        yield f":{int(pipe.readline())}"
        xvfb.terminate()


@pytest.fixture(scope="session")
def served_anki(tmp_path_factory, package, display, live_server):
    """Opens Anki on the real server, with the sample collection as `prepare` leaves it."""

    @contextmanager
    def opened(prepare):
        folder = tmp_path_factory.mktemp("served")
        create_sample_collection(folder / "sample.anki2", time.time())
        path = create_profile(folder / "base", folder / "sample.anki2")
        with closing(Collection(str(path))) as col:
            col.set_config("fsrs", True)
            col.set_config("rollover", (time.localtime().tm_hour + 12) % 24)
            prepare(col)
        with RealAnki(folder / "base", package, display, live_server.home) as anki:
            anki.profile = live_server.profile((path.parent / "karl" / "id").read_text())
            yield anki

    return opened
