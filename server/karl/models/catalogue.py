"""The models by name. Options follow a colon, as in `karl-paper:k=10,retrieval=bm25`.

Each module has `Options`, a frozen dataclass with defaults, and `Family(options, setup)`.
"""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

from karl_shared.encoders import PAPER_ENCODER
from karl_shared.errors import KarlError
from karl_shared.settings import DEFAULT_MODEL, ModelName

if TYPE_CHECKING:
    from karl.models.family import Family, Setup, TunableFamily
    from karl.retrieval.neighbours import StudiedIndex

_MODULES = {
    "karl": "karl.family",
    "karl-no-text": "karl.no_text",
    "karl-paper": "paper.family",
    "mofacts": "mofacts.family",
    "fsrs": "baselines.fsrs",
    "hlr": "baselines.hlr",
    "leitner": "baselines.leitner",
    "sm2": "baselines.sm2",
    "lm-kt": "language.lm_kt",
    "llm": "language.llm",
}
NAMES = tuple(_MODULES)


class Needs(NamedTuple):
    """What the server must do for a family before its model can rank a learner's cards."""

    weights: bool = False  # It starts from the profile's weights, which are fine-tuned.
    fitting: bool = False  # It is fitted to the learner each time that it is built.
    encoder: str | None = None  # It reads the cards' fronts with this, downloaded on demand.


# They stand here, and not in the families' modules, so that reading them does not load torch.
NEEDS: dict[ModelName, Needs] = {
    "karl": Needs(weights=True),
    "karl-paper": Needs(encoder=PAPER_ENCODER),
    "mofacts": Needs(fitting=True),
}


def parse(model: str) -> tuple[str, dict[str, str]]:
    """Returns the name, and the options by field. Of an option given twice, the last holds."""
    name, _, listed = model.partition(":")
    pairs = (option.partition("=") for option in listed.split(",") if option.strip())
    return name.strip(), {key.strip().replace("-", "_"): value.strip() for key, _, value in pairs}


def model_name(model: str) -> str:
    return parse(model)[0]


def family_of(model: str, setup: "Setup") -> "Family":
    from dataclasses import fields

    import msgspec

    name, given = parse(model)
    if name not in _MODULES:
        raise KarlError(f"there is no model {name!r}: choose from {', '.join(NAMES)}")
    module = import_module(f"karl.models.{_MODULES[name]}")
    known = [field.name for field in fields(module.Options)]
    if unknown := [key for key in given if key not in known]:
        choices = f"choose from {', '.join(known)}" if known else "it has none"
        raise KarlError(f"{name} has no option {unknown[0]!r}: {choices}".replace("_", "-"))
    try:
        return module.Family(msgspec.convert(given, module.Options, strict=False), setup)
    except msgspec.ValidationError as error:
        raise KarlError(f"model {model!r}: {error}") from None


def default_family(
    device: str,
    weights: Path | None = None,
    index: "StudiedIndex | None" = None,
    *,
    blind: bool = False,
) -> "TunableFamily":
    """The default model as the product runs it: on the vectors of `index`, and with no cache."""
    from karl.models.family import Setup

    setup = Setup(Path(), device, weights=weights, index=index, blind=blind)
    return cast("TunableFamily", family_of(DEFAULT_MODEL, setup))
