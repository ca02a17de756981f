"""Evaluation, pretraining, simulation and the papers' experiments."""

from importlib.util import find_spec

from karl_shared.errors import KarlError

LOG_SUFFIXES = (".csv", ".tsv", ".parquet")  # Files that are read as study logs.
_EXTRAS = {"distributed": "cluster", "matplotlib": "research", "pandas": "research"}


def require(library: str, purpose: str) -> None:
    """Fails with install advice if a library that a plain install leaves out is missing."""
    if not find_spec(library):
        install = f'pip install ".[{_EXTRAS[library]}]"'
        raise KarlError(f"{purpose} needs {library}: run {install} in KAR³L's folder")
