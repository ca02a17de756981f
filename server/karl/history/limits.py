"""How large one learner's history may be, wherever it comes from."""

from karl_shared.api.messages import MAX_CARDS as MAX_CARDS
from karl_shared.errors import KarlError

MAX_REVIEWS = 20_000_000
MAX_LOG_BYTES = 4 * 2**30


class TooLargeError(KarlError):
    """Its message, "it holds over ...", is meant to follow the name of a file or a profile."""


def check_counts(*, cards: int = 0, reviews: int = 0) -> None:
    for count, most, things in (cards, MAX_CARDS, "cards"), (reviews, MAX_REVIEWS, "reviews"):
        if count > most:
            raise TooLargeError(f"it holds over {most:,} {things}")


def check_size(size: int, most: int) -> None:
    if size > most:
        raise TooLargeError(f"it holds over {most / 2**30:g} GB")
