"""Named calls for the benchmarks, until they use `Connection.call`."""

from typing import Any

from ..karl_shared.api.connection import Connection


class Client(Connection):
    def status(self) -> Any:
        return self.call("status")

    def send(self, changes: object) -> Any:
        return self.call("changes", changes)

    def rank(self, request: object) -> Any:
        return self.call("rank", request)
