"""This machine's Chromium or Chrome, and the WebGPU adapter that it has."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import msgspec

from onnx_matrix import processes, scope, storage
from onnx_matrix.errors import Unavailable
from onnx_matrix.platforms import variables
from onnx_matrix.platforms.base import Environment
from onnx_matrix.reasons import Reason

_PROGRAMS = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    r"C:\Program Files\Google\Chrome\Application\chrome.exe",
)
_PROBE = Path(__file__).parents[1] / "worker/web/probe.mjs"
_PROBE_SECONDS = 270
_REMEDY = "Install Chromium or Chrome, or name one in ONNX_MATRIX_BROWSER."


class Adapter(msgspec.Struct, frozen=True, rename="camel"):
    """What probe.mjs prints."""

    name: str
    is_software: bool
    has_float16: bool
    has_sandbox: bool
    browser: str


def find() -> str:
    """Return the browser's path. Raises `Unavailable`."""
    named = os.environ.get("ONNX_MATRIX_BROWSER")
    for program in [named] if named else _PROGRAMS:
        if path := shutil.which(program):
            return os.path.abspath(path)
    if named:
        raise Unavailable(
            Reason.NO_BROWSER, f"ONNX_MATRIX_BROWSER is {named}, which is no program. {_REMEDY}"
        )
    raise Unavailable(Reason.NO_BROWSER, f"WebGPU needs a browser, and this machine has none. {_REMEDY}")


def attach(environment: Environment) -> Environment:
    """Add the browser and its adapter to an environment that has Node.js. Raises `Unavailable`."""
    program = find()
    env = variables.for_process(variables.apply(environment))
    adapter = probe(environment.interpreter, program, tuple(env.items()))
    for_worker = {
        "CHROME": program,
        "BROWSER_SANDBOX": "on" if adapter.has_sandbox else "off",
        "WEBGPU_ADAPTER": "swiftshader" if adapter.is_software else "hardware",
        "WEBGPU_ADAPTER_NAME": adapter.name,
    }
    requirements = environment.requirements
    return replace(
        environment,
        requirements=replace(requirements, env=(*requirements.env, *for_worker.items())),
        facts=environment.facts | {"browser": adapter.browser, "adapter": adapter.name},
        emulated=adapter.is_software,
        # A page is not told the version of a GPU's driver, so no key could hold it.
        cacheable=adapter.is_software,
    )


@scope.cached
def probe(node: str, program: str, env: tuple[tuple[str, str], ...]) -> Adapter:
    """Start the browser, and ask which adapter a page gets."""
    scratch = storage.scratch_path()
    scratch.mkdir()
    try:
        code, output = processes.call([node, str(_PROBE), program, str(scratch)], dict(env), _PROBE_SECONDS)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    last_line = output.strip().rpartition("\n")[2]
    if code:
        raise Unavailable(Reason.NO_BROWSER, f"{program} cannot run WebGPU. {last_line} {_REMEDY}", output)
    return msgspec.convert(json.loads(last_line), Adapter)
