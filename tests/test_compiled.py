import ast
import os
import shutil
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import numba
import pytest

import karl
import karl_shared
from karl.compiled import compiled, imported_files

KARL, SHARED = Path(karl.__path__[0]), Path(karl_shared.__path__[0])


def doubled(number):
    return 2 * number


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_of_compiled_code_is_made_again(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert compiled(doubled)(2) == 4
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[:40])
    assert compiled(doubled)(2) == 4
    cached = compiled(doubled)
    assert (cached(2), cached.stats.cache_hits.total()) == (4, 1)


def test_compiled_code_follows_its_constants_and_no_other_file(tmp_path):
    for package in (KARL, SHARED):
        unwanted = shutil.ignore_patterns("__pycache__", "*.safetensors")
        shutil.copytree(package, tmp_path / package.name, ignore=unwanted)
    (tmp_path / "karl_shared/base.py").write_text("BASE = 1\n")
    (tmp_path / "karl_shared/step.py").write_text("from .base import BASE\nSTEP = 10 * BASE\n")
    (tmp_path / "karl/stepping.py").write_text(
        "from karl.compiled import compiled\nfrom karl_shared import (\n    step,\n)\n"
        "@compiled\ndef stepped(number):\n    return number + step.STEP\n"
    )
    (tmp_path / "karl/__pycache__/numba-0123456789ab/models").mkdir(parents=True)

    def result_and_cache_hits():
        code = "from karl.stepping import stepped as f; print(f(1), f.stats.cache_hits.total())"
        environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
        command = [sys.executable, "-B", "-c", code]
        return subprocess.check_output(command, env=environment, text=True).split()

    assert result_and_cache_hits() == ["11", "0"]
    (tmp_path / "karl/service/app.py").write_text("# Another route.\n")
    assert result_and_cache_hits() == ["11", "1"]
    (tmp_path / "karl_shared/base.py").write_text("BASE = 2\n")
    assert result_and_cache_hits() == ["21", "0"]
    assert [folder.name for folder in (tmp_path / "karl/__pycache__").iterdir()] == ["numba"]
    assert sorted(file.suffix for file in tmp_path.rglob("*.nb?")) == [".nbc", ".nbi"]


def test_every_import_in_the_project_is_followed():
    modules = {
        ".".join(file.relative_to(package.parent).with_suffix("").parts): file
        for package in (KARL, SHARED)
        for file in package.rglob("*.py")
    }
    files = {name.removesuffix(".__init__"): file for name, file in modules.items()}
    for module, file in modules.items():
        names = set()
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                relative = "." * node.level + (node.module or "")
                source = resolve_name(relative, module.rpartition(".")[0])
                names |= {source, *(f"{source}.{alias.name}" for alias in node.names)}
        expected = {file, *(files[name] for name in names & files.keys())}
        assert expected <= imported_files(module.removesuffix(".__init__")), module
