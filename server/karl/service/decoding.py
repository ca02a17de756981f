"""From a request's bytes to a checked message. Every refusal names the field."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import TypeVar

import msgspec
from werkzeug.exceptions import BadRequest

from karl_shared import insight
from karl_shared.messages import REVIEW_DAY_MS, Changes, OutlookRequest, RankRequest, ReviewDay

Message = TypeVar("Message")
Limits = tuple[float, float]

_ID = (-(2**63), 2**63 - 1)
_TIME = (-(10**11), 10**11)
_DAY = (0, 2**53 // REVIEW_DAY_MS)
_FINITE = (-sys.float_info.max, sys.float_info.max)

# These three keep the checksum of a day within SQLite's integers.
_CODE = (-255, 255)
_AMOUNT = (-(2**42), 2**42)
_MOST_REVIEWS_A_DAY = 1_000_000

_CARD = dict.fromkeys(["id", "note_id", "deck_id", "notetype_id", "ordinal", "stamp"], _ID)
_REVIEW = {"card_id": _ID, "ease": _CODE, "type": _CODE, "factor": _AMOUNT, "duration_ms": _AMOUNT}
_OUTCOME = {"review_id": _ID, "card_id": _ID, "ease": _CODE, "recall": (0, 1), "score": _FINITE}
_SURROGATE = re.compile("[\ud800-\udfff]")


def decode_changes(body: bytes) -> Changes:
    changes = _decode(body, Changes)
    _check_range([changes.created], _TIME, "$.created")
    _check_fields(changes.cards, _CARD, "$.cards")
    card_ids = [card.id for card in changes.cards]
    _check_distinct(card_ids, "$.cards")
    _check_range(changes.deleted_cards, _ID, "$.deleted_cards[{}]")
    _check_distinct(card_ids + changes.deleted_cards, "$.deleted_cards")
    _check_fields(changes.review_days, {"day": _DAY}, "$.review_days")
    _check_distinct([day.day for day in changes.review_days], "$.review_days")
    for index, day in enumerate(changes.review_days):
        _check_day(day, f"$.review_days[{index}].reviews")
    _check_fields(changes.outcomes, _OUTCOME, "$.outcomes")
    return changes


def decode_rank_request(body: bytes) -> RankRequest:
    request = _decode(body, RankRequest)
    _check_range([request.at], (0, _TIME[1]), "$.at")
    _check_range(request.card_ids, _ID, "$.card_ids[{}]")
    _check_distinct(request.card_ids, "$.card_ids")
    _check_range([request.showing], _ID, "$.showing")
    _check_fields(request.exams, {"at": (0, _TIME[1])}, "$.exams")
    for index, exam in enumerate(request.exams):
        _check_range(exam.card_ids, _ID, f"$.exams[{index}].card_ids[{{}}]")
    return request


def decode_outlook_request(body: bytes) -> OutlookRequest:
    request = _decode(body, OutlookRequest)
    _check_range([request.at], (0, _TIME[1]), "$.at")
    _check_range([request.exam_at], (request.at, _TIME[1]), "$.exam_at")
    for name in ("seconds_a_day", "new_per_day", "reviews_per_day"):
        _check_range([getattr(request, name)], (0, _AMOUNT[1]), f"$.{name}")
    for place, limits in enumerate((_ID, _AMOUNT, (0, _AMOUNT[1]))):
        _check_range((card[place] for card in request.cards), limits, f"$.cards[{{}}][{place}]")
    _check_distinct([card[0] for card in request.cards], "$.cards")
    return request


def decode_why_request(body: bytes) -> insight.WhyRequest:
    request = _decode(body, insight.WhyRequest)
    _check_range([request.at], (0, _TIME[1]), "$.at")
    _check_range([request.card_id], _ID, "$.card_id")
    _check_range([request.horizon_at], (request.at, _TIME[1]), "$.horizon_at")
    return request


def decode_recall_request(body: bytes) -> insight.RecallRequest:
    request = _decode(body, insight.RecallRequest)
    _check_range([request.at], (0, _TIME[1]), "$.at")
    if len(request.card_ids) > insight.MOST_RECALLS:
        raise _refusal(f"Expected at most {insight.MOST_RECALLS} cards", "$.card_ids")
    _check_range(request.card_ids, _ID, "$.card_ids[{}]")
    return request


def decode_similar_request(body: bytes) -> insight.SimilarRequest:
    request = _decode(body, insight.SimilarRequest)
    _check_range([request.card_id], _ID, "$.card_id")
    return request


def decode_dashboard_request(body: bytes) -> insight.DashboardRequest:
    request = _decode(body, insight.DashboardRequest)
    _check_range([request.at], (0, _TIME[1]), "$.at")
    _check_range(request.suspended, _ID, "$.suspended[{}]")
    return request


def _decode(body: bytes, kind: type[Message]) -> Message:
    # Unlike msgspec's parser, json lets NaN and lone surrogates through to be refused by name.
    try:
        parsed = json.loads(body, parse_int=_integer, object_hook=_with_sound_text)
    except (ValueError, RecursionError) as error:
        raise BadRequest(f"The body is not JSON: {error}") from None
    try:
        return msgspec.convert(parsed, kind)
    except msgspec.ValidationError as error:
        raise BadRequest(str(error)) from None


def _with_sound_text(fields: dict[str, object]) -> dict[str, object]:
    for name, value in fields.items():
        if _SURROGATE.search(name) or (isinstance(value, str) and _SURROGATE.search(value)):
            raise _refusal("Expected Unicode text, got a lone surrogate", ascii(name)[1:-1])
    return fields


def _integer(digits: str) -> float:
    """`int` would refuse thousands of digits before the field is known."""
    return int(digits) if len(digits) < 100 else float(digits)


def _check_day(day: ReviewDay, path: str) -> None:
    if len(day.reviews) > _MOST_REVIEWS_A_DAY:
        raise _refusal(f"Expected at most {_MOST_REVIEWS_A_DAY} reviews", path)
    start = day.day * REVIEW_DAY_MS
    _check_fields(day.reviews, {"id": (start, start + REVIEW_DAY_MS - 1), **_REVIEW}, path)
    _check_distinct([review.id for review in day.reviews], path)


def _check_fields(records: Sequence[object], limits: Mapping[str, Limits], path: str) -> None:
    for name, allowed in limits.items():
        _check_range(map(attrgetter(name), records), allowed, f"{path}[{{}}].{name}")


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
