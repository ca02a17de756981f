"""The rows of the paper's tables, each as a name in the catalogue."""

from collections.abc import Sequence
from typing import NamedTuple

from karl.models.catalogue import model_name, parse

OTHER_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
SAMPLING = ("lm-kt", "llm")
_LABELS = {
    "hlr": "HLR",
    "leitner": "Leitner",
    "sm2": "SM-2",
    "fsrs": "FSRS",
    "lm-kt": "LM-KT",
    "llm": "LLM",
    "karl-paper": "KAR³L",
}
TITLES = {
    1: "Student models",
    2: "Ablations",
    3: "How many cards are retrieved",
    9: "Ablations, with past-k",
    11: "Retrievers and encoders",
}


class Row(NamedTuple):
    label: str
    model: str


def table_rows(models: Sequence[str], options: str, other_encoder: str) -> dict[int, list[Row]]:
    """Lists each table's rows. Any `models` replace Table 1's; `options` go to each karl-paper."""

    def paper(changes: str = "") -> str:
        """Appendix A.2: the ablations have all features, and all else has the subset."""
        _, chosen = parse(f":features=offline,k=5,{options},{changes},pretrained=false")
        listed = (f"{key.replace('_', '-')}={chosen[key]}" for key in sorted(chosen))
        return "karl-paper:" + ",".join(listed)

    def compared(model: str) -> Row:
        is_paper, changes = model_name(model) == "karl-paper", model.partition(":")[2]
        return Row(_LABELS.get(model, model), paper(changes) if is_paper else model)

    full = Row("KAR³L, all features", paper("features=all"))
    without = [
        Row("No BERT", paper("features=all,bert=false,end-to-end=false")),
        Row("No study features", paper("features=none")),
    ]
    return {
        1: [compared(model) for model in dict.fromkeys(models or _LABELS)],
        2: [full, *without],
        3: [Row(f"k = {k}", paper(f"k={k}")) for k in (0, 5, 10, 15, 20)],
        9: [full, Row("Past-k", paper("features=all,retrieval=past")), *without],
        11: [
            Row("BERT", paper()),
            Row("BM25", paper("retrieval=bm25")),
            Row(other_encoder, paper(f"encoder={other_encoder}")),
        ],
    }
