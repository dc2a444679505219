"""Writes a folder that is ready to attach to a bug report."""

import os
import shlex
import shutil
import textwrap
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from onnx_matrix import runtimes, storage
from onnx_matrix.cases import Case, models
from onnx_matrix.cases.digests import model_digest
from onnx_matrix.cases.files import layout
from onnx_matrix.cell import VARIABLE_PREFIX, Cell
from onnx_matrix.collector.checker import Checker
from onnx_matrix.collector.results import Result
from onnx_matrix.diagnosis.bundle import repro, windows
from onnx_matrix.diagnosis.reducer import Reduced
from onnx_matrix.execution import Outcome, Request, integrity
from onnx_matrix.graph import checks, external_data
from onnx_matrix.host import DOCKER_ARCH, QEMU_ARCH
from onnx_matrix.judging import FAILING
from onnx_matrix.packages.base import Replay
from onnx_matrix.requirements import Target
from onnx_matrix.storage import Blobs

TEXT = "model.onnxtxt"
GOLDEN_MODEL = "golden.onnx"
_MAX_INLINE_BYTES = 1 << 30


def write_case(reduced: Reduced, folder: Path, blobs: Blobs) -> Case:
    """Write the reduced case in ONNX's test layout, and its text form."""
    case = _self_contained(reduced.case)
    layout.write_case(case, folder, blobs)
    integrity.require_unchanged(reduced.case.model)
    if reduced.golden:
        golden = _self_contained(reduced.golden).model
        shutil.copyfile(golden.path, folder / GOLDEN_MODEL)
        for name in set(golden.external) - set(case.model.external):
            shutil.copyfile(Path(golden.path).parent / name, folder / name)
    text = checks.to_text(models.parse(folder / "model.onnx"))
    storage.write_atomically(folder / TEXT, text.encode())
    return replace(case, model=models.read(folder / "model.onnx")[0])


def _self_contained(case: Case) -> Case:
    """Move external weights into the model, since a few nodes need little of a large file."""
    if not case.model.external:
        return case
    path = Path(case.model.path)
    model = models.parse(path)
    tensors = external_data.external_tensors(model)
    if sum(external_data.extent_of(tensor).size for tensor in tensors) > _MAX_INLINE_BYTES:
        return case
    for tensor in tensors:
        external_data.inline(tensor, path.parent)
    return replace(case, model=models.write(model))


def script_name(cell: Cell) -> str:
    return runtimes.RUNTIMES[cell.runtime].script_name


def write_requirements(result: Result, folder: Path, prefix: str = "") -> None:
    replay = _replay(result)
    storage.write_atomically(folder / f"{prefix}{replay.file_name}", replay.file_text.encode())


def _replay(result: Result) -> Replay:
    cell = result.cell
    outcome = result.outcome
    return runtimes.source_of(cell).replay(
        runtimes.requirements_of(cell), runtimes.target_of(cell), outcome.packages, outcome.ran
    )


class Way(NamedTuple):
    """One way to run the bundle's script."""

    heading: str
    commands: list[str]
    shell: str = "sh"


def ways_to_run(result: Result) -> list[Way]:
    if result.cell.real_os != "windows" or script_name(result.cell) != repro.SCRIPT:
        return [Way("In that folder:", commands(result))]
    replay = _replay(result)
    variables = variables_of(result)
    ways = [Way("In that folder, on Windows:", windows.commands(replay, variables), "bat")]
    if result.outcome.ran.get("via") == "wine":
        wine_commands = windows.wine_commands(replay, variables, result.outcome.ran["python"])
        ways.append(Way("Or on Linux, under Wine:", wine_commands))
    return ways


def commands(result: Result) -> list[str]:
    """Return what to type in the bundle's folder. Linux gets a container unless it is like this machine."""
    target = runtimes.target_of(result.cell)
    cpu = runtimes.resolved_options(result.cell).get("cpu")
    if target.is_like_host or target.system != "linux":
        return _direct_commands(_replay(result), target, cpu, variables_of(result), script_name(result.cell))
    return [_container_command(_replay(result), target, cpu, variables_of(result))]


def _direct_commands(
    replay: Replay, target: Target, cpu: str | None, variables: dict[str, str], script: str
) -> list[str]:
    words = [f"{name}={shlex.quote(value)}" for name, value in variables.items()]
    if cpu:
        words.append(f'qemu-{QEMU_ARCH[target.arch]} -cpu {cpu} "$(command -v {replay.interpreter})"')
    else:
        words.append(replay.interpreter)
    return [replay.install, " ".join([*words, script])]


