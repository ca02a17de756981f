import subprocess
import sys

from karl_shared import __version__
from tests.live_server import karl


def test_version():
    assert karl("--version").stdout == f"karl {__version__}\n"


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "karl", "--help"]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"anki", "flask", "numpy", "torch"}


def test_an_error_is_one_line_and_exit_1(tmp_path):
    result = karl("queue", tmp_path / "absent\n.apkg", "--json")
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith("karl: Cannot read")
    assert result.stderr.count("\n") == 1
