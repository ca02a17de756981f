"""The routes of `karl_shared.sharing`, as blocking calls. Never use them on Anki's UI thread."""

import json
from base64 import b64encode
from dataclasses import asdict

from ..karl_shared.connection import LinkError
from ..karl_shared.sharing import PARQUET, ExportPreview, ExportRequest
from .client import Client

_SECONDS = 300


class SharingClient(Client):
    @classmethod
    def like(cls, client: Client) -> "SharingClient":
        return cls(client.address, client._profile_id)

    def preview(self, request: ExportRequest) -> ExportPreview:
        return ExportPreview(**self._call("export-preview", request, _SECONDS))

    def export(self, request: ExportRequest) -> bytes:
        route = f"profiles/{self._profile_id}/export"
        response = self._request(route, json.dumps(asdict(request)), _SECONDS)
        if not response.ok or response.headers.get("Content-Type") != PARQUET:
            raise LinkError(f"The server sent no file (HTTP status {response.status_code}).")
        return response.content

    def set_prior(self, weights: bytes | None) -> None:
        text = None if weights is None else b64encode(weights).decode()
        self._call("prior", {"weights": text}, _SECONDS)
