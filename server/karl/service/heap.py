"""Handing freed memory back to the system."""

import ctypes
import sys


def give_back() -> None:
    """glibc would keep the hundreds of megabytes that the encoder or an old model had used."""
    if arrow := sys.modules.get("pyarrow"):
        arrow.default_memory_pool().release_unused()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
