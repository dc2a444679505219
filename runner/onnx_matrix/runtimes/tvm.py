"""Apache TVM, through Relax."""

from onnx_matrix.cell import Cell
from onnx_matrix.requirements import Requirements
from onnx_matrix.runtimes.base import BugFacts, Runtime, stated_version

# A release declares only a lower bound for apache-tvm-ffi, and a later one can lack symbols that it links to.
# Releases that are not listed get the one that was newest on their day.
FFI = {
    "0.25.0rc0": "0.1.12",
    "0.25.0rc1": "0.1.12",
    "0.25.0": "0.1.12",
    "0.25.0.post1": "0.1.12",
    "0.26.0rc0": "0.1.13.post2",
    "0.26.0": "0.1.13.post3",
    "0.27.0rc0": "0.1.14.post0",
    "0.27.0rc1": "0.1.14.post0",
    "0.27.0": "0.1.14.post1",
    "0.27.0.post1": "0.1.14.post1",
}
# The wheels link to CUDA 13's runtime, and compile kernels with NVRTC against the toolkit's headers.
_CUDA = ("cuda-bindings>=13,<14", "cuda-toolkit[cccl,crt,cudart,nvrtc]>=13,<14")

_SCRIPT = """\
def open_model(model_path):
    import functools
    import os

    {threads}
    import numpy as np
    import onnx
    import tvm
    from tvm import relax
    from tvm.relax.frontend.onnx import from_onnx

    print("tvm", tvm.__version__)
    model = onnx.load(model_path)
    weights = {{tensor.name for tensor in model.graph.initializer}}
    names = [entry.name for entry in model.graph.input if entry.name not in weights]
    device = {device}

    @functools.lru_cache(None)
    def compiled_for(*shapes):
        module = from_onnx(model, shape_dict=dict(zip(names, map(list, shapes))))
        module = relax.transform.DecomposeOpsForInference()(module)
        module = relax.transform.LegalizeOps()(module)
        return relax.VirtualMachine(tvm.compile(module, target={target}), device)

    def fetch(value):
        if hasattr(value, "numpy"):
            return value.numpy()
        if isinstance(value, (int, float)) or type(value).__name__.startswith("Shape"):
            return np.array(value)
        return [fetch(member) for member in value]

    def run(feeds):
        machine = compiled_for(*[feeds[name].shape for name in names])
        result = machine["main"](*[tvm.runtime.tensor(feeds[name], device) for name in names])
        outputs = [entry.name for entry in model.graph.output]
        return dict(zip(outputs, fetch(result) if len(outputs) > 1 else [fetch(result)]))

    return run
"""


def _requirements(cell: Cell) -> Requirements:
    also = ["onnx"]  # the ONNX importer needs it, and TVM does not declare it
    if ffi := FFI.get(stated_version(cell)):
        also.append(f"apache-tvm-ffi=={ffi}")
    if cell.cuda:
        also += _CUDA
    recipe = "cuda" if cell.cuda else "cpu"
    return Requirements("tvm", "apache-tvm", cell.version, also=tuple(also), recipe=recipe)


def _option_code(key: str, value: str) -> str:
    if value == "0":
        return 'os.environ.pop("TVM_NUM_THREADS", None)'  # TVM would take 0 for 1
    return f'os.environ["TVM_NUM_THREADS"] = "{value}"'


def _script(cell: Cell) -> str:
    return _SCRIPT.format(
        threads=_option_code("threads", cell.option("threads") or "1"),
        device="tvm.cuda()" if cell.cuda else "tvm.cpu()",
        target='tvm.target.Target.from_device(device).with_host("llvm")' if cell.cuda else '"llvm"',
    )


def _issue(facts: BugFacts) -> list[tuple[str, str]]:
    ran = facts.ran
    environment = [
        f"TVM {ran.get('version', facts.cell.version)}, target {'cuda' if facts.cell.cuda else 'llvm'}",
        ", ".join(ran[key] for key in ("system", "machine", "cpu", "gpu") if ran.get(key)),
        f"Python {ran.get('python', 'unknown')}",
        *(package for package in facts.packages if package.startswith(("apache-tvm-ffi", "onnx=", "numpy"))),
    ]
    return [
        ("Expected behavior", f"{facts.expected} {facts.others}"),
        ("Actual behavior", f"{facts.description}\n\n{facts.actual} {facts.latest}"),
        ("Environment", "\n".join(f"- {line}" for line in environment if line)),
        ("Steps to reproduce", facts.steps),
        ("Triage", "- needs-triage\n- frontend:onnx"),
    ]


def _tag(version: str) -> str:
    return f"v{version.replace('rc', '.rc')}"


RUNTIME = Runtime(
    name="tvm",
    title="Apache TVM",
    package=lambda cell: "apache-tvm",
    requirements=_requirements,
    oldest="0.25.0",
    repository="https://github.com/apache/tvm",
    tag=_tag,
    script=_script,
    option_code=_option_code,
    issue=_issue,
    compiles_in_first_run=True,
    devices=("cpu", "cuda"),
)
