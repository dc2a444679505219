"""ONNX Runtime Web: WebAssembly under Node.js, and WebGPU in a browser."""

import json
from dataclasses import replace
from typing import Any

from onnx_matrix.cell import Cell
from onnx_matrix.requirements import Requirements
from onnx_matrix.runtimes import ort
from onnx_matrix.runtimes.base import BugFacts, Option, Runtime

_PACKAGE = "onnxruntime-web"
# The runtime splits its value at each semicolon.
_DISABLE_KEY = "optimization.disable_specified_optimizers"
_SHARED_OPTIONS = {option.name: option for option in ort.RUNTIME.options}


def _requirements(cell: Cell) -> Requirements:
    adapter = "ort-webgpu" if cell.webgpu else "ort-web"
    return Requirements(adapter, _PACKAGE, cell.version, browser=cell.webgpu)


def _level(level: str) -> dict[str, Any]:
    return {"graphOptimizationLevel": "disabled" if level == "disable" else level}


def _extra(entries: dict[str, str]) -> dict[str, Any]:
    """Return config entries as a session's options. The runtime adds its own to the object `session`."""
    areas: dict[str, dict[str, str]] = {}
    for key, value in entries.items():
        area, _, rest = key.partition(".")
        areas.setdefault(area, {})[rest] = value
    return {"extra": areas}


def _code_with(options: dict[str, Any]) -> str:
    lines = [f"  {key}: {json.dumps(value)}," for key, value in options.items()]
    return "\n".join(
        ["const session = await ort.InferenceSession.create(model, {", "  ...options,", *lines, "});"]
    )


def _option_code(key: str, value: str) -> str:
    if key == "threads":
        return f"ort.env.wasm.numThreads = {value};"
    return _code_with({"enableMemPattern": value == "on"})


def _script(cell: Cell) -> str:
    """Return the JavaScript that defines `THREADS` and the session's `OPTIONS`."""
    options = {
        "executionProviders": ["webgpu" if cell.webgpu else "wasm"],
        **_level(cell.option("opt") or "all"),
    }
    if cell.option("mem_pattern") == "on":
        options["enableMemPattern"] = True
    entries = cell.config_entries()
    if disabled := cell.option("disable"):
        entries[_DISABLE_KEY] = ";".join([*disabled.split("+"), *filter(None, [entries.get(_DISABLE_KEY)])])
    if entries:
        options |= _extra(entries)
    return (
        f"const THREADS = {cell.option('threads') or 1};\nconst OPTIONS = {json.dumps(options, indent=2)};\n"
    )


def _issue(facts: BugFacts) -> list[tuple[str, str]]:
    ran = facts.ran
    if facts.cell.webgpu:
        provider = "'webgpu' (WebGPU)"
        where = f"It ran in {ran.get('browser')}, on the adapter {ran.get('adapter')}."
    else:
        provider = "'wasm'/'cpu' (WebAssembly CPU)"
        where = f"It ran under Node.js {ran.get('node')}."
    return [
        ("Describe the issue", f"{facts.description}\n\n{where} {facts.latest} {facts.others}"),
        ("To reproduce", facts.steps),
        ("ONNX Runtime Installation", "Released Package"),
        ("ONNX Runtime Version or Commit ID", facts.cell.version),
        ("Execution Provider", provider),
    ]


RUNTIME = Runtime(
    name="ort-web",
    title="ONNX Runtime Web",
    aliases=(_PACKAGE,),
    build_of="ort",
    source="npm",
    package=lambda cell: _PACKAGE,
    requirements=_requirements,
    oldest="1.12.1",
    oldest_on_webgpu="1.15.0",
    repository=ort.RUNTIME.repository,
    tag=ort.RUNTIME.tag,
    script=_script,
    script_name="repro.mjs",
    issue=_issue,
    stamp_refusal=ort.RUNTIME.stamp_refusal,
    options=(
        Option("opt", "The optimisation level.", choices=tuple(ort.LEVELS), default="all"),
        _SHARED_OPTIONS["disable"],
        replace(_SHARED_OPTIONS["mem_pattern"], default="off"),
    ),
    devices=("cpu", "webgpu"),
    levels=tuple(ort.LEVELS),
    disabling=lambda names: _code_with(_extra({_DISABLE_KEY: ";".join(names)})),
    level_code=lambda level: _code_with(_level(level)),
    option_code=_option_code,
    takes_config=True,
    exact_options=ort.EXACT_OPTIONS,
    reads_ort_files=True,
)
