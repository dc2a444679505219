"""How to reach a scheduler. Whoever can reach one can run any code on its workers."""

import importlib.util
import ipaddress
import os
import urllib.parse
from dataclasses import dataclass
from typing import Any

from onnx_matrix.errors import UsageError


@dataclass(frozen=True)
class Access:
    address: str
    tls_ca: str | None = None
    tls_cert: str | None = None
    tls_key: str | None = None
    insecure: bool = False

    @property
    def url(self) -> str:
        return (
            self.address if "://" in self.address else f"{'tls' if self.tls_ca else 'tcp'}://{self.address}"
        )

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
        """Refuse before any connection is made."""
        try:
            parts = urllib.parse.urlsplit(self.url)
            complete = parts.scheme in ("tcp", "tls") and parts.hostname and parts.port
        except ValueError:
            complete = False
        if not complete:
            raise UsageError(
                f"'{self.address}' is not a scheduler's address.", "Write it like tls://HOST:8786."
            )
        files = (self.tls_ca, self.tls_cert, self.tls_key)
        if parts.scheme == "tls":
            if not (self.tls_ca and self.tls_cert):
                raise UsageError("TLS needs certificates.", "Give --tls-ca, --tls-cert and --tls-key.")
            for file in filter(None, files):
                if not os.path.isfile(file):
                    raise UsageError(f"{file} does not exist.", "Check the path.")
        elif any(files):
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

    def security(self) -> Any:
        from distributed import Security

        if not self.url.startswith("tls://"):
            return None
        roles = {f"tls_{role}_cert": self.tls_cert for role in ("client", "worker")}
        roles |= {f"tls_{role}_key": self.tls_key for role in ("client", "worker")}
        return Security(require_encryption=True, tls_ca_file=self.tls_ca, **roles)  # type: ignore[no-untyped-call]
