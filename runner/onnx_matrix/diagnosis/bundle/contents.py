"""A folder that is ready to attach to a bug report."""

import os
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

from onnx_matrix import runtimes, storage
from onnx_matrix.cases import Case, models
from onnx_matrix.cases.digests import model_digest
from onnx_matrix.cases.files import layout
from onnx_matrix.cell import VARIABLE_PREFIX, Cell
from onnx_matrix.collector import Result
from onnx_matrix.collector.checker import Checker
from onnx_matrix.diagnosis.bundle import repro
from onnx_matrix.diagnosis.reduction import Reduced
from onnx_matrix.execution import Outcome, Request, integrity
from onnx_matrix.graph import checks, external_data
from onnx_matrix.host import host_arch
from onnx_matrix.judging import FAILING

TEXT, GOLDEN_MODEL = "model.onnxtxt", "golden.onnx"
_CONTROL = "control.py"
_MAX_INLINE = 1 << 30


def write_case(reduced: Reduced, folder: Path, checker: Checker) -> Case:
    """The reduced case in ONNX's test layout, and its text form."""
    case = _self_contained(reduced.case)
    layout.write_case(case, folder, checker.blobs)
    integrity.require_unchanged(reduced.case.model)
    if reduced.golden:
        golden = _self_contained(reduced.golden).model
        shutil.copyfile(golden.path, folder / GOLDEN_MODEL)
        for name in set(golden.external) - set(case.model.external):
            shutil.copyfile(Path(golden.path).parent / name, folder / name)
    storage.write_atomically(folder / TEXT, checks.to_text(models.parse(folder / "model.onnx")).encode())
    return replace(case, model=models.read(folder / "model.onnx")[0])


def _self_contained(case: Case) -> Case:
    """A few nodes need little of a large external file, so their weights move into the model."""
    if not case.model.external:
        return case
    path = Path(case.model.path)
    model = models.parse(path)
    tensors = external_data.external_tensors(model)
    if sum(external_data.extent_of(tensor).size for tensor in tensors) > _MAX_INLINE:
        return case
    for tensor in tensors:
        external_data.inline(tensor, path.parent)
    return replace(case, model=models.write(model))


def write_requirements(result: Result, folder: Path) -> None:
    cell = result.cell
    remarks = [f"# Python {result.outcome.ran.get('python', '3')} on {cell.real_arch}"]
    if cell.build:
        package = runtimes.requirements_of(cell).package
        remarks.append(f"# {package} is a build, not a release: install that build instead.")
    storage.write_atomically(
        folder / "requirements.txt", "\n".join([*remarks, *result.outcome.packages, ""]).encode()
    )


def commands(result: Result) -> list[str]:
    """What to type in the bundle's folder. A foreign platform gets a container."""
    cell, ran = result.cell, result.outcome.ran
    # The list is complete, and some dependencies are left out on purpose, such as telemetry.
    install = "pip install --no-deps -r requirements.txt"
    cpu = runtimes.resolved_options(cell).get("cpu")
    variables = _variables(result)
    if cell.real_arch == host_arch():
        emulator = (
            f'qemu-{"aarch64" if cell.real_arch == "arm64" else "x86_64"} -cpu {cpu} "$(command -v python)"'
        )
        settings = [f"{name}={shlex.quote(value)}" for name, value in variables.items()]
        return [install, " ".join([*settings, emulator if cpu else "python", "repro.py"])]
    minor = ".".join(ran.get("python", "3.11").split(".")[:2])
    platform = f"linux/{'arm64' if cell.real_arch == 'arm64' else 'amd64'}"
    words = ["docker", "run", "--rm", "--platform", platform, *(["-e", f"QEMU_CPU={cpu}"] if cpu else [])]
    for name, value in variables.items():
        words += ["-e", f"{name}={value}"]
    inside = [f"python:{minor}-slim-bookworm", "sh", "-c", f"{install} && python repro.py"]
    return [f'{shlex.join(words)} -v "$PWD":/bundle -w /bundle {shlex.join(inside)}']


def _variables(result: Result) -> dict[str, str]:
    """The variables that the cell ran under. The shell's locale and paths mean nothing elsewhere."""
    shared = {}
    for key, value in result.outcome.ran.items():
        name = key.removeprefix(VARIABLE_PREFIX)
        is_local = name.startswith(("LANG", "LC_")) or os.sep in value
        if key.startswith(VARIABLE_PREFIX) and not is_local:
            shared[name] = value
    return shared | result.cell.variables()


def write_and_check_script(
    case: Case, result: Result, good: Cell, pair: bool, folder: Path, checker: Checker
) -> str:
    """Write repro.py, and run it on both sides. Gives why it does not count as reproducing, or nothing."""
    if not repro.can_express(case):
        return (
            "There is no repro.py: numpy alone cannot hold this case. `onnx-matrix run` replays the bundle."
        )
    # The script states the runtime and its options, so a good cell that differs in those needs its own copy.
    repro.write(case, good, folder, checker.blobs, _CONTROL)
    repro.write(case, result.cell, folder, checker.blobs)
    files = (repro.SCRIPT, _CONTROL, repro.DATA, *[GOLDEN_MODEL] * pair)
    external = (*case.model.external, *files)
    digest = model_digest(Path(case.model.path), external)
    packed = replace(case, model=replace(case.model, external=external, digest=digest))
    asks = ((result.cell, f"script {repro.SCRIPT}"), (good, f"script {_CONTROL} {GOLDEN_MODEL * pair}"))
    try:
        ours, theirs = checker.run(
            [Request(cell, packed, fresh=True, keep=False, ask=ask) for cell, ask in asks]
        )
    finally:
        (folder / _CONTROL).unlink()
    if _ending(ours) != (result.outcome.state if result.outcome.state in FAILING else "exit 1"):
        return f"repro.py does not show the fault on {result.cell} ({_ending(ours)}). {ours.detail}".strip()
    if _ending(theirs) != "exit 0":
        return (
            f"repro.py fails on {result.cell}, but on {good} too ({_ending(theirs)}). {theirs.detail}".strip()
        )
    return ""


def _ending(outcome: Outcome) -> str:
    return f"exit {outcome.answer['exit'][0]}" if outcome.state == "ok" else outcome.state
