import contextlib
import io
import json
from types import SimpleNamespace

import pytest

from onnx_matrix import platforms
from onnx_matrix.errors import Unavailable
from onnx_matrix.execution.connection import WorkerConnection
from onnx_matrix.worker import protocol

ENVIRONMENT = SimpleNamespace(
    via="native",
    emulated=False,
    facts={},
    target=SimpleNamespace(arch="x86_64"),
    requirements=SimpleNamespace(version="1.20.1", index=None, label="ort 1.20.1"),
)


def ready(protocol_version=protocol.VERSION, version="1.20.1", machine="x86_64"):
    """The message with no spaces in it, as JavaScript writes JSON."""
    message = {"kind": "ready", "protocol": protocol_version, "ran": {"version": version, "machine": machine}}
    return json.dumps(message, separators=(",", ":")) + "\n"


@pytest.fixture
def greet(monkeypatch, empty_cache):
    def greet_a_worker_that_prints(text):
        status = platforms.ExitStatus(1, "ImportError")
        transport = SimpleNamespace(reader=io.BytesIO(text.encode()), close=lambda: status)
        platform = SimpleNamespace(start=lambda *arguments: transport)
        monkeypatch.setattr(platforms, "platform_named", lambda via: platform)
        with contextlib.closing(WorkerConnection(ENVIRONMENT, 0)) as worker:
            worker.greet()

    return greet_a_worker_that_prints


def test_what_is_printed_before_the_greeting_is_skipped(greet):
    greet('Welcome\n{"level": "info"}\n{"kind": "banner"}\n' + ready())


@pytest.mark.parametrize(
    ("printed", "reason"),
    [
        ("Welcome\n", "import-failed"),
        (ready(protocol_version=protocol.VERSION + 1), "worker-failed"),
        (ready(version="1.21.0"), "wrong-version"),
        (ready(machine="aarch64"), "wrong-architecture"),
    ],
)
def test_a_worker_that_is_not_the_one_wanted_is_refused(greet, printed, reason):
    with pytest.raises(Unavailable) as raised:
        greet(printed)
    assert raised.value.reason == reason
