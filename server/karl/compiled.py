"""numba, as this package uses it."""

import hashlib
from pathlib import Path

import numba

_PACKAGE = Path(__file__).parent

# numba checks only a function's own file before it trusts its cache, not the files that it calls.
_sources = [path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py"))]
_digest = hashlib.sha256(b"".join(text for text in _sources if b"@compiled" in text)).hexdigest()
numba.config.CACHE_DIR = str(_PACKAGE / "__pycache__" / f"numba-{_digest[:12]}")

# Sums may be reordered, so that they vectorise. NaN keeps its meaning.
compiled = numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")
