"""What the user can choose, with its defaults and limits."""

from dataclasses import dataclass
from typing import Literal, get_args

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