def _container_command(replay: Replay, target: Target, cpu: str | None, variables: dict[str, str]) -> str:
    words = ["docker", "run", "--rm", "--platform", f"linux/{DOCKER_ARCH[target.arch]}"]
    if cpu:
        words += ["-e", f"QEMU_CPU={cpu}"]
    for name, value in variables.items():
        words += ["-e", f"{name}={value}"]
    inside = [replay.image, "sh", "-c", f"{replay.install} && {replay.interpreter} {repro.SCRIPT}"]
    return f'{shlex.join(words)} -v "$PWD":/bundle -w /bundle {shlex.join(inside)}'


def variables_of(result: Result) -> dict[str, str]:
    """Return the variables that the cell ran under. The shell's locale and paths mean nothing elsewhere."""
    shared = {}
    for key, value in result.outcome.ran.items():
        name = key.removeprefix(VARIABLE_PREFIX)
        is_local = name.startswith(("LANG", "LC_")) or os.sep in value
        if key.startswith(VARIABLE_PREFIX) and not is_local:
            shared[name] = value
    return shared | result.cell.variables()


def write_and_check_script(
    case: Case, result: Result, good: Cell | None, is_pair: bool, folder: Path, checker: Checker
) -> str:
    """Write the script and run it on each cell. Return why it does not count as reproducing, or nothing."""
    bad = result.cell
    script = script_name(bad)
    if not repro.can_express(case):
        return f"There is no {script}, which cannot hold this case. `onnx-matrix run` replays the bundle."
    if result.outcome.generator != case.generator:
        case = replace(case, generator="")
    # The script states the runtime and its options, so a good cell that differs in those needs its own copy.
    control = script_name(good or bad).replace("repro", "control")
    control_files = _write_script(case, good or bad, folder, checker.blobs, control)
    files = _write_script(case, bad, folder, checker.blobs, script)
    if bad.real_os == "windows" and script == repro.SCRIPT:
        _prefix_with_commands(folder / script, result)
    golden_files = [GOLDEN_MODEL] if is_pair else []
    packed = with_files(case, [*sorted(files | control_files), *golden_files])
    requests = [script_request(bad, packed, [script])]
    if good:
        requests.append(script_request(good, packed, [control, *golden_files]))
    try:
        on_bad, *controls = checker.run_requests(requests)
    finally:
        for name in control_files - files:
            (folder / name).unlink()
    fault = result.outcome.state if result.outcome.state in FAILING else "exit 1"
    if how_it_ended(on_bad) != fault:
        return f"{script} does not show the fault on {bad} ({how_it_ended(on_bad)}). {on_bad.detail}".strip()
    for on_good in controls:
        if how_it_ended(on_good) != "exit 0":
            doubt = f"{script} fails on {bad}, but on {good} too ({how_it_ended(on_good)})."
            return f"{doubt} {on_good.detail}".strip()
    return ""


def _prefix_with_commands(script: Path, result: Result) -> None:
    """Have the script say how to run it, since a plain `python` on Linux would run another build."""
    lines = []
    for way in ways_to_run(result):
        lines.append(way.heading.replace("that folder", "this folder"))
        lines += [f"    {command}" for command in way.commands]
    comment = textwrap.indent("\n".join(lines), "# ")
    storage.write_atomically(script, f"{comment}\n".encode() + script.read_bytes())


def _write_script(case: Case, cell: Cell, folder: Path, blobs: Blobs, name: str) -> set[str]:
    """Write a script in the language of the cell's runtime. Return the names of its files."""
    if script_name(cell) == repro.SCRIPT:
        repro.write(case, cell, folder, blobs, name)
        return {name, repro.DATA}
    from onnx_matrix.diagnosis.bundle import web_repro

    web_repro.write(case, cell, folder, blobs, name)
    return {name, web_repro.DATA}


def with_files(case: Case, names: list[str]) -> Case:
    """List files beside the model as its external data, so that they travel with it to any worker."""
    external = (*case.model.external, *names)
    digest = model_digest(Path(case.model.path), external)
    return replace(case, model=replace(case.model, external=external, digest=digest))


def script_request(cell: Cell, case: Case, arguments: list[str]) -> Request:
    return Request(cell, case, fresh=True, store=False, kind="script", arguments=tuple(arguments))


def how_it_ended(outcome: Outcome) -> str:
    return f"exit {outcome.answer['exit'][0]}" if outcome.state == "ok" else outcome.state
