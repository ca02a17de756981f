"""The routes by which a user takes part in a study: a log goes out, and weights come back."""

from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import TypeVar

from flask import Blueprint, Response, request
from werkzeug.exceptions import BadRequest

from karl.history.store import Records, Store
from karl.service.api import decoding
from karl.service.heap import give_back
from karl.service.profiles.folders import ProfileFolder
from karl.service.profiles.prior import set_prior
from karl.service.profiles.profile import Profile
from karl_shared.api.sharing import PARQUET, ExportRequest
from karl_shared.errors import KarlError

Result = TypeVar("Result")


def sharing_routes(
    home: Path,
    using: Callable[[str], AbstractContextManager[Profile]],
    reply: Callable[[object], Response],
) -> Blueprint:
    routes = Blueprint("sharing", __name__, url_prefix="/v1/profiles/<profile_id>")

    def exported(profile_id: str, make: Callable[[Path, Records, ExportRequest], Result]) -> Result:
        """Through a connection of its own, so that no ranking waits."""
        asked = decoding.decode_export_request(request.get_data())
        with using(profile_id) as profile, profile.alone():
            with closing(Store(ProfileFolder(home, profile_id).store)) as store:
                records = store.records()
            result = make(home, records, asked)
            del records
            give_back()
        return result

    @routes.post("/export-preview")
    def export_preview(profile_id: str) -> Response:
        from karl.service.export.exporting import preview  # Few users ever need pyarrow.

        return reply(exported(profile_id, preview))

    @routes.post("/export")
    def export(profile_id: str) -> Response:
        from karl.service.export.exporting import parquet_bytes

        return Response(exported(profile_id, parquet_bytes), mimetype=PARQUET)

    @routes.post("/prior")
    def prior(profile_id: str) -> Response:
        asked = decoding.decode_prior_request(request.get_data())
        with using(profile_id) as profile:
            try:
                set_prior(ProfileFolder(home, profile_id), asked.weights)
            except KarlError as error:
                raise BadRequest(str(error)) from None
            return reply(profile.status())

    return routes
