"""What `karl evaluate` and `karl pretrain` share: their files, and the vectors of those cards."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from karl.cli.progress import progress_bar
from karl.service.folders import file_cache
from karl.service.options import ModelOptions
from karl_shared.errors import KarlError
from karl_shared.home import karl_home

if TYPE_CHECKING:
    from karl.arrays import Floats
    from karl.history.history import History
    from karl.models.protocol import Learner

Files = Annotated[
    list[Path],
    typer.Argument(metavar="FILE...", help="Anki files, CSV or Parquet study logs, or folders."),
]
TierName = Annotated[Literal["full", "quick"], typer.Option(help="Which embeddings to use.")]
VectorsOf = Callable[["History"], "Floats"]


def check_output(path: Path | None, files: list[Path], suffixes: tuple[str, ...]) -> None:
    """Before the slow part, and so that a forgotten name cannot cost a collection or a log."""
    if path is None:
        return
    if path.is_dir() or not path.parent.is_dir():
        raise KarlError(f"cannot write {path}: it must be a file in a folder that exists")
    if path.exists() and any(file.exists() and path.samefile(file) for file in files):
        raise KarlError(f"{path} is also an input, and would be overwritten")
    if path.is_file() and path.stat().st_size and path.suffix.lower() not in suffixes:
        raise KarlError(f"{path} would be overwritten, and is not a {suffixes[0]} file")


def read_files(files: list[Path]) -> list["Learner"]:
    from karl.research.sources import read_learners

    learners = [learner for learner in read_learners(files) if len(learner.history.reviews)]
    if not learners:
        raise KarlError("found no graded reviews in " + ", ".join(map(str, files)))
    return learners


@contextmanager
def embedded(
    learners: list["Learner"], options: ModelOptions, tier: Literal["full", "quick"]
) -> Iterator[VectorsOf]:
    from karl.service.indexing import open_embeddings

    texts = [text for learner in learners for text in learner.history.cards.texts]
    with open_embeddings(file_cache(karl_home()), options) as embeddings:
        if missing := embeddings.missing(texts, tier):
            with progress_bar("Reading the cards") as progress:
                embeddings.vectors(missing, tier, progress)
        yield lambda history: embeddings.vectors(history.cards.texts, tier)
