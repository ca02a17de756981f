"""The choices that make a variant. Weights suit only the design that they were trained for."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

FeatureSet = Literal["all", "offline", "none"]


@dataclass(frozen=True)
class Design:
    k: Annotated[int, Meta(ge=0, le=100)] = 5
    retrieval: Literal["bert", "past", "bm25"] = "bert"
    features: FeatureSet = "all"  # "offline" is the subset of appendix A.2.
    bert: bool = True  # Whether the classifier sees the vectors. Retrieval uses them either way.
    encoder: str = ""  # Empty for the command's --encoder, or else BERT.
    end_to_end: bool = False

    def __post_init__(self) -> None:
        if not self.bert and self.features == "none":
            raise ValueError("with bert=false and features=none there is nothing to predict from")
        if not self.bert and self.end_to_end:
            raise ValueError("with bert=false there is no encoder to train end to end")

    @property
    def needs_vectors(self) -> bool:
        return self.bert or (self.retrieval == "bert" and self.k > 0)
