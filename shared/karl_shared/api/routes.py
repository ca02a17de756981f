"""Every route of the API. Routing, decoding, the OpenAPI description and the client follow it.

To add one, add a row here and a function of the same name to `karl.service.api.handlers`.
"""

from typing import Any, NamedTuple

from .insight import DashboardRequest, RecallRequest, SimilarRequest, WhyRequest
from .insight_replies import Answer, Dashboard, Recalls, Similar, Why
from .messages import (
    API_VERSION,
    Changes,
    Health,
    Inventory,
    OutlookReply,
    OutlookRequest,
    RankReply,
    RankRequest,
    Removed,
    Status,
    StoredProfile,
)
from .sharing import ExportPreview, ExportRequest, PriorRequest


class Route(NamedTuple):
    method: str
    prefix: str  # The path is this, a slash and the route's name.
    request: Any  # The body's type, or None if there is no body.
    reply: Any  # `bytes` stands for a Parquet file, and any other type for JSON.
    timeout: float  # How many seconds the add-on waits for the reply.


SERVER = f"/v{API_VERSION}"
PROFILE = SERVER + "/profiles/{profile_id}"

ROUTES = {
    "health": Route("GET", SERVER, None, Health, 10),
    "openapi.json": Route("GET", SERVER, None, dict, 10),
    "profiles": Route("GET", SERVER, None, list[StoredProfile], 60),
    "remove": Route("POST", PROFILE, None, Removed, 300),
    "remove-cards": Route("POST", PROFILE, None, Removed, 300),
    "inventory": Route("GET", PROFILE, None, Inventory, 60),
    "changes": Route("POST", PROFILE, Changes, Status, 60),
    "status": Route("GET", PROFILE, None, Status, 10),
    "rank": Route("POST", PROFILE, RankRequest, RankReply, 10),
    "outlook": Route("POST", PROFILE, OutlookRequest, OutlookReply, 60),
    "why": Route("POST", PROFILE, WhyRequest, Answer[Why], 10),
    "recall": Route("POST", PROFILE, RecallRequest, Answer[Recalls], 10),
    "similar": Route("POST", PROFILE, SimilarRequest, Answer[Similar], 10),
    "dashboard": Route("POST", PROFILE, DashboardRequest, Answer[Dashboard], 10),
    "export-preview": Route("POST", PROFILE, ExportRequest, ExportPreview, 300),
    "export": Route("POST", PROFILE, ExportRequest, bytes, 300),
    "prior": Route("POST", PROFILE, PriorRequest, Status, 300),
}
