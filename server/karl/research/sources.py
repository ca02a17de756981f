"""From the files that a command is given to the learners in them, one at a time."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from karl.history.anki_file import load_history
from karl.history.export_file import exported_by, read_exports
from karl.models.protocol import Learner
from karl.research.extras import require
from karl_shared.errors import KarlError

_ANKI_SUFFIXES = (".anki2", ".anki21", ".apkg", ".colpkg")
_LOG_SUFFIXES = (".csv", ".tsv", ".parquet")


class Learners:
    """An Anki file is one learner, a study log any number, and a learner's exports together one.

    A folder stands for its files. Learners with no graded review are left out.
    """

    def __init__(self, paths: Sequence[Path | str]) -> None:
        self._paths = list(map(Path, paths))
        files = {file.resolve(): file for path in self._paths for file in _files(path)}.values()
        self._names_differ = len({file.name for file in files}) == len(files)
        self._sources: dict[Path | str, list[Path]] = {}  # By file, or by an export's learner id.
        for file in files:
            self._sources.setdefault(exported_by(file) or file, []).append(file)
        if any(map(_is_plain_log, self._sources)):
            require("pandas", "A study log")
        self.expected = len(self._sources)  # How many there are, as far as is known yet.

    def __iter__(self) -> Iterator[Learner]:
        found = 0
        for done, (source, files) in enumerate(self._sources.items(), 1):
            for learner in self._read(source, files):
                if len(learner.history.reviews):
                    found += 1
                    self.expected = found + len(self._sources) - done
                    yield learner
        if not found:
            raise KarlError("found no graded reviews in " + ", ".join(map(str, self._paths)))

    def _read(self, source: Path | str, files: list[Path]) -> Iterator[Learner]:
        if isinstance(source, str):
            yield Learner(source, read_exports(files))
            return
        name = source.name if self._names_differ else str(source)
        if _is_plain_log(source):
            from karl.history.study_log import read_study_log

            for user, history in read_study_log(source):
                yield Learner(f"{name}:{user}", history)
        else:
            yield Learner(name, load_history(source))


def _is_plain_log(source: Path | str) -> bool:
    return isinstance(source, Path) and source.suffix.lower() in _LOG_SUFFIXES


def _files(path: Path) -> list[Path]:
    if not path.exists():  # Said now, and not after the work on the files before it.
        raise KarlError(f"Cannot read {path}: no such file or directory")
    if not path.is_dir():
        return [path]
    known = _ANKI_SUFFIXES + _LOG_SUFFIXES
    visible = (file for file in path.iterdir() if not file.name.startswith("."))  # As ._a.apkg.
    if files := sorted(file for file in visible if file.suffix.lower() in known):
        return files
    raise KarlError(f"{path} holds no Anki file or study log")
