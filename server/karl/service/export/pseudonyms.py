"""The random id under which a learner exports, and the secret that re-keys their Anki ids.

Nothing in an Anki file says whose it is: copies and shared decks bring along the creation time and
even reviews. So a learner is recognised by a revlog that continues one exported before.
"""

import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from pathlib import Path

import msgspec
import numpy as np
from filelock import FileLock

from karl.arrays import Ints
from karl.service.profiles.folders import make_private
from karl_shared.atomic import replace_file
from karl_shared.errors import KarlError

_UNDONE = 2  # Answers that may have been taken back since an export.


@dataclass(frozen=True)
class Pseudonym:
    user_id: str
    secret: bytes = field(repr=False)

    def rekeyed(self, kind: str, ids: Iterable[object]) -> Ints:
        """Returns keyed hashes of the ids, below 2**53 so that they survive as floats."""
        digests = (blake2b(f"{kind} {id_}".encode(), digest_size=7, key=self.secret) for id_ in ids)
        return np.array([int.from_bytes(each.digest()) >> 3 for each in digests], np.int64)


@dataclass(frozen=True)
class _Record:
    pseudonym: Pseudonym
    revlog: bytes  # Each row's id and card, as 64-bit integers.


def pseudonym_of(home: Path, created: int, revlog: Ints, card_ids: Sequence[int]) -> Pseudonym:
    """Finds or makes the learner's pseudonym. The cards may be only part of a collection."""
    reviews = revlog[:, :2]
    folder = home / "exports"
    make_private(home, folder)
    with FileLock(folder / "lock", mode=0o600):
        for path in sorted(folder.glob(f"{created}-*.msgpack")):
            pseudonym, known = _read(path)
            held = np.isin(known[:, 1], [*card_ids, *np.unique(reviews[:, 1])])
            if _same_learner(known[held, 0], reviews[:, 0]):
                break
        else:
            pseudonym = Pseudonym(secrets.token_hex(16), secrets.token_bytes(32))
            path, known = folder / f"{created}-{pseudonym.user_id}.msgpack", reviews[:0]
        if len(new := reviews[~np.isin(reviews[:, 0], known[:, 0])]):
            record = _Record(pseudonym, np.vstack([known, new]).astype("<i8").tobytes())
            replace_file(path, msgspec.msgpack.encode(record), durable=True)
    return pseudonym


def _read(path: Path) -> tuple[Pseudonym, Ints]:
    try:
        record = msgspec.msgpack.decode(path.read_bytes(), type=_Record)
        return record.pseudonym, np.frombuffer(record.revlog, "<i8").reshape(-1, 2)
    except (ValueError, msgspec.DecodeError):
        raise KarlError(f"{path} is damaged. Delete it to export under a new id.") from None


def _same_learner(one: Ints, other: Ints) -> bool:
    """Two revlogs are different people's if each has reviews that the other lacks."""
    common = np.intersect1d(one, other)
    if not len(common):
        return False
    own = np.setdiff1d(one, common), np.setdiff1d(other, common)
    before = min((ids < common[-1]).sum() for ids in own)
    after = min((ids > common[-1]).sum() for ids in own)
    return bool(max(before, after) <= _UNDONE)
