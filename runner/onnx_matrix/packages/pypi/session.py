"""HTTP to an index, with the logins, certificates and retries that pip and uv would use."""

import os
import re
import ssl
import urllib.parse
from pathlib import Path
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from requests.auth import HTTPBasicAuth
from urllib3 import Retry

from onnx_matrix import scope
from onnx_matrix.errors import PackageIndexError
from onnx_matrix.packages.pypi.indexes import Settings
from onnx_matrix.storage import without_passwords

# A server may ask for a pause of hours, so `Retry-After` is not heeded.
_RETRY = Retry(
    total=3,
    connect=0,
    read=1,
    other=0,
    status_forcelist=(429, 500, 502, 503, 504),
    backoff_factor=0.2,
    respect_retry_after_header=False,
    raise_on_status=False,
)


class _Adapter(HTTPAdapter):
    """Checks each host's certificate, or not, as the settings say: also after a redirect."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(max_retries=_RETRY)
        self._settings = settings

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:  # type: ignore[override]
        options["verify"] = not _is_insecure(request.url or "", self._settings)
        return super().send(request, **options)

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        host, pool = super().build_connection_pool_key_attributes(request, verify, cert)
        if verify and host["scheme"] == "https":
            pool["ssl_context"] = _context(self._settings.bundles)
        return host, pool


def _is_insecure(url: str, settings: Settings) -> bool:
    parts = urllib.parse.urlsplit(url)
    named = {host.lower().rpartition("://")[2].rstrip("/") for host in settings.insecure_hosts}
    return bool(named & {"*", parts.hostname, f"{parts.hostname}:{parts.port or 443}"})


@scope.cached
def _context(bundles: tuple[str, ...]) -> ssl.SSLContext:
    context = ssl.create_default_context()
    for bundle in bundles:
        for certificate in _certificates_in(bundle):
            try:
                context.load_verify_locations(cadata=certificate)
            except ssl.SSLError:
                raise OSError(f"{bundle} holds a damaged certificate") from None
    return context


def _certificates_in(bundle: str) -> list[str]:
    """The PEM blocks in a file or a folder. What cannot be read adds no trust, and is passed over."""
    files = sorted(Path(bundle).iterdir()) if os.path.isdir(bundle) else [Path(bundle)]
    readable = [file for file in files if os.path.isfile(file) and os.access(file, os.R_OK)]
    text = "".join(file.read_text("ascii", errors="ignore") for file in readable)
    return re.findall(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----", text)


def trusted_certificates(settings: Settings) -> str:
    """All that `get` trusts, as one PEM file for an installer that takes only one."""
    system = map(ssl.DER_cert_to_PEM_cert, ssl.create_default_context().get_ca_certs(binary_form=True))
    blocks = [block.strip() for block in system]
    for bundle in (*settings.bundles, requests.utils.DEFAULT_CA_BUNDLE_PATH):
        blocks += _certificates_in(bundle)
    return "".join(f"{block}\n" for block in dict.fromkeys(blocks))


def get(url: str, index: str, settings: Settings, timeout: float, accept: str = "*/*") -> requests.Response:
    """Return a successful answer, with its body unread. The index's login goes to its own server only."""
    session = requests.Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, _Adapter(settings))
    login = _login(url)
    if login is None and not session.should_strip_auth(index, url):  # type: ignore[no-untyped-call]
        login = _login(index)
    response = session.get(
        without_passwords(url),
        headers={"Accept": accept},
        auth=HTTPBasicAuth(*login) if login else None,
        cert=settings.client_certificate or None,
        timeout=timeout,
        stream=True,
    )
    response.raise_for_status()
    return response


def _login(url: str) -> tuple[bytes, bytes] | None:
    """Return the login in the address. Where there is none, requests looks in .netrc."""
    parts = urllib.parse.urlsplit(url)
    if not parts.username:
        return None
    return urllib.parse.unquote_to_bytes(parts.username), urllib.parse.unquote_to_bytes(parts.password or "")


def status_of(error: BaseException) -> int | None:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return error.response.status_code
    return None


class NoAnswer(PackageIndexError):
    """The index cannot be reached at all."""


def failure(doing: str, error: Exception) -> PackageIndexError:
    """The error for the user, where `doing` is such as `list onnxruntime on URL`."""
    status = status_of(error)
    kind = PackageIndexError
    if status in (401, 403):
        remedy = "Put the login in the index's address, or in ~/.netrc."
    elif isinstance(error, requests.exceptions.SSLError):
        remedy = "Name the certificate of the index's authority in PIP_CERT or SSL_CERT_FILE."
    elif isinstance(error, requests.ConnectionError | requests.Timeout):
        kind = NoAnswer
        remedy = "Check the network, or name your index in UV_DEFAULT_INDEX or PIP_INDEX_URL."
    else:
        remedy = "Check that the address is that of a working package index."
    cause = f"HTTP status {status}" if status else _first_cause(error)
    return kind(without_passwords(f"Cannot {doing}: {cause}."), remedy)


def _first_cause(error: BaseException) -> str:
    """Return the system's plain words, which requests and urllib3 wrap in three layers of their own."""
    while isinstance(error, requests.RequestException) or type(error).__module__.startswith("urllib3"):
        inner = error.__cause__ or error.__context__
        if inner is None:
            break
        error = inner
    return " ".join(str(error).split()).rstrip(".")[:300] or type(error).__name__
