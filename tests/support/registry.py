"""An image registry on loopback that holds one tiny image, `tiny:1`, for two architectures."""

import contextlib
import gzip
import hashlib
import io
import json
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_TYPE = "application/vnd.docker."


def _digest(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def _contents():
    served = {}

    def offer(folder, kind, content):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        served[f"/v2/tiny/{folder}/{_digest(data)}"] = (_TYPE + kind, data)
        return {"mediaType": _TYPE + kind, "size": len(data), "digest": _digest(data)}

    def manifest(kind, **fields):
        kind = f"distribution.{kind}.v2+json"
        return offer("manifests", kind, {"schemaVersion": 2, "mediaType": _TYPE + kind, **fields})

    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("empty"))
    layers = [offer("blobs", "image.rootfs.diff.tar.gzip", gzip.compress(layer.getvalue()))]
    root = {"type": "layers", "diff_ids": [_digest(layer.getvalue())]}
    images = []
    for arch in ("amd64", "arm64"):
        platform = {"architecture": arch, "os": "linux"}
        config = offer("blobs", "container.image.v1+json", {**platform, "config": {}, "rootfs": root})
        images.append({**manifest("manifest", config=config, layers=layers), "platform": platform})
    listing = manifest("manifest.list", manifests=images)
    served["/v2/tiny/manifests/1"] = served[f"/v2/tiny/manifests/{listing['digest']}"]
    return served | {"/v2/": ("application/json", b"{}")}


@contextlib.contextmanager
def registry():
    """Gives the registry's address."""
    served = _contents()

    class Handler(BaseHTTPRequestHandler):
        def handle(self):
            # An engine tries TLS first; hanging up sends it straight on to plain HTTP.
            if self.rfile.peek(1)[:1] != b"\x16":
                super().handle()

        def do_GET(self):
            kind, data = served.get(self.path, ("application/json", b'{"errors":[{"code":"NAME_UNKNOWN"}]}'))
            self.send_response(200 if self.path in served else 404)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(data)))
            self.send_header("Docker-Content-Digest", _digest(data))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(data)

        do_HEAD = do_GET

        def log_message(self, *words):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
