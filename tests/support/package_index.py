"""A package index on loopback, and small wheels for it."""

import base64
import contextlib
import hashlib
import http.server
import json
import os
import threading
import zipfile
from pathlib import Path

from onnx_matrix import platforms
from onnx_matrix.cell import Cell
from onnx_matrix.execution.pool import setup_of

VERSION = "1.21.0"
# Leaves this machine's own index settings out.
NO_SETTINGS = {"PIP_CONFIG_FILE": os.devnull, "UV_NO_CONFIG": "1", "no_proxy": "127.0.0.1"}


def forget_settings(monkeypatch):
    """Leave out this machine's indexes, links and certificates."""
    for name in list(os.environ):
        if name.startswith(("UV_", "PIP_", "SSL_")) or name.endswith("_CA_BUNDLE"):
            monkeypatch.delenv(name)
    for name, value in NO_SETTINGS.items():
        monkeypatch.setenv(name, value)


def _record_hash(content):
    data = content.encode() if isinstance(content, str) else content
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")


def write_wheel(folder, name, version, files, requires=(), tag="py3-none-any"):
    info = f"{name}-{version}.dist-info"
    metadata = [f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"]
    files = files | {
        f"{info}/METADATA": "".join(metadata + [f"Requires-Dist: {other}\n" for other in requires]),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
    }
    lines = [f"{file},sha256={_record_hash(content)},\n" for file, content in files.items()]
    files[f"{info}/RECORD"] = "".join([*lines, f"{info}/RECORD,,\n"])
    Path(folder).mkdir(parents=True, exist_ok=True)
    path = Path(folder) / f"{name}-{version}-{tag}.whl"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file, content in files.items():
            archive.writestr(file, content)
    return path


def real_environment(version=VERSION):
    return platforms.prepare(*setup_of(Cell("ort", version)), lambda line: None)


def runtime_wheel(folder, environment, files=None, requires=()):
    """Installs in an instant and runs the real runtime: it holds a path to an environment that has it."""
    minor = Path(environment.interpreter).name.removeprefix("python").replace(".", "")
    files = {"real.pth": f"{environment.site}\n", **(files or {})}
    return write_wheel(folder, "onnxruntime", VERSION, files, requires, f"cp{minor}-none-any")


class Index(http.server.ThreadingHTTPServer):
    """Serves the wheels in a folder. While `open` is clear, a request for the file `held` waits."""

    def __init__(self, folder, login=None, as_json=False, hashes=False, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder, self.login, self.as_json = Path(folder), login, as_json
        self.hashes, scheme = hashes, "https" if tls else "http"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.replies = {}
        """For a path, the answers to give first: each a status, a body and headers."""
        self.url = f"{scheme}://{f'{login}@' if login else ''}127.0.0.1:{self.server_port}/simple"
        self.asked, self.yanked = [], set()
        self.held, self.waiting, self.open = None, threading.Event(), threading.Event()

    def handle_error(self, request, client_address):
        """Tests kill their clients."""

    def stop(self):
        self.open.set()
        self.shutdown()
        self.server_close()


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        index = self.server
        index.asked.append(self.path)
        wanted = index.login and f"Basic {base64.b64encode(index.login.encode()).decode()}"
        if wanted and self.headers["Authorization"] != wanted:
            return self._reply(401)
        if index.replies.get(self.path):
            return self._reply(*index.replies[self.path].pop(0))
        kind, _, name = self.path.strip("/").partition("/")
        if kind == "files":
            if index.held and name.startswith(index.held):
                index.waiting.set()
                index.open.wait()
            return self._reply(200, (index.folder / name).read_bytes())
        names = sorted(file.name for file in index.folder.glob(f"{name}-*"))
        if index.as_json:
            files = [
                {"filename": n, "url": f"/files/{n}", "hashes": self._hashes(n), "yanked": n in index.yanked}
                for n in names
            ]
            page, form = json.dumps({"files": files}), "application/vnd.pypi.simple.v1+json"
        else:
            page, form = "".join(map(self._link, names)), "text/html"
        return self._reply(200 if names and name else 404, page.encode(), {"Content-Type": form})

    do_HEAD = do_GET

    def _hashes(self, name):
        if not self.server.hashes:
            return {}
        return {"sha256": hashlib.sha256((self.server.folder / name).read_bytes()).hexdigest()}

    def _link(self, name):
        fragment = "".join(f"#{kind}={value}" for kind, value in self._hashes(name).items())
        mark = " data-yanked" if name in self.server.yanked else ""
        return f'<a href="/files/{name}{fragment}"{mark}>{name}</a>'

    def _reply(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in (headers or {"Content-Type": "application/octet-stream"}).items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    def log_message(self, *words):
        pass


@contextlib.contextmanager
def served(folder, **settings):
    index = Index(folder, **settings)
    threading.Thread(target=index.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield index
    finally:
        index.stop()
