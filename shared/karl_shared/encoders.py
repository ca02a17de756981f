"""The hub models that KAR³L names. Any other BERT-family model works as an encoder too."""

from typing import NamedTuple


class KnownEncoder(NamedTuple):
    label: str
    download_bytes: int


ENCODER_READY = "The encoder is ready."  # By this line the add-on follows `karl prepare`.
DEFAULT_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
PAPER_ENCODER = "google-bert/bert-base-uncased"
KNOWN_ENCODERS = {
    DEFAULT_ENCODER: KnownEncoder("Many languages", 479_724_528),
    ENGLISH_ENCODER: KnownEncoder("English only", 91_567_205),
}
# The hub's commit for each model that KAR³L names, so that a change there changes nothing here.
PINNED_REVISIONS = {
    DEFAULT_ENCODER: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    ENGLISH_ENCODER: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    PAPER_ENCODER: "86b5e0934494bd15c9632b12f734a8a67f723594",
    "distilbert/distilgpt2": "2290a62682d06624634c1f46a6ad5be0f47f38aa",
    "openai-community/gpt2": "607a30d783dfa663caf39e06633721c8d4cfcd7e",
    "HuggingFaceTB/SmolLM2-135M-Instruct": "12fd25f77366fa6b3b4b768ec3050bf629380bac",
}
