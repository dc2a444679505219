"""How to reach a scheduler. Whoever can reach one can run any code on its workers."""

import importlib.util
import ipaddress
import os
import urllib.parse
from typing import Any

from onnx_matrix.errors import UsageError
from onnx_matrix.record import Record


class Access(Record):
    address: str
    tls_ca: str | None = None
    tls_cert: str | None = None
    tls_key: str | None = None
    insecure: bool = False

    @property
    def url(self) -> str:
        if "://" in self.address:
            return self.address
        scheme = "tls" if self.tls_ca else "tcp"
        return f"{scheme}://{self.address}"

    @property
    def host(self) -> str:
        return urllib.parse.urlsplit(self.url).hostname or ""

    @property
    def is_loopback(self) -> bool:
        try:
            return self.host == "localhost" or ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return False

    def check(self) -> None:
        """Raise `UsageError` if the address or the certificates will not do. It makes no connection."""
        scheme = self._scheme()
        if scheme not in ("tcp", "tls"):
            raise UsageError(
                f"'{self.address}' is not a scheduler's address.", "Write it like tls://HOST:8786."
            )
        files = [file for file in (self.tls_ca, self.tls_cert, self.tls_key) if file]
        if scheme == "tls":
            if not (self.tls_ca and self.tls_cert):
                raise UsageError("TLS needs certificates.", "Give --tls-ca, --tls-cert and --tls-key.")
            for file in files:
                if not os.path.isfile(file):
                    raise UsageError(f"{file} does not exist.", "Check the path.")
        elif files:
            raise UsageError(
                f"{self.address} would not use the certificates.", "Start the address with tls://."
            )
        elif not (self.is_loopback or self.insecure):
            raise UsageError(
                f"{self.address} is plain TCP off this machine: whoever reaches it can run any code.",
                "Use tls:// with --tls-ca, --tls-cert and --tls-key, or accept that with --insecure.",
            )
        if importlib.util.find_spec("distributed") is None:
            raise UsageError("A cluster needs Dask distributed.", "Install it: pip install distributed")

    def _scheme(self) -> str | None:
        """Return the address's scheme, or None unless it has a host and a port."""
        try:
            parts = urllib.parse.urlsplit(self.url)
            return parts.scheme if parts.hostname and parts.port else None
        except ValueError:
            return None

    def security(self) -> Any:
        """Return Dask's settings for TLS, or None for plain TCP."""
        from distributed import Security

        if not self.url.startswith("tls://"):
            return None
        return Security(  # type: ignore[no-untyped-call]
            require_encryption=True,
            tls_ca_file=self.tls_ca,
            tls_client_cert=self.tls_cert,
            tls_client_key=self.tls_key,
            tls_worker_cert=self.tls_cert,
            tls_worker_key=self.tls_key,
        )
