"""A second copy of the outcomes, as JSON lines. They alone cannot be had from Anki again."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec

from karl_shared.api.messages import Outcome


def append_outcomes(path: Path, outcomes: Sequence[Outcome]) -> None:
    """On the disk when it returns."""
    with open(path, "ab", opener=partial(os.open, mode=0o600)) as file:
        # The break comes first, so that a line cut short by a crash cannot spoil the next.
        file.write(b"".join(b"\n" + msgspec.json.encode(outcome) for outcome in outcomes))
        file.flush()
        os.fsync(file.fileno())


def read_outcomes(path: Path) -> Iterator[Outcome]:
    """Every line that is whole."""
    decoder = msgspec.json.Decoder(Outcome)
    with suppress(FileNotFoundError), path.open("rb") as file:
        for line in file:
            with suppress(ValueError, msgspec.DecodeError):
                yield decoder.decode(line)
