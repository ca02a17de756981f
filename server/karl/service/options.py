"""What the person who starts KAR³L chooses."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelOptions:
    encoder: str | None = None  # None for the default.
    device: str = "auto"
    managed: bool = False  # By the add-on, which keeps it offline unless the user agrees.
