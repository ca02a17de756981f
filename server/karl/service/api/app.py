"""The Flask app: who may call it, and how a request reaches its handler and is answered."""

import hmac
import json
import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from flask import Flask, Response, abort, request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import HTTPException

from karl.history.limits import TooLargeError
from karl.service.api import handlers
from karl.service.profiles.registry import Profiles
from karl_shared.api.routes import ROUTES
from karl_shared.api.sharing import PARQUET
from karl_shared.errors import KarlError
from karl_shared.typed_json import FieldError, from_json_value

MAX_BODY_BYTES = 64 * 2**20
MAX_VALUES = 8_000_000  # Once parsed, each takes about 100 bytes, however few it was sent in.

# The Host header's port is ignored, as a tunnel changes it. DNS rebinding cannot fake the name.
_PORT = re.compile(r":\d+$")
_DIGITS_AS_0 = bytes.maketrans(b"123456789", b"0" * 9)


def create_app(home: Path, profiles: Profiles, token: str, names: Iterable[str] = ()) -> Flask:
    hosts = {name.lower().strip("[]") for name in ("127.0.0.1", "localhost", *names)}
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MAX_BODY_BYTES
    app.before_request(lambda: _admit(token, hosts))
    for kind in HTTPException, KarlError, OSError:
        app.register_error_handler(kind, _error_response)

    def respond(handler: Any, body_type: Any, profile_id: str = "") -> Response:
        body = [_decode(request.get_data(), body_type)] if body_type else []
        reply = handler(handlers.Target(home, profiles, profile_id), *body)
        if isinstance(reply, bytes):
            return Response(reply, mimetype=PARQUET)
        return Response(msgspec.json.encode(reply), mimetype="application/json")

    for name, route in ROUTES.items():
        path = f"{route.prefix.format(profile_id='<profile_id>')}/{name}"
        view = partial(respond, getattr(handlers, re.sub(r"\W", "_", name)), route.request)
        app.add_url_rule(path, name, view, methods=[route.method])
    return app


def _decode(body: bytes, kind: Any) -> Any:
    """Decodes and checks a request's body. A refusal names the field that is wrong."""
    if len(body) > MAX_VALUES and sum(map(body.count, b",[{")) > MAX_VALUES:
        abort(413)
    # Unlike faster parsers, json lets NaN and lone surrogates through, to be refused by name.
    try:
        integer = _long_integer if b"0" * 100 in body.translate(_DIGITS_AS_0) else int
        return from_json_value(kind, json.loads(body, parse_int=integer), "$", strict=False)
    except FieldError as error:
        abort(400, f"The value {error.problem} - at `{error.path}`")
    except (ValueError, RecursionError) as error:
        abort(400, f"The body is not JSON: {error}")


def _long_integer(digits: str) -> float:
    """Reads a very long number as a float, as `int` would refuse it without naming its field."""
    return int(digits) if len(digits) < 100 else float(digits)


def _admit(token: str, hosts: set[str]) -> None:
    # Card templates run strangers' scripts from a loopback origin, so no origin is trusted.
    if "Origin" in request.headers:
        abort(403, "Requests with an Origin header are refused")
    if _PORT.sub("", request.headers.get("Host", "")).lower().strip("[]") not in hosts:
        abort(403, "The Host header names another server. See karl serve --allow-host.")
    given = request.headers.get("Authorization", "")
    if not hmac.compare_digest(given.encode(), f"Bearer {token}".encode()):
        rule = "The Authorization header must be `Bearer` and the server's token"
        abort(401, rule, www_authenticate=WWWAuthenticate("bearer"))


def _error_response(error: Exception) -> Response:
    # Any other error means that the request was sound, but the profile's files cannot be used.
    status, message, headers = 503, str(error), []
    if isinstance(error, HTTPException):
        status, message, headers = error.code or 500, error.description or "", error.get_headers()
    if status == 413:
        limits = f"{MAX_BODY_BYTES // 2**20} MiB and {MAX_VALUES:,} values"
        message = f"A request holds at most {limits}: send it in parts"
    elif isinstance(error, TooLargeError):
        status, message = 413, f"The collection is too large for KAR³L: {error}"
    return Response(json.dumps({"error": message}), status, headers, mimetype="application/json")
