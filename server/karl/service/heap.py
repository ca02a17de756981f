"""Handing freed memory back to the system."""

import ctypes
import sys

_M_ARENA_MAX = -8


def give_back() -> None:
    """glibc would keep the hundreds of megabytes that the encoder or an old model had used."""
    if arrow := sys.modules.get("pyarrow"):
        arrow.default_memory_pool().release_unused()
    _call_glibc("malloc_trim", 0)


def use_one_heap() -> None:
    """Before any thread starts. Each would get its own, whose end `give_back` cannot reach."""
    _call_glibc("mallopt", _M_ARENA_MAX, 1)


def _call_glibc(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
