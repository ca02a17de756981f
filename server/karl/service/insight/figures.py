"""The dashboard's slow figures, and their file. They hold ids and numbers, never text."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from karl.service.insight.topics import Cluster
from karl_shared.api.insight_replies import Comparison, Known
from karl_shared.atomic import replace_file


@dataclass(frozen=True)
class Figures:
    basis: str = ""  # It identifies their input, and is set once every part is done.
    at: float = 0.0
    failure: str = ""
    known: list[Known] | None = None
    clusters: list[Cluster] | None = None
    pairs: list[tuple[int, int]] | None = None
    comparison: Comparison | None = None


def read_figures(path: Path) -> Figures:
    """Returns no figures for a missing or damaged file, as they can be worked out again."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=Figures)
    except (FileNotFoundError, ValueError, msgspec.DecodeError):
        return Figures()


def write_figures(path: Path, figures: Figures) -> None:
    replace_file(path, msgspec.json.encode(figures))
