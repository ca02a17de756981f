"""A kind of student model, as the commands and the server use one: fit it, then ask it."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, runtime_checkable

from karl.arrays import Floats, Ints
from karl.history.history import History
from karl.models.interface import StudentModel

if TYPE_CHECKING:
    from karl.retrieval.embeddings import Progress
    from karl.retrieval.neighbours import StudiedIndex


@dataclass(frozen=True)
class Setup:
    """What a command or the server tells every model."""

    cache: Path  # The file of cached embeddings.
    device: str = "auto"
    encoder: str | None = None  # None means the model's own.
    tier: Literal["full", "quick"] = "full"
    weights: Path | None = None  # These replace the shipped weights.
    index: "StudiedIndex | None" = None  # The cards' vectors, if they are at hand already.
    blind: bool = True  # Whether to avoid weights that were pretrained on the learner.


class Fitted(Protocol):
    """A model's parameters, which hold nothing of any one learner's state."""

    def student(self, history: History) -> StudentModel:
        """Returns a model of this learner's cards that has taken in none of their reviews."""

    def past_recall(self, history: History, asked: Ints, known: Ints) -> Floats:
        """Predicts the review at `asked[i]` as `student` would after the first `known[i]` reviews.

        `known` never falls, and `asked` may be in any order. NaN is where the model makes no
        prediction. Of the review itself, a model may use only the card, the time and the hint.
        """


@runtime_checkable
class Refittable(Protocol):
    """Parameters that the server renews only where the new ones beat those in use."""

    def refit(self, history: History, count: int) -> Fitted:
        """Fits again on the first `count` reviews."""


class Family(Protocol):
    """A kind of model. It is cheap to make and to pickle, as it loads nothing until it must."""

    def fit(self, histories: Sequence[History]) -> Fitted:
        """Fits on all of their reviews. With no history, it returns the starting parameters."""


@dataclass(frozen=True)
class Trial(ABC):
    """Fine-tuned weights, tried against those in use on a learner's latest reviews."""

    accepted: bool
    held_out_reviews: int  # It is 0 where there were too few reviews to try.
    loss_before: float
    loss_after: float

    @abstractmethod
    def save(self, path: Path) -> None:
        """Writes the weights that won."""


class Pretraining(NamedTuple):
    from_scratch: bool  # Otherwise it starts from the family's weights.
    steps: int | None  # None suits them to the amount of data.
    seed: int
    progress: "Progress"


@runtime_checkable
class TunableFamily(Family, Protocol):
    """A family whose weights are pretrained across learners, and then fine-tuned for each."""

    def check_weights(self) -> None:
        """Raises a `KarlError` if its weights cannot be used."""

    def pretrained_on(self) -> Collection[str]:
        """Returns the fingerprints of the learners that its weights were pretrained on."""

    def fine_tune(self, history: History, current: Path | None = None) -> Trial:
        """Fine-tunes its weights, and tries the result against `current`, or else its own."""

    def examples(self, history: History) -> Any:
        """Returns what `pretrain` reads of one learner."""

    def pretrain(self, examples: Mapping[str, Any], run: Pretraining, out: Path) -> None:
        """Writes weights that are trained on these learners, who are given by fingerprint."""
