"""numba, as this package uses it."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache

_PACKAGE = Path(__file__).parent

# numba checks only a function's own file before it trusts its cache, not the files that it calls.
_sources = [path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py"))]
_digest = hashlib.sha256(b"".join(text for text in _sources if b"@compiled" in text)).hexdigest()
_config: Any = numba.config  # It makes its settings as it loads.
_config.CACHE_DIR = str(_PACKAGE / "__pycache__" / f"numba-{_digest[:12]}")

# Sums may be reordered, so that they vectorise. NaN keeps its meaning.
_compile: Any = partial(
    numba.njit, nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy"
)


class _DispensableCache(FunctionCache):
    """With numba's own, a damaged file or a full disk fails every call."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):
            super().save_overload(sig, data)


def compiled(function: Callable[..., Any]) -> Any:
    return _cached(_compile(function, _nrt=True))


def compiled_in_place(function: Callable[..., Any]) -> Any:
    """For code that makes no arrays. Counting references to those it is passed would cost more
    than its work, and so would a call, so it is inlined."""
    return _cached(_compile(function, _nrt=False, forceinline=True))


def _cached(dispatcher: Any) -> Any:
    dispatcher._cache = _DispensableCache(dispatcher.py_func)  # As `cache=True` does.
    return dispatcher
