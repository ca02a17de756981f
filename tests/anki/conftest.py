import os
import subprocess

import pytest

from build_addon import build_addon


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
