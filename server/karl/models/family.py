"""A kind of student model, as the commands and the server come by one: fit it, then ask it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol, runtime_checkable

from karl.arrays import Floats, Ints
from karl.history.history import History
from karl.models.interface import StudentModel


@dataclass(frozen=True)
class Setup:
    """What a command's options say to every model."""

    cache: Path  # Of embeddings.
    device: str = "auto"
    encoder: str | None = None  # None for the model's own.
    tier: Literal["full", "quick"] = "full"
    weights: Path | None = None  # From `karl pretrain`, in place of the shipped ones.


class Fitted(Protocol):
    """Parameters. They hold nothing of the state of any one learner."""

    def student(self, history: History) -> StudentModel:
        """For this learner's cards, with none of their reviews taken in yet."""

    def past_recall(self, history: History, asked: Ints, known: Ints) -> Floats:
        """What `student` says of the review at `asked[i]`, after the first `known[i]` reviews.

        Neither array ever falls. NaN is where the model makes no prediction. Of the review
        itself, a model may use only the card, the time and the hint.
        """


@runtime_checkable
class Refittable(Protocol):
    """Parameters that the server renews only where the new ones beat those in use."""

    def refit(self, history: History, count: int) -> Fitted:
        """On the first `count` reviews."""


class Family(Protocol):
    """Cheap to make and to pickle: models and vectors are loaded when they are first needed."""

    def fit(self, histories: Sequence[History]) -> Fitted:
        """On all of their reviews. With none, these are the starting parameters."""
