"""numba, as this package uses it."""

import shutil
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

from karl.source_digest import source_digest

_PYCACHE = Path(__file__).parent / "__pycache__"
_SAVE_SECONDS = 60  # Far longer than saving a file takes.
_config: Any = numba.config  # It makes its settings as it loads.
_config.CACHE_DIR = str(_PYCACHE / "numba")

# Sums may be reordered, so that they vectorise. NaN keeps its meaning.
_compile: Any = partial(
    numba.njit, nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy"
)


class _DispensableCache(FunctionCache):
    """numba's own cache fails every call after a damaged file or a full disk. It also checks only
    a function's own file, though constants and functions of other files are compiled into it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._module = function.__module__
        self._version = f"{self._module}-{source_digest(self._module)}"
        name = f"{self._version}-{function.__name__}.{sys.implementation.cache_tag}"
        self._cache_file = IndexDataCacheFile(self.cache_path, name, self._version)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):
            self._remove_other_versions()
        with suppress(Exception):
            super().save_overload(sig, data)

    def _remove_other_versions(self) -> None:
        for file in Path(self.cache_path).glob(f"{self._module}-*"):
            # numba's own draft of a file stays behind if the process is interrupted.
            abandoned = ".tmp." in file.name and file.stat().st_mtime < time.time() - _SAVE_SECONDS
            if abandoned or not file.name.startswith(self._version):
                file.unlink(missing_ok=True)
        for folder in _PYCACHE.glob("numba-*"):  # Earlier releases made one for each version.
            shutil.rmtree(folder)


def compiled(function: Callable[..., Any]) -> Any:
    return _cached(_compile(function, _nrt=True))


def compiled_in_place(function: Callable[..., Any]) -> Any:
    """For code that makes no arrays. Counting references to those it is passed would cost more
    than its work, and so would a call, so it is inlined."""
    return _cached(_compile(function, _nrt=False, forceinline=True))


def _cached(dispatcher: Any) -> Any:
    dispatcher._cache = _DispensableCache(dispatcher.py_func)  # As `cache=True` does.
    return dispatcher
