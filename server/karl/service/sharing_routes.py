"""The routes by which a user takes part in a study: a log goes out, and weights come back."""

from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import TYPE_CHECKING

from flask import Blueprint, Response, request
from werkzeug.exceptions import BadRequest

from karl.history.store import Records, Store
from karl.service import decoding
from karl.service.folders import ProfileFolder
from karl.service.heap import give_back
from karl.service.prior import set_prior
from karl.service.profile import Profile
from karl_shared.errors import KarlError
from karl_shared.sharing import PARQUET

if TYPE_CHECKING:
    from karl.service.exporting import Export


def sharing_routes(
    home: Path,
    using: Callable[[str], AbstractContextManager[Profile]],
    reply: Callable[[object], Response],
) -> Blueprint:
    routes = Blueprint("sharing", __name__, url_prefix="/v1/profiles/<profile_id>")

    def exported(profile_id: str) -> tuple["Export", Records]:
        """Through a connection of its own, so that no ranking waits."""
        asked = decoding.decode_export_request(request.get_data())
        from karl.service.exporting import make_export  # Few users ever need pyarrow.

        with (
            using(profile_id),
            closing(Store(ProfileFolder(home, profile_id).store)) as store,
        ):
            records = store.records()
        return make_export(home, records, asked), records

    @routes.post("/export-preview")
    def export_preview(profile_id: str) -> Response:
        from karl.service.exporting import preview

        return reply(preview(*exported(profile_id)))

    @routes.post("/export")
    def export(profile_id: str) -> Response:
        from karl.history.export_file import as_parquet

        content = as_parquet(exported(profile_id)[0].table)
        give_back()
        return Response(content, mimetype=PARQUET)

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
