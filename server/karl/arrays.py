"""Names for the types of arrays, and files that cache them."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from karl_shared.atomic import replacing

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def save_arrays(path: Path, digest: str, *arrays: NDArray[Any]) -> None:
    """Caches arrays under a digest of their input. A failure to write is only logged."""
    try:
        with replacing(path) as file:
            np.savez(file, digest, *arrays)
    except OSError as error:
        logging.getLogger(__name__).warning("%s could not be saved: %s", path.name, error)


def load_arrays(path: Path, digest: str, *, remove_stale: bool) -> list[NDArray[Any]]:
    """Returns the cached arrays, or none if the file is missing, damaged or of other input."""
    with suppress(Exception), np.load(path) as saved:  # Its format has checksums.
        if saved["arr_0"] == digest:
            return [saved[name] for name in saved.files[1:]]
    for stale in path.parent.glob(f"{path.name}*") if remove_stale else ():  # Its drafts too.
        stale.unlink(missing_ok=True)
    return []
