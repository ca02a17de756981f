"""The messages by which a user takes part in a study: a log goes out, and weights come back."""

from dataclasses import dataclass, field

PARQUET = "application/vnd.apache.parquet"
PREVIEW_ROWS = 20


@dataclass(frozen=True)
class ExportRequest:
    deck_ids: list[int]  # A deck's subdecks are not included unless they are listed.
    with_text: bool = False
    deck_names: list[str] = field(default_factory=list)  # In the same order. Used with text only.


@dataclass(frozen=True)
class ExportPreview:
    columns: list[str]
    rows: list[list[str]]  # The file's last rows, the latest first.
    reviews: int
    cards: int
    unstudied: int  # How many of those cards have no review.
    revlog_rows: int  # In all decks. It shows a client whether it has sent everything.


@dataclass(frozen=True)
class PriorRequest:
    weights: bytes | None  # A file from `karl pretrain`, in base64. None is the shipped weights.
