"""A BERT-family encoder, with a method for each tier of embeddings."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
import transformers
from torch.nn.utils.rnn import pad_sequence
from transformers.utils import cached_file

from karl.arrays import Floats
from karl.device import has_quick_bfloat16, resolve_device
from karl.retrieval.hub import revision_of
from karl.retrieval.quick import MAX_TOKENS, TokenTable, by_sides
from karl_shared.errors import KarlError

LAYERS = 2  # Deeper layers ranked unseen cards no better; see docs/research/model.md.
_BATCH_TOKENS = {"cpu": 1024, "cuda": 32_768, "mps": 8192}
_Pooling = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]


class Encoder:
    def __init__(self, name: str, device: str, layers: int | None = LAYERS) -> None:
        """`layers` is how many to load, or None for all."""
        self._device = resolve_device(device)
        self._tokenizer, self._model = load_encoder(name, layers)
        table = self._model.get_input_embeddings().weight
        [part] = (part for part, tensor in self._model.named_parameters() if tensor is table)
        file = cached_file(
            name, "model.safetensors", revision=revision_of(name), local_files_only=True
        )
        self._table = TokenTable(str(file), part)

    def quick(self, texts: Sequence[str]) -> Floats:
        """Averages each side's token embeddings, and runs no transformer layer."""
        return by_sides(texts, self._token_means)

    def full(self, texts: Sequence[str]) -> Floats:
        """Averages the transformer's outputs for each side."""
        return by_sides(texts, lambda sides: self._outputs(sides, _mean))

    @torch.inference_mode()
    def cls(self, texts: Sequence[str]) -> Floats:
        """Takes the output at [CLS], as in the paper."""
        if has_quick_bfloat16(self._device):
            self._model.to(torch.bfloat16)
        return self._outputs(texts, lambda states, mask: states[:, 0]).numpy()

    def _token_means(self, sides: list[str]) -> torch.Tensor:
        return self._table.look_up(self._tokens(sides, special=False)).means()

    def _outputs(self, sides: Sequence[str], pool: _Pooling) -> torch.Tensor:
        tokens = self._table.look_up(self._tokens(sides, special=True))
        model, device = self._model.to(self._device), self._device
        table, texts = tokens.table.to(device, model.dtype), tokens.rows.split(tokens.lengths)
        vectors = torch.empty(len(sides), model.config.hidden_size)
        for rows in _batches(tokens.lengths, _BATCH_TOKENS[device.type]):
            padded = pad_sequence([texts[row] for row in rows], True, -1).to(device)
            mask = (padded >= 0).long()
            with torch.autocast("cuda", enabled=device.type == "cuda"):
                states = model(inputs_embeds=table[padded], attention_mask=mask).last_hidden_state
            vectors[rows] = pool(states.float(), mask[..., None]).cpu()
        return vectors

    def _tokens(self, texts: Sequence[str], *, special: bool) -> list[list[int]]:
        return self._tokenizer(
            list(texts),
            add_special_tokens=special,
            truncation=True,
            max_length=min(MAX_TOKENS, self._tokenizer.model_max_length),
            return_attention_mask=False,
            return_token_type_ids=False,
        )["input_ids"]


def _mean(states: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    return (states * mask).sum(1) / mask.sum(1)


def load_encoder(name: str, layers: int | None) -> tuple[Any, Any]:
    """Returns the tokenizer and the model, which are downloaded if they must be."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        try:  # Once downloaded, the encoder causes no traffic.
            return _load(name, layers, local_files_only=True)
        except (OSError, ValueError):
            return _load(name, layers, local_files_only=False)
    except Exception as error:  # The hub, the tokenizer and the weights raise their own kinds.
        cause = str(error).strip().partition("\n")[0]
        raise KarlError(f"cannot load the encoder {name!r}: {cause}") from error


def _load(name: str, layers: int | None, *, local_files_only: bool) -> tuple[Any, Any]:
    source: dict[str, Any] = {"revision": revision_of(name), "local_files_only": local_files_only}
    options: dict[str, Any] = source | {"trust_remote_code": False}
    config = transformers.AutoConfig.from_pretrained(name, **options)
    # Despite use_safetensors, this setting or an index of shards can name a pickle.
    vars(config).pop("transformers_weights", None)
    cached_file(name, "model.safetensors", **source)
    config.num_hidden_layers = min(layers or config.num_hidden_layers, config.num_hidden_layers)
    model = transformers.AutoModel.from_pretrained(
        name, config=config, use_safetensors=True, dtype=torch.float32, **options
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
    # With its files missing, as after a download was cut short, it loads and knows no word.
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise OSError("its vocabulary is missing")
    return tokenizer, model.eval()


def _batches(lengths: list[int], budget: int) -> Iterator[list[int]]:
    """Groups rows of like length, so that little is spent on padding."""
    rows = sorted(range(len(lengths)), key=lambda row: -lengths[row])
    start = 0
    while start < len(rows):
        count = max(1, budget // lengths[rows[start]])
        yield rows[start : start + count]
        start += count
