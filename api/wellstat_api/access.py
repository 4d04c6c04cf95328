"""Who may call: the holder of a key or, where no keys are set, programs on this machine."""

import ipaddress
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.types import ASGIApp, Receive, Scope, Send

from wellstat.schema import InputError
from wellstat_api.problems import ProblemError
from wellstat_worker.settings import Settings

# These hold no data. Every other path needs a key, so a new route is closed by default.
OPEN_PATHS = ("/", "/healthz", "/readyz", "/docs", "/openapi.json")
OPEN_FOLDERS = ("/web/", "/docs/")


def check_binding(settings: Settings) -> None:
    if not settings.api_keys and not _is_loopback(settings.host):
        raise InputError(
            f"Without keys, anyone who reaches {settings.host} could read every job. Set "
            "WELLSTAT_API_KEYS (try `openssl rand -hex 24`), or listen on 127.0.0.1."
        )


def is_open(path: str) -> bool:
    return path in OPEN_PATHS or path.startswith(OPEN_FOLDERS)


class AccessCheck:
    """Refuses a request before its body is read, or notes whose jobs it may see."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self.app, self.settings = app, settings
        self.allowed_hosts = {_host_name(host) for host in settings.allowed_hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            headers = dict(scope["headers"])
            try:
                # A foreign page cannot make a browser send a key, so keys make this needless.
                if not self.settings.api_keys:
                    self._check_host(headers)
                    _check_origin(headers)
                if not is_open(scope["path"]):
                    scope["state"]["owner"] = self._owner(headers)
            except ProblemError as refusal:
                await refusal.response(scope)(scope, receive, send)
                return
        await self.app(scope, receive, send)

    def _owner(self, headers: dict[bytes, bytes]) -> str:
        scheme, _, key = headers.get(b"authorization", b"").decode(errors="replace").partition(" ")
        owner = self.settings.owner(key.strip() if scheme.lower() == "bearer" else None)
        if owner is None:
            detail = "Send one of this service's keys, as the header `Authorization: Bearer KEY`."
            raise ProblemError(401, "unauthorized", detail, {"WWW-Authenticate": "Bearer"})
        return owner

    def _check_host(self, headers: dict[bytes, bytes]) -> None:
        """A page whose own name was pointed at this machine still sends that name."""
        name = _host_name(headers.get(b"host", b"").decode("latin-1"))
        if not (name and (_is_loopback(name) or name in self.allowed_hosts)):
            raise ProblemError(
                403,
                "foreign_host",
                "Without API keys this service answers only as localhost. Call it so, or set "
                "WELLSTAT_API_KEYS or WELLSTAT_ALLOWED_HOSTS.",
            )


def _check_origin(headers: dict[bytes, bytes]) -> None:
    """Another page may link here, but not post, fetch or embed."""
    if b"origin" in headers:
        foreign = headers[b"origin"].partition(b"://")[2].lower() != headers[b"host"].lower()
    else:
        from_elsewhere = headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site")
        foreign = from_elsewhere and headers.get(b"sec-fetch-dest") != b"document"
    if foreign:
        detail = "Other web pages may not call this service. Use its own page, or a program."
        raise ProblemError(403, "foreign_origin", detail)


def _host_name(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None


@lru_cache(maxsize=64)
def _is_loopback(name: str) -> bool:
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name.lower() == "localhost"
