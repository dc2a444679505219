"""An image registry on loopback that holds one image, `tiny:1`, for two architectures."""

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


def _tiny_layer(arch):
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as archive:
        archive.addfile(tarfile.TarInfo(arch))
    return layer.getvalue()


def _contents(layer_for):
    served = {}

    def offer(folder, kind, content):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        served[f"/v2/tiny/{folder}/{_digest(data)}"] = (_TYPE + kind, data)
        return {"mediaType": _TYPE + kind, "size": len(data), "digest": _digest(data)}

    def manifest(kind, **fields):
        kind = f"distribution.{kind}.v2+json"
        return offer("manifests", kind, {"schemaVersion": 2, "mediaType": _TYPE + kind, **fields})

    images = []
    for arch in ("amd64", "arm64"):
        layer = layer_for(arch)
        layers = [offer("blobs", "image.rootfs.diff.tar.gzip", gzip.compress(layer, compresslevel=0))]
        root = {"type": "layers", "diff_ids": [_digest(layer)]}
        platform = {"architecture": arch, "os": "linux"}
        settings = {"Env": [f"PATH=/usr/local/bin:/{arch}"]}
        description = {**platform, "config": settings, "rootfs": root, "history": [{"created_by": "a test"}]}
        config = offer("blobs", "container.image.v1+json", description)
        images.append({**manifest("manifest", config=config, layers=layers), "platform": platform})
    listing = manifest("manifest.list", manifests=images)
    served["/v2/tiny/manifests/1"] = served[f"/v2/tiny/manifests/{listing['digest']}"]
    return served | {"/v2/": ("application/json", b"{}")}


@contextlib.contextmanager
def registry(layer_for=_tiny_layer):
    """Gives the registry's address. `layer_for` gives the files of `amd64` or `arm64` as a tar archive."""
    served = _contents(layer_for)

    class Handler(BaseHTTPRequestHandler):
        def handle(self):
            # An engine tries TLS first; an answer in plain HTTP sends it on to that.
            if self.rfile.peek(1)[:1] == b"\x16":
                self.wfile.write(b"HTTP/1.1 400 Bad Request\r\nConnection: close\r\n\r\n")
            else:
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
