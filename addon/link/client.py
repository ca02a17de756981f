"""The server's API, as blocking calls. Never use it on Anki's UI thread."""

import json
import math
from dataclasses import fields
from pathlib import Path
from typing import Any

import requests

from ..karl_shared.home import SERVER_FILE
from ..karl_shared.messages import (
    API_VERSION,
    Changes,
    Inventory,
    Outlook,
    OutlookRequest,
    Ranking,
    RankReply,
    RankRequest,
    Status,
)

_CONNECT_SECONDS, _RANK_SECONDS, _STORE_SECONDS = 2, 10, 60


class LinkError(Exception):
    """Its message is for the user."""


class ServerAbsentError(LinkError):
    pass


class ServerSlowError(LinkError):
    pass


def read_address(home: Path) -> tuple[int, str]:
    """The port and token of the server that last started."""
    try:
        address = json.loads((home / SERVER_FILE).read_bytes())
        return int(address["port"]), str(address["token"])
    except (OSError, ValueError, TypeError, KeyError):
        raise ServerAbsentError from None


class Client:
    def __init__(self, address: tuple[int, str], profile_id: str) -> None:
        self.address = address
        port, token = address
        self._url = f"http://127.0.0.1:{port}/v{API_VERSION}/profiles/{profile_id}"
        self._session = requests.Session()
        self._session.trust_env = False  # A system proxy would catch loopback requests too.
        self._session.headers["Authorization"] = f"Bearer {token}"
        self._session.headers["Content-Type"] = "application/json"

    def close(self) -> None:
        self._session.close()

    def inventory(self) -> Inventory:
        reply = self._call("inventory", None, _STORE_SECONDS)
        return Inventory(reply["created"], reply["cards"], reply["review_days"])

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
        return Outlook(**found) if found else None

    def _call(self, route: str, message: object, seconds: float) -> Any:
        try:
            response = self._session.request(
                "GET" if message is None else "POST",
                f"{self._url}/{route}",
                data=None if message is None else json.dumps(message, default=_as_dict),
                timeout=(_CONNECT_SECONDS, seconds),
                allow_redirects=False,
            )
        except requests.ReadTimeout:
            raise ServerSlowError from None
        except requests.RequestException:
            raise ServerAbsentError from None
        if response.status_code != requests.codes.ok:
            raise LinkError(str(response.json()["error"]))
        return response.json()


def _as_dict(message: Any) -> dict[str, Any]:
    return {field.name: getattr(message, field.name) for field in fields(message)}


def _status(reply: Any) -> Status:
    if reply["state"] not in ("indexing", "ready", "failed"):
        raise ValueError("unknown state")
    return Status(reply["state"], str(reply.get("detail", "")))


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
    alike = [(int(card), int(ago)) for card, ago in reply.get("alike", ())]
    return Ranking(card_ids, recall, score, reply["textless"], seconds, alike)
