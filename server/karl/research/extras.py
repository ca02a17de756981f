"""The libraries that a plain install leaves out."""

from importlib.util import find_spec

from karl_shared.errors import KarlError

_EXTRAS = {"distributed": "cluster", "matplotlib": "research", "pandas": "research"}


def require(library: str, purpose: str) -> None:
    """Called before any slow work."""
    if not find_spec(library):
        install = f'pip install ".[{_EXTRAS[library]}]"'
        raise KarlError(f"{purpose} needs {library}: run {install} in KAR³L's folder")
