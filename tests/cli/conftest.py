import sys
import time
from types import SimpleNamespace

import pytest

from karl.cli import main
from karl.demo.sample_deck import create_sample_collection


@pytest.fixture(scope="session")
def sample_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("sample") / "sample.anki2"
    create_sample_collection(path, time.time())
    return path


@pytest.fixture(scope="session")
def shared_home(tmp_path_factory):
    """Its embedding cache saves loading the encoder for each test."""
    return tmp_path_factory.mktemp("karl-home")


@pytest.fixture
def run(capsys, monkeypatch, shared_home):
    """Runs the command in this process. `exit` is 0, or the line that it ends with."""

    def run(*arguments):
        monkeypatch.setenv("KARL_HOME", str(shared_home))
        monkeypatch.setattr(sys, "argv", ["karl", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(exit=ending.value.code, out=out, err=err)

    return run
