"""Which of this project's source files a module depends on, found without importing them."""

import hashlib
import re
from collections.abc import Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

import karl
import karl_shared

_PACKAGES = {
    package.__name__: Path(package.__path__[0])  # The two may be installed apart.
    for package in (karl, karl_shared)
}
# Parsing the files with `ast` would slow every start.
_IMPORT = re.compile(r"\n *(?:from ([\w.]+) import (\([^)]*|.*)|import ([\w.]+))")


@cache
def source_digest(module: str) -> str:
    """Changes with the module's source, or with any that it imports, directly or not."""
    texts = "\0".join(_read(file) for file in sorted(imported_files(module)))
    return hashlib.sha256(texts.encode()).hexdigest()[:12]


def imported_files(module: str) -> set[Path]:
    """The module's own file, and those of this project that it imports, directly or not."""
    found, waiting = set(), [module]
    while waiting:
        name = waiting.pop()
        if (file := _file_of(name)) and file not in found:
            found.add(file)
            waiting += _imports(name, file)
    return found


def _imports(module: str, file: Path) -> Iterator[str]:
    """Every name after `from package import` is given too, since it may be a module."""
    package = module if file.stem == "__init__" else module.rpartition(".")[0]
    for source, names, whole in _IMPORT.findall("\n" + _read(file)):
        yield (imported := resolve_name(source or whole, package))
        if (found := _file_of(imported)) and found.stem == "__init__":
            yield from (f"{imported}.{name}" for name in re.findall(r"\w+", names))


@cache
def _file_of(module: str) -> Path | None:
    package, *parts = module.split(".")
    if package not in _PACKAGES:
        return None
    path = _PACKAGES[package].joinpath(*parts)
    return next(filter(Path.is_file, (path / "__init__.py", path.with_suffix(".py"))), None)


@cache
def _read(file: Path) -> str:
    return file.read_text("utf-8")
