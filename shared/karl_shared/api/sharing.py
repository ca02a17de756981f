"""The bodies of the routes by which a user takes part in a study.

POST /v1/profiles/ID/export-preview ExportRequest -> ExportPreview
POST /v1/profiles/ID/export ExportRequest -> a Parquet file
POST /v1/profiles/ID/prior PriorRequest -> Status
"""

from dataclasses import dataclass, field

PARQUET = "application/vnd.apache.parquet"
PREVIEW_ROWS = 20


@dataclass(frozen=True)
class ExportRequest:
    deck_ids: list[int]  # Each alone, without its subdecks.
    with_text: bool = False
    deck_names: list[str] = field(default_factory=list)  # In the same order. Used with text only.


@dataclass(frozen=True)
class ExportPreview:
    columns: list[str]
    rows: list[list[str]]  # The file's last rows, the latest first.
    reviews: int
    cards: int
    unstudied: int  # Of those cards.
    revlog_rows: int  # In all decks, by which a client sees whether it has sent everything.


@dataclass(frozen=True)
class PriorRequest:
    weights: bytes | None  # A file from `karl pretrain`, in base64. None is the shipped weights.
