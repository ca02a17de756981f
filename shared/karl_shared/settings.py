"""What the user can choose, with its defaults and limits."""

import json
from dataclasses import asdict, dataclass, field
from typing import Literal, get_args

from .errors import KarlError

SETTINGS_FORMAT = 1
PolicyName = Literal["delta", "efficiency", "threshold"]
POLICY_NAMES: tuple[str, ...] = get_args(PolicyName)


@dataclass(frozen=True)
class PolicySettings:
    name: PolicyName = "delta"
    delta_days: float = 30.0
    threshold: float = 0.9

    def __post_init__(self) -> None:
        if self.name not in POLICY_NAMES:
            raise ValueError(f"name must be one of {', '.join(POLICY_NAMES)}")
        if not 0 < self.delta_days <= 36_500:
            raise ValueError("delta_days must be above 0 and at most 36500")
        if not 0 < self.threshold < 1:
            raise ValueError("threshold must be between 0 and 1")


@dataclass(frozen=True)
class NewCardSettings:
    window_days: int | None = 3  # None chooses among all new cards.
    fixed_decks: tuple[int, ...] = ()  # Their new cards, and their subdecks', keep Anki's order.

    def __post_init__(self) -> None:
        days = self.window_days
        if days is not None and not (type(days) is int and 1 <= days <= 365):
            raise ValueError("window_days must be a whole number from 1 to 365, or null for all")
        if not all(type(deck) is int and 0 < deck < 2**63 for deck in self.fixed_decks):
            raise ValueError("fixed_decks must be a list of deck ids")


@dataclass(frozen=True)
class Settings:
    """One Anki profile's choices."""

    policy: PolicySettings = field(default_factory=PolicySettings)
    new_cards: NewCardSettings = field(default_factory=NewCardSettings)

    def to_json(self) -> str:
        return json.dumps({"format": SETTINGS_FORMAT, **asdict(self)}, indent=2)

    @classmethod
    def from_json(cls, data: bytes) -> "Settings":
        """What is left out takes its default; what is wrong raises `KarlError`."""
        try:
            stored = {**json.loads(data)}
            if stored.pop("format", SETTINGS_FORMAT) != SETTINGS_FORMAT:
                raise ValueError("they were saved by another version of KAR³L")
            new_cards = {**stored.pop("new_cards", {})}
            new_cards["fixed_decks"] = tuple(new_cards.get("fixed_decks", ()))
            policy = PolicySettings(**stored.pop("policy", {}))
            return cls(policy, NewCardSettings(**new_cards), **stored)
        except (TypeError, ValueError) as error:
            raise KarlError(f"The settings cannot be used: {error}") from error
