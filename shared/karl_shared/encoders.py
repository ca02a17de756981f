"""The encoders that the add-on offers by name. Any other BERT-family model works too."""

from typing import NamedTuple


class KnownEncoder(NamedTuple):
    label: str
    download_bytes: int


ENCODER_READY = "The encoder is ready."  # By this line the add-on follows `karl prepare`.
DEFAULT_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
PAPER_ENCODER = "google-bert/bert-base-uncased"
KNOWN_ENCODERS = {
    DEFAULT_ENCODER: KnownEncoder("Many languages", 479_724_528),
    "sentence-transformers/all-MiniLM-L6-v2": KnownEncoder("English only", 91_567_205),
}
