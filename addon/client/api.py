"""The server's API, as blocking calls. Never use it on Anki's UI thread."""

import json
import math
from base64 import b64encode
from dataclasses import fields
from typing import Any

from ..karl_shared.api.connection import Address, Connection, LinkError
from ..karl_shared.api.messages import (
    Changes,
    Inventory,
    Outlook,
    OutlookRequest,
    Ranking,
    RankReply,
    RankRequest,
    Status,
)
from ..karl_shared.api.sharing import PARQUET, ExportPreview, ExportRequest
from ..karl_shared.settings import DEFAULT_MODEL, MODEL_NAMES

_RANK_SECONDS, _STORE_SECONDS, _SHARING_SECONDS = 10, 60, 300


class Client(Connection):
    def __init__(self, address: Address, profile_id: str) -> None:
        super().__init__(address)
        self._profile_id = profile_id

    def inventory(self) -> Inventory:
        """The first call on a connection, so it checks that the versions match."""
        self.check()
        reply = self._call("inventory", None, _STORE_SECONDS)
        days = [(int(day), rows, total) for day, rows, total in reply["review_days"]]
        return Inventory(reply["created"], reply["cards"], days)

    def status(self) -> Status:
        return _status(self._call("status", None, _RANK_SECONDS))

    def send(self, changes: Changes) -> Status:
        return _status(self._call("changes", changes, _STORE_SECONDS))

    def rank(self, request: RankRequest) -> RankReply:
        reply = self._call("rank", request, _RANK_SECONDS)
        rankings = (_ranking(reply.get(name)) for name in ("now", "after_pass", "after_failure"))
        return RankReply(_status(reply["status"]), *rankings)

    def outlook(self, request: OutlookRequest) -> Outlook | None:
        found = self._call("outlook", request, _STORE_SECONDS).get("outlook")
        if not found:
            return None
        if not all(0 <= number < math.inf for number in found.values()):
            raise ValueError("a score out of range")
        return Outlook(**found)

    def inquire(self, route: str, request: object) -> tuple[Status, Any]:
        """One of the routes in `karl_shared.api.insight`."""
        reply = self._call(route, request, _RANK_SECONDS)
        return _status(reply["status"]), reply.get("found")

    def preview(self, request: ExportRequest) -> ExportPreview:
        return ExportPreview(**self._call("export-preview", request, _SHARING_SECONDS))

    def export(self, request: ExportRequest) -> bytes:
        body = json.dumps(request, default=_as_dict)
        response = self._request(f"profiles/{self._profile_id}/export", body, _SHARING_SECONDS)
        if not response.ok or response.headers.get("Content-Type") != PARQUET:
            raise LinkError(f"The server sent no file (HTTP status {response.status_code}).")
        return response.content

    def set_prior(self, weights: bytes | None) -> None:
        text = None if weights is None else b64encode(weights).decode()
        self._call("prior", {"weights": text}, _SHARING_SECONDS)

    def _call(self, route: str, message: object, seconds: float) -> Any:
        body = None if message is None else json.dumps(message, default=_as_dict)
        return self.call(f"profiles/{self._profile_id}/{route}", body, seconds)


def _as_dict(message: Any) -> dict[str, Any]:
    return {field.name: getattr(message, field.name) for field in fields(message)}


def _status(reply: Any) -> Status:
    if reply["state"] not in ("indexing", "ready", "failed"):
        raise ValueError("unknown state")
    if (model := reply.get("model", DEFAULT_MODEL)) not in MODEL_NAMES:
        raise ValueError("unknown model")
    return Status(reply["state"], str(reply.get("detail", "")), model)


def _ranking(reply: Any) -> Ranking | None:
    if reply is None:
        return None
    card_ids = reply["card_ids"]
    recall, score = list(map(float, reply["recall"])), list(map(float, reply["score"]))
    if not len(card_ids) == len(recall) == len(score):
        raise ValueError("lists of unequal length")
    # These go back in outcomes, where one that the server refused would hold up the rest.
    if not all(0 <= chance <= 1 for chance in recall) or not all(map(math.isfinite, score)):
        raise ValueError("a recall or score out of range")
    seconds = list(map(float, reply.get("seconds", ())))
    if len(seconds) not in (0, len(card_ids)):
        raise ValueError("lists of unequal length")
    if not all(0 <= taken < math.inf for taken in seconds):
        raise ValueError("a duration out of range")
    alike = [(int(card), int(ago)) for card, ago in reply.get("alike", ())]
    return Ranking(card_ids, recall, score, reply["textless"], seconds, alike)
