"""The API's OpenAPI description, made from the app's routes, the message types and their limits."""

from dataclasses import is_dataclass
from typing import Any, NamedTuple

import msgspec
from flask import Flask

from karl.service.api.decoding import MOST_ITEMS, RANGES, Limits
from karl.service.insight.replies import Answer, Dashboard, Recalls, Similar, Why
from karl.service.profiles.folders import PROFILE_ID
from karl_shared import __version__
from karl_shared.api import insight, messages, sharing
from karl_shared.stored_profiles import Removed, StoredProfile

Schema = dict[str, Any]


class Error(msgspec.Struct):
    error: str


class _Route(NamedTuple):
    body: Any
    reply: Any


_ROUTES = {  # By the last part of the path.
    "openapi.json": _Route(None, dict),
    "health": _Route(None, messages.Health),
    "profiles": _Route(None, list[StoredProfile]),
    "remove": _Route(None, Removed),
    "remove-cards": _Route(None, Removed),
    "inventory": _Route(None, messages.Inventory),
    "status": _Route(None, messages.Status),
    "changes": _Route(messages.Changes, messages.Status),
    "rank": _Route(messages.RankRequest, messages.RankReply),
    "outlook": _Route(messages.OutlookRequest, messages.OutlookReply),
    "why": _Route(insight.WhyRequest, Answer[Why]),
    "recall": _Route(insight.RecallRequest, Answer[Recalls]),
    "similar": _Route(insight.SimilarRequest, Answer[Similar]),
    "dashboard": _Route(insight.DashboardRequest, Answer[Dashboard]),
    "export-preview": _Route(sharing.ExportRequest, sharing.ExportPreview),
    "export": _Route(sharing.ExportRequest, bytes),
    "prior": _Route(sharing.PriorRequest, messages.Status),
}
_REFUSALS = {
    "400": "A malformed request, which changes nothing. The message names the field.",
    "401": "A missing or wrong token.",
    "403": "An Origin header, or a foreign Host.",
    "404": "An unknown route.",
    "413": "The request, or the collection, is past a limit.",
    "503": "The profile's files cannot be used. Start again from the inventory.",
}
_PROFILE = {
    "name": "profile_id",
    "in": "path",
    "required": True,
    "schema": {"type": "string", "pattern": f"^{PROFILE_ID}$"},
}


def describe(app: Flask) -> Schema:
    kinds = [Error, *(kind for route in _ROUTES.values() for kind in route if kind)]
    references, schemas = msgspec.json.schema_components(
        kinds, ref_template="#/components/schemas/{name}"
    )
    content = {
        kind: {"content": {"application/json": {"schema": reference}}}
        for kind, reference in zip(kinds, references, strict=True)
    }
    content[bytes] = {"content": {sharing.PARQUET: {}}}
    _add_limits(schemas)
    refusals = {code: {"description": why, **content[Error]} for code, why in _REFUSALS.items()}
    paths = {}
    for rule in app.url_map.iter_rules():
        name = rule.rule.rpartition("/")[2]
        body, reply = _ROUTES[name]
        operation = {
            "operationId": name,
            "parameters": [_PROFILE] if rule.arguments else [],
            "responses": {"200": {"description": "Done.", **content[reply]}, **refusals},
        }
        if body:
            operation["requestBody"] = {"required": True, **content[body]}
        path = rule.rule.replace("<", "{").replace(">", "}")
        paths[path] = {"post" if "POST" in (rule.methods or ()) else "get": operation}
    token = {"token": {"type": "http", "scheme": "bearer"}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "KAR³L", "version": __version__},
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": token},
        "security": [{"token": []}],
    }


def _add_limits(schemas: dict[str, Schema]) -> None:
    for kind, ranges in RANGES.items():
        for name, limits in ranges.items():
            _bound(_field(schemas, kind, name), limits)
    for (kind, name), most in MOST_ITEMS.items():
        schema = _field(schemas, kind, name)
        schema["maxLength" if schema["type"] == "string" else "maxItems"] = most


def _field(schemas: dict[str, Schema], kind: Any, name: str) -> Schema:
    schema = schemas[kind.__name__]
    if is_dataclass(kind):
        return schema["properties"][name]
    return schema["prefixItems"][kind._fields.index(name)]


def _bound(schema: Schema, limits: Limits) -> None:
    """The number itself, an optional one, or those of a list."""
    number = schema.get("items") or schema.get("anyOf", [schema])[0]
    number["minimum"], number["maximum"] = limits
