"""Where a server is, and blocking calls to it. Never call on Anki's UI thread."""

import ipaddress
import json
import re
from base64 import b64encode
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import orjson
import requests

from .. import __version__
from ..errors import KarlError
from ..home import SERVER_FILE
from ..typed_json import FieldError, from_json_value
from .messages import API_VERSION

_CONNECT_SECONDS, _REMOTE_CONNECT_SECONDS = 2, 5
_NOT_KARL = "Something answers at that address, but it is not a KAR³L server."


class LinkError(KarlError):
    """The server cannot be used."""


class ServerAbsentError(LinkError):
    """No server answers."""


class ServerSlowError(LinkError):
    """The server took the request, but did not answer in time."""


class VersionError(LinkError):
    """The server is of another release."""


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@dataclass(frozen=True)
class Address:
    url: str
    token: str = field(repr=False)
    certificate: str = ""  # A PEM file, to trust in place of the public authorities.

    @classmethod
    def announced(cls, home: Path) -> "Address":
        """The address of the server that last started on this home."""
        try:
            found = json.loads((home / SERVER_FILE).read_bytes())
            return cls(f"http://127.0.0.1:{int(found['port'])}", str(found["token"]))
        except (OSError, ValueError, TypeError, KeyError):
            raise ServerAbsentError("No server is running on this computer.") from None

    @classmethod
    def typed(
        cls, url: str, token: str, certificate: str = "", *, unencrypted: bool = False
    ) -> "Address":
        """Checks what a user entered. With no scheme, TLS is used unless the host is local."""
        url, token, certificate = (text.strip().strip("\"'") for text in (url, token, certificate))
        try:
            parts = urlsplit(url if "://" in url else f"//{url}")
            host, _ = parts.hostname or "", parts.port
            if not re.fullmatch(r"[\w.:-]+", host) or parts.scheme not in ("", "http", "https"):
                raise ValueError
            if "@" in parts.netloc or parts.query or parts.fragment:
                raise ValueError
        except ValueError:
            raise LinkError(
                "Enter an address such as http://127.0.0.1:8123 or https://karl.example.org."
            ) from None
        scheme = parts.scheme or ("http" if is_loopback(host) else "https")
        if scheme == "http" and not is_loopback(host) and not unencrypted:
            raise LinkError(
                "Your cards would cross the network unencrypted. Use an https:// address or an"
                " SSH tunnel."
            )
        if not re.fullmatch("[!-~]+", token):
            raise LinkError("Enter the token: one word, from the file that the server names.")
        return cls(f"{scheme}://{parts.netloc}{parts.path.rstrip('/')}", token, certificate)


class Connection:
    def __init__(self, address: Address, profile_id: str = "") -> None:
        self.address, self._profile_id = address, profile_id
        self._remote = not is_loopback(urlsplit(address.url).hostname or "")
        self._session = requests.Session()
        self._session.trust_env = False  # A system proxy would catch loopback requests too.
        if self._remote and address.url.startswith("https:"):  # A proxy could read plain HTTP.
            self._session.proxies = requests.utils.get_environ_proxies(address.url)
        self._session.verify = address.certificate or True
        self._session.headers["Authorization"] = f"Bearer {address.token}"
        self._session.headers["Content-Type"] = "application/json"

    def close(self) -> None:
        self._session.close()

    def check(self) -> None:
        """Raises `LinkError` unless a server of our own version lets us in."""
        try:
            health = self.call("health")
        except FieldError:
            raise LinkError(_NOT_KARL) from None
        if (health.version, health.api) != (__version__, API_VERSION):
            raise VersionError(
                f"The server is version {health.version:.20} of KAR³L, but this is version"
                f" {__version__}. Update the older one."
            )

    def call(self, name: str, request: object = None) -> Any:
        """Calls one of `ROUTES`. Raises `LinkError`, or `FieldError` for a malformed reply."""
        from .routes import ROUTES  # Defining every message would slow Anki's start-up.
        from .sharing import PARQUET

        route = ROUTES[name]
        path = f"{route.prefix.format(profile_id=self._profile_id)}/{name}"
        body = b"" if request is None else orjson.dumps(request, _to_json_value)
        response = self._request(route.method, path, body, route.timeout)
        if response.status_code == requests.codes.unauthorized:
            raise LinkError("The server does not accept this token.")
        if response.status_code in (requests.codes.bad_gateway, requests.codes.gateway_timeout):
            raise ServerAbsentError("The proxy answers, but the server behind it does not.")
        if route.reply is bytes and response.headers.get("Content-Type") == PARQUET:
            return response.content
        try:
            reply = orjson.loads(response.content)
            if response.status_code != requests.codes.ok:
                raise LinkError(str(reply["error"]))
        except (ValueError, TypeError, KeyError):
            raise LinkError(f"{_NOT_KARL} (HTTP status {response.status_code})") from None
        return from_json_value(route.reply, reply, strict=False)

    def _request(self, method: str, path: str, body: bytes, seconds: float) -> requests.Response:
        url = self.address.url
        try:
            return self._session.request(
                method,
                url + path,
                data=body,
                timeout=(_REMOTE_CONNECT_SECONDS if self._remote else _CONNECT_SECONDS, seconds),
                allow_redirects=False,
            )
        except requests.ReadTimeout:
            raise ServerSlowError(f"{url} took too long to answer.") from None
        except requests.exceptions.SSLError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise LinkError(
                    "The server's certificate is not trusted, or is for another name. If you made"
                    " it yourself, give its file as the certificate."
                ) from None
            raise LinkError(
                f"No encrypted connection could be made to {url}. Check that a TLS proxy listens"
                " there, and that any certificate file is in PEM format."
            ) from None
        except requests.RequestException:
            raise ServerAbsentError(f"Nothing answers at {url}.") from None
        except OSError:  # How requests reports a missing file.
            raise LinkError(f"There is no certificate at {self.address.certificate}.") from None


def check_server(address: Address) -> None:
    with closing(Connection(address)) as connection:
        connection.check()


def _to_json_value(value: Any) -> object:
    """Converts the two types in messages that orjson does not know: bytes and named tuples."""
    return b64encode(value).decode() if isinstance(value, bytes) else list(value)
