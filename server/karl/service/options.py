"""The command-line options that say how models run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelOptions:
    encoder: str | None = None  # None means the default encoder.
    device: str = "auto"
    managed: bool = False  # The add-on started the server, and keeps it offline by default.
