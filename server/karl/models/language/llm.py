"""`llm`: an instruction model, prompted with the five latest reviews, in place of GPT-3.5."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from msgspec import Meta

from karl.history.history import History
from karl.models.family import Setup
from karl.models.language.reader import Layout, Reader, load
from karl.models.language.student import Prompted
from karl_shared.errors import KarlError

_TASK = (
    "Each message is a flashcard that a student studied. "
    "Did the student recall it correctly? Reply Yes or No."
)
_GAP = "\ue000"  # Stands for a message while the chat template is filled in.


@dataclass(frozen=True)
class Options:
    model: str = "HuggingFaceTB/SmolLM2-135M-Instruct"
    sample: Annotated[int, Meta(ge=0)] = 56  # Reviews predicted for each learner, or 0 for all.
    seed: Annotated[int, Meta(ge=0)] = 0
    shots: Annotated[int, Meta(ge=1)] = 5
    card_tokens: Annotated[int, Meta(ge=1)] = 24


class Family:
    def __init__(self, options: Options, setup: Setup) -> None:
        reader = Reader(partial(load, options.model, setup.device, _chat_layout))
        self._fitted = Prompted(
            reader, options.shots, 1, options.card_tokens, options.sample, options.seed
        )

    def fit(self, histories: Sequence[History]) -> Prompted:
        """It learns only from its prompt."""
        return self._fitted


def _chat_layout(tokenizer: Any, network: Any) -> Layout:
    """A card is the user's turn and its outcome the assistant's."""
    if not tokenizer.chat_template:
        raise KarlError(f"{tokenizer.name_or_path!r} is no instruction model: no chat template")
    turns = [{"role": role, "content": _GAP} for role in ("user", "assistant", "user")]
    chat = tokenizer.apply_chat_template(
        [{"role": "system", "content": _TASK}, *turns], tokenize=False, add_generation_prompt=True
    )
    parts = [*chat.split(_GAP)[:3], "No", "Yes"]
    opening, asking, closing, no, yes = map(
        tuple, tokenizer(parts, add_special_tokens=False)["input_ids"]
    )
    return Layout(opening, asking, (no[0], yes[0]), closing)
