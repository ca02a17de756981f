"""The routes of API version 1, and who may call them."""

import hmac
import re
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path

import msgspec
from flask import Flask, Response, jsonify, request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import BadRequest, Forbidden, HTTPException, Unauthorized

from karl.history.limits import TooLargeError
from karl.service.api.decoding import (
    MAX_VALUES,
    decode_changes,
    decode_outlook_request,
    decode_rank_request,
)
from karl.service.api.insight_routes import insight_routes
from karl.service.api.openapi import describe
from karl.service.api.sharing_routes import sharing_routes
from karl.service.profiles.folders import ProfileFolder
from karl.service.profiles.profile import Profile
from karl.service.profiles.registry import Profiles
from karl_shared import __version__
from karl_shared.api.messages import API_VERSION, Health
from karl_shared.errors import KarlError
from karl_shared.stored_profiles import describe_profiles

MAX_BODY_BYTES = 64 * 2**20

# Any port will do, as a tunnel changes it. It is the name that a rebinding page cannot fake.
_PORT = re.compile(r":\d+$")


def create_app(home: Path, profiles: Profiles, token: str, names: Iterable[str] = ()) -> Flask:
    hosts = {name.lower().strip("[]") for name in ("127.0.0.1", "localhost", *names)}
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MAX_BODY_BYTES
    app.before_request(lambda: _admit(token, hosts))
    app.register_error_handler(HTTPException, _refuse)
    app.register_error_handler(413, _refuse_body)
    app.register_error_handler(TooLargeError, _refuse_collection)
    app.register_error_handler(KarlError, _explain)
    app.register_error_handler(OSError, _explain)

    def folder_of(profile_id: str) -> ProfileFolder:
        try:
            return ProfileFolder(home, profile_id)
        except KarlError as error:
            raise BadRequest(str(error)) from None

    def using(profile_id: str, *, for_inventory: bool = False) -> AbstractContextManager[Profile]:
        return profiles.using(folder_of(profile_id), for_inventory=for_inventory)

    @app.get("/v1/health")
    def health() -> Response:
        return _reply(Health(__version__, API_VERSION))

    @app.get("/v1/openapi.json")
    def openapi() -> Response:
        return _reply(describe(app))

    @app.get("/v1/profiles")
    def stored() -> Response:
        return _reply(describe_profiles(home))

    @app.post("/v1/profiles/<profile_id>/remove")
    def remove(profile_id: str) -> Response:
        return _reply(profiles.remove(folder_of(profile_id), cards_only=False))

    @app.post("/v1/profiles/<profile_id>/remove-cards")
    def remove_cards(profile_id: str) -> Response:
        return _reply(profiles.remove(folder_of(profile_id), cards_only=True))

    @app.get("/v1/profiles/<profile_id>/inventory")
    def inventory(profile_id: str) -> Response:
        with using(profile_id, for_inventory=True) as profile:
            return _reply(profile.inventory())

    @app.post("/v1/profiles/<profile_id>/changes")
    def changes(profile_id: str) -> Response:
        message = decode_changes(request.get_data())
        with using(profile_id) as profile:
            return _reply(profile.apply(message))

    @app.get("/v1/profiles/<profile_id>/status")
    def status(profile_id: str) -> Response:
        with using(profile_id) as profile:
            return _reply(profile.status())

    @app.post("/v1/profiles/<profile_id>/rank")
    def rank(profile_id: str) -> Response:
        message = decode_rank_request(request.get_data())
        with using(profile_id) as profile:
            return _reply(profile.rank(message))

    @app.post("/v1/profiles/<profile_id>/outlook")
    def outlook(profile_id: str) -> Response:
        message = decode_outlook_request(request.get_data())
        with using(profile_id) as profile:
            return _reply(profile.outlook(message))

    app.register_blueprint(insight_routes(using, _reply))
    app.register_blueprint(sharing_routes(home, using, _reply))
    return app


def _admit(token: str, hosts: set[str]) -> None:
    # Card templates run strangers' scripts from a loopback origin, so no origin is trusted.
    if "Origin" in request.headers:
        raise Forbidden("Requests with an Origin header are refused")
    if _PORT.sub("", request.headers.get("Host", "")).lower().strip("[]") not in hosts:
        raise Forbidden("The Host header names another server. See karl serve --allow-host.")
    given = request.headers.get("Authorization", "")
    if not hmac.compare_digest(given.encode(), f"Bearer {token}".encode()):
        raise Unauthorized(
            "The Authorization header must be `Bearer` and the server's token",
            www_authenticate=WWWAuthenticate("bearer"),
        )


def _reply(message: object) -> Response:
    return Response(msgspec.json.encode(message), mimetype="application/json")


def _refuse(error: HTTPException) -> Response:
    response = jsonify(error=error.description)
    response.status_code = error.code or 500
    response.headers.extend(pair for pair in error.get_headers() if pair[0] != "Content-Type")
    return response


def _refuse_body(error: HTTPException) -> tuple[Response, int]:
    limits = f"{MAX_BODY_BYTES // 2**20} MiB and {MAX_VALUES:,} values"
    return jsonify(error=f"A request holds at most {limits}: send it in parts"), 413


def _refuse_collection(error: TooLargeError) -> tuple[Response, int]:
    return jsonify(error=f"The collection is too large for KAR³L: {error}"), 413


def _explain(error: Exception) -> tuple[Response, int]:
    """The request was sound, but the profile's files cannot be used."""
    return jsonify(error=str(error)), 503
