"""The models by name. Options follow a colon, as in `karl-paper:k=10,retrieval=bm25`.

Each module has `Options`, a frozen dataclass with defaults, and `Family(options, setup)`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from karl_shared.errors import KarlError

if TYPE_CHECKING:
    from karl.models.family import Family, Setup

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


def parse(model: str) -> tuple[str, dict[str, str]]:
    """Its name, and its options by field. Of an option given twice, the last holds."""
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
