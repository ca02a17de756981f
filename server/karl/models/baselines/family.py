"""What the catalogue needs of a baseline, none of which has anything to set."""

from dataclasses import dataclass

from karl.models.family import Setup


@dataclass(frozen=True)
class Options:
    pass


@dataclass(frozen=True)
class Baseline:
    options: Options
    setup: Setup
