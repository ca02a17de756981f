"""Reads the learners, one at a time, from the files that a command is given."""

import filecmp
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from karl.arrays import Ints
from karl.history.anki_file import load_history
from karl.history.export_file import exported_by, read_exports
from karl.models.protocol import Learner
from karl.research import LOG_SUFFIXES, require
from karl_shared.card_text.fields import printable_line
from karl_shared.errors import KarlError

_ANKI_SUFFIXES = (".anki2", ".anki21", ".apkg", ".colpkg")


class Learners:
    """An Anki file is one learner, a study log any number, and a learner's exports together one.

    A folder stands for its files. Copies, and learners with no graded review, are left out.
    """

    def __init__(self, paths: Sequence[Path | str]) -> None:
        self._paths = list(map(Path, paths))
        files = _without_copies([file for path in self._paths for file in _files(path)])
        self._names_differ = len({file.name for file in files}) == len(files)
        self._sources: dict[Path | str, list[Path]] = {}  # By file, or by an export's learner id.
        for file in files:
            self._sources.setdefault(exported_by(file) or file, []).append(file)
        if any(map(_is_plain_log, self._sources)):
            require("pandas", "A study log")
        self.expected = len(self._sources)  # The number of learners, as far as is known yet.

    def __iter__(self) -> Iterator[Learner]:
        found, by_start = 0, dict[int, list[Path | str]]()
        for done, source in enumerate(self._sources, 1):
            for learner in self._read(source):
                ids = learner.history.reviews.ids
                if len(ids) and (_is_plain_log(source) or self._is_new(source, ids, by_start)):
                    found += 1
                    self.expected = found + len(self._sources) - done
                    yield learner
        if not found:
            raise KarlError("found no graded reviews in " + ", ".join(map(str, self._paths)))

    def _is_new(self, source: Path | str, ids: Ints, by_start: dict[int, list[Path | str]]) -> bool:
        """Whether these reviews are no earlier file's. Two people may share just a first review."""
        alike = by_start.setdefault(int(ids[0]), [])
        for other in alike:
            theirs = next(self._read(other)).history.reviews.ids
            this, that = (self._sources[each][0] for each in (source, other))
            if np.isin(ids, theirs).all():
                _warn(f"every review of {this} is in {that}, so it counts once")
                return False
            if np.isin(theirs, ids).all():
                raise KarlError(f"{this} continues the reviews of {that}: leave that one out")
        alike.append(source)
        return True

    def _read(self, source: Path | str) -> Iterator[Learner]:
        if isinstance(source, str):
            yield Learner(source, read_exports(self._sources[source]))
            return
        name = source.name if self._names_differ else str(source)
        if _is_plain_log(source):
            from karl.history.study_log import read_study_log

            spellings: dict[str, str] = {}
            for user, history in read_study_log(source):
                if (first := spellings.setdefault(user.casefold(), user)) != user:
                    _warn(
                        f"{source}: user_id {first!r} and {user!r} differ only in letter case, and"
                        " count as two learners; spell them alike if they are one"
                    )
                yield Learner(f"{name}:{user}" if user else name, history)
        else:
            yield Learner(name, load_history(source))


def _is_plain_log(source: Path | str) -> bool:
    return isinstance(source, Path) and source.suffix.lower() in LOG_SUFFIXES


def _without_copies(files: list[Path]) -> list[Path]:
    by_size: dict[int, list[Path]] = {}
    kept = []
    for file in {file.resolve(): file for file in files}.values():
        alike = by_size.setdefault(file.stat().st_size, [])
        if first := next((f for f in alike if filecmp.cmp(f, file, shallow=False)), None):
            _warn(f"{file} is a copy of {first}, so it counts once")
        else:
            alike.append(file)
            kept.append(file)
    return kept


def _files(path: Path) -> list[Path]:
    if not path.exists():  # This is checked now, and not after the work on the files before it.
        raise KarlError(f"Cannot read {path}: no such file or directory")
    if not path.is_dir():
        return [path]
    for folder in sorted({file.parent for file in _study_files(path, "[!.]*/[!.]*")}):
        _warn(f"left out the subfolder {folder}: name it too if it should count")
    if files := _study_files(path, "[!.]*"):  # Hidden files, such as ._a.apkg, are left out.
        return files
    raise KarlError(f"{path} holds no Anki file or study log")


def _study_files(folder: Path, pattern: str) -> list[Path]:
    known = _ANKI_SUFFIXES + LOG_SUFFIXES
    return sorted(file for file in folder.glob(pattern) if file.suffix.lower() in known)


def _warn(message: str) -> None:
    print(printable_line(f"karl: {message}"), file=sys.stderr)
