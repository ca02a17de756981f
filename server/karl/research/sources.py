"""From the files that a command is given to the learners in them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from karl.history.anki_file import load_history
from karl.history.study_log import LOG_SUFFIXES, read_study_log
from karl.models.protocol import Learner
from karl_shared.errors import KarlError

_ANKI_SUFFIXES = (".anki2", ".anki21", ".apkg", ".colpkg")


def read_learners(paths: Sequence[Path]) -> Iterator[Learner]:
    """An Anki file is one learner, and a study log any number. A folder stands for its files."""
    files = list({file.resolve(): file for path in paths for file in _files(path)}.values())
    names_differ = len({file.name for file in files}) == len(files)
    for file in files:
        name = file.name if names_differ else str(file)
        if file.suffix.lower() in LOG_SUFFIXES:
            yield from (
                Learner(f"{name}:{user}", history) for user, history in read_study_log(file)
            )
        else:
            yield Learner(name, load_history(file))


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    known = _ANKI_SUFFIXES + LOG_SUFFIXES
    if files := sorted(file for file in path.iterdir() if file.suffix.lower() in known):
        return files
    raise KarlError(f"{path} holds no Anki file or study log")
