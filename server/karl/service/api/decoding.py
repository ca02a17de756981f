"""From a request's bytes to a checked message. Every refusal names the field."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any, TypeVar

import msgspec
from werkzeug.exceptions import BadRequest, RequestEntityTooLarge

from karl.history.limits import MAX_CARDS
from karl_shared.anki_data.records import DAY_SECONDS, MOST_HINT_SYLLABLES, CardRecord, ReviewRecord
from karl_shared.api import insight, sharing
from karl_shared.api.messages import (
    REVIEW_DAY_MS,
    Changes,
    ExamCards,
    Outcome,
    OutlookRequest,
    RankRequest,
    ReviewDay,
)
from karl_shared.card_text.sides import MAX_SIDE_LENGTH

Message = TypeVar("Message")
Limits = tuple[float, float]

MAX_VALUES = 8_000_000  # Parsed, each takes a hundred bytes or so, however few it was sent in.

_ID = (-(2**63), 2**63 - 1)
_TIME = (0, 10**11)
_FINITE = (-sys.float_info.max, sys.float_info.max)
# These two, with the most reviews in a day, keep a day's checksum within SQLite's integers.
_CODE = (-255, 255)
_AMOUNT = (-(2**42), 2**42)

# The OpenAPI description is made from these two tables as well. A list's range is its items'.
RANGES: dict[type, dict[str, Limits]] = {
    CardRecord: dict.fromkeys(["id", "note_id", "deck_id", "notetype_id", "ordinal", "stamp"], _ID),
    ReviewRecord: {"card_id": _ID, "ease": _CODE, "type": _CODE}
    | dict.fromkeys(["factor", "duration_ms"], _AMOUNT),
    ReviewDay: {"day": (0, 2**53 // REVIEW_DAY_MS)},
    Outcome: {"review_id": _ID, "card_id": _ID, "ease": _CODE, "recall": (0, 1), "score": _FINITE}
    | {"hint": (0, MOST_HINT_SYLLABLES)},
    Changes: {"created": (-_TIME[1], _TIME[1]), "deleted_cards": _ID}
    | {"day_start": (0, DAY_SECONDS - 1)},
    ExamCards: {"at": _TIME, "card_ids": _ID},
    RankRequest: {"at": _TIME, "card_ids": _ID, "showing": _ID},
    OutlookRequest: {"at": _TIME, "exam_at": _TIME}
    | dict.fromkeys(["seconds_a_day", "new_per_day", "reviews_per_day"], (0, _AMOUNT[1]))
    | {"deck_size": (1, MAX_CARDS), "off_card_ids": _ID},
    insight.WhyRequest: {"at": _TIME, "card_id": _ID, "horizon_at": _TIME},
    insight.RecallRequest: {"at": _TIME, "card_ids": _ID},
    insight.SimilarRequest: {"card_id": _ID},
    insight.DashboardRequest: {"at": _TIME, "suspended": _ID},
    sharing.ExportRequest: {"deck_ids": _ID},
    sharing.PriorRequest: {},
}
MOST_ITEMS: dict[tuple[type, str], int] = {
    (ReviewDay, "reviews"): 1_000_000,
    (Outcome, "policy"): 100,
    (RankRequest, "card_ids"): MAX_CARDS,
    (RankRequest, "exams"): 1000,
    (OutlookRequest, "cards"): MAX_CARDS,
    (insight.RecallRequest, "card_ids"): insight.MOST_RECALLS,
}
_DIGITS_AS_0 = bytes.maketrans(b"123456789", b"0" * 9)
_SURROGATE = re.compile("[\ud800-\udfff]")


def decode_changes(body: bytes) -> Changes:
    changes = _decode(body, Changes)
    _check_limits(changes.cards, "$.cards[{}]")
    card_ids = [card.id for card in changes.cards]
    _check_distinct(card_ids, "$.cards")
    _check_distinct(card_ids + changes.deleted_cards, "$.deleted_cards")
    _check_limits(changes.review_days, "$.review_days[{}]")
    _check_distinct([day.day for day in changes.review_days], "$.review_days")
    for index, day in enumerate(changes.review_days):
        _check_day(day, f"$.review_days[{index}].reviews")
    _check_limits(changes.outcomes, "$.outcomes[{}]")
    return replace(changes, cards=list(map(_cut, changes.cards)))


def decode_rank_request(body: bytes) -> RankRequest:
    request = _decode(body, RankRequest)
    _check_distinct(request.card_ids, "$.card_ids")
    _check_limits(request.exams, "$.exams[{}]")
    return request


def decode_outlook_request(body: bytes) -> OutlookRequest:
    request = _decode(body, OutlookRequest)
    _check_range([request.exam_at], (request.at, _TIME[1]), "$.exam_at")
    for place, limits in enumerate((_ID, _AMOUNT, (0, _AMOUNT[1]))):
        _check_range((card[place] for card in request.cards), limits, f"$.cards[{{}}][{place}]")
    _check_distinct([card[0] for card in request.cards], "$.cards")
    return request


def decode_why_request(body: bytes) -> insight.WhyRequest:
    request = _decode(body, insight.WhyRequest)
    _check_range([request.horizon_at], (request.at, _TIME[1]), "$.horizon_at")
    return request


def decode_recall_request(body: bytes) -> insight.RecallRequest:
    return _decode(body, insight.RecallRequest)


def decode_similar_request(body: bytes) -> insight.SimilarRequest:
    return _decode(body, insight.SimilarRequest)


def decode_dashboard_request(body: bytes) -> insight.DashboardRequest:
    return _decode(body, insight.DashboardRequest)


def decode_export_request(body: bytes) -> sharing.ExportRequest:
    request = _decode(body, sharing.ExportRequest)
    _with_sound_text({"deck_names": "".join(request.deck_names)})
    return request


def decode_prior_request(body: bytes) -> sharing.PriorRequest:
    return _decode(body, sharing.PriorRequest)


def _decode(body: bytes, kind: type[Message]) -> Message:
    if len(body) > MAX_VALUES and sum(map(body.count, b",[{")) > MAX_VALUES:
        raise RequestEntityTooLarge
    # Unlike msgspec's parser, json lets NaN and lone surrogates through to be refused by name.
    try:
        integer = _integer if b"0" * 100 in body.translate(_DIGITS_AS_0) else int
        parsed = json.loads(body, parse_int=integer, object_hook=_with_sound_text)
    except (ValueError, RecursionError) as error:
        raise BadRequest(f"The body is not JSON: {error}") from None
    try:
        message = msgspec.convert(parsed, kind)
    except msgspec.ValidationError as error:
        raise BadRequest(str(error)) from None
    _check_limits([message], "$")
    return message


def _cut(card: CardRecord) -> CardRecord:
    if max(len(card.front), len(card.back)) <= MAX_SIDE_LENGTH:
        return card
    return replace(card, front=card.front[:MAX_SIDE_LENGTH], back=card.back[:MAX_SIDE_LENGTH])


def _with_sound_text(fields: dict[str, object]) -> dict[str, object]:
    for name, value in fields.items():
        if _SURROGATE.search(name) or (isinstance(value, str) and _SURROGATE.search(value)):
            raise _refusal("Expected Unicode text, got a lone surrogate", ascii(name)[1:-1])
    return fields


def _integer(digits: str) -> float:
    """`int` would refuse thousands of digits before the field is known."""
    return int(digits) if len(digits) < 100 else float(digits)


def _check_day(day: ReviewDay, path: str) -> None:
    ids, start = [review.id for review in day.reviews], day.day * REVIEW_DAY_MS
    _check_range(ids, (start, start + REVIEW_DAY_MS - 1), f"{path}[{{}}].id")
    _check_limits(day.reviews, f"{path}[{{}}]")
    _check_distinct(ids, path)


def _check_limits(records: Sequence[Any], path: str) -> None:
    """Of records of one type. Braces in `path` stand for a record's place."""
    if not records:
        return
    for (kind, name), most in MOST_ITEMS.items():
        for index, record in enumerate(records if kind is type(records[0]) else ()):
            if len(getattr(record, name)) > most:
                problem = f"Expected a length of at most {most}"
                raise _refusal(problem, f"{path.format(index)}.{name}")
    for name, limits in RANGES[type(records[0])].items():
        values = map(attrgetter(name), records)
        if isinstance(getattr(records[0], name), list):
            for index, items in enumerate(values):
                _check_range(items, limits, f"{path.format(index)}.{name}[{{}}]")
        else:
            _check_range(values, limits, f"{path}.{name}")


def _check_range(values: Iterable[float | None], limits: Limits, path: str) -> None:
    low, high = limits
    for index, value in enumerate(values):
        if value is not None and not low <= value <= high:
            raise _refusal(f"Expected a number from {low} to {high}", path.format(index))


def _check_distinct(ids: list[int], path: str) -> None:
    if len(set(ids)) < len(ids):
        raise _refusal(f"{Counter(ids).most_common(1)[0][0]} is given more than once", path)


def _refusal(problem: str, path: str) -> BadRequest:
    return BadRequest(f"{problem} - at `{path}`")
