"""Judged runs made from arrays, for testing reports without a runtime."""

import numpy as np

from onnx_matrix import arrays
from onnx_matrix.cases import Case, DataSet, Model
from onnx_matrix.collector.plan import CaseSpec, Plan
from onnx_matrix.collector.results import judge_case, make_run
from onnx_matrix.evidence.goldens import own_golden
from onnx_matrix.execution import Outcome
from onnx_matrix.judging import Evidence
from onnx_matrix.matrix import Expectation, syntax
from onnx_matrix.matrix.patterns import Pattern
from onnx_matrix.reports import files
from onnx_matrix.storage import Blobs
from onnx_matrix.tolerance import Tolerance

RIGHT = np.arange(1, 13, dtype=np.float32).reshape(3, 4)
WRONG = np.where(np.arange(4) == 3, RIGHT * 2, RIGHT)
CLOSE = np.nextafter(RIGHT, np.float32(np.inf))
CRASH = Outcome("crash", reason="signal", detail="Died of SIGSEGV.", log="last words")
REFUSAL = Outcome("unsupported", reason="opset", detail="Opset 99 is too new.")
NO_GPU = Outcome("unavailable", reason="no-gpu", detail="There is no GPU.")

HOSTILE = (
    "</script><script>window.broken=1</script><!--<script>",
    '"><img src=x onerror="window.broken=1">',
    "' onfocus='window.broken=1' autofocus='",
    "]]><b>&amp; &#60; {{ 7*7 }} ${x}",
    "a|b \\| `c` ``` **d** [e](f) ![g](h) ~~i~~ _j_",
    "@someone|x #12 :tada: $x$ `@a`",
    "__proto__",
    "1. \N{GRINNING FACE} \N{HIRAGANA LETTER A}",
    "- - -",
)
UNPRINTABLE = "a\x00b\x1b[31mc\x1bd\u202ee\udc80f\uffffg"
SPELT_OUT = r"a\x00bc\x1bd\u202ee\udc80f\uffffg"


def run_of(folder, table, *, golden=RIGHT, expect=(), optional=(), tolerance=None, inputs=None, output="y"):
    """`table` has, by case and cell, an outcome or the one output. `expect` has (case, cell, status)."""
    blobs = Blobs(folder / "blobs")
    cells = {name: syntax.parse(name) for row in table.values() for name in row}
    fed = {name: arrays.store(array, blobs) for name, array in (inputs or {}).items()}
    data = (DataSet("test_data_set_0", fed, {output: arrays.store(golden, blobs)}),)
    outcomes = {}

    def outcome(given):
        if not isinstance(given, Outcome) and id(given) not in outcomes:
            outputs = ({output: arrays.store(given, blobs)},)
            outcomes[id(given)] = Outcome("ok", outputs, ran={"via": "native"}, packages=("numpy==2",))
        return outcomes.get(id(given), given)

    specs, evidence, found = [], {}, []
    for name, row in table.items():
        case = Case(name, Model("model.onnx", "0" * 64, 1, (), (), ops=("Relu",)), data, f"cases/{name}")
        specs.append(CaseSpec(case, tolerance or Tolerance(), words=(case.source,)))
        evidence[name] = Evidence(own_golden(case))
        found += judge_case(
            specs[-1], evidence[name], {cells[c]: [outcome(o)] for c, o in row.items()}, blobs
        )
    expectations = tuple(
        Expectation((case,), Pattern(cells[cell], (cells[cell].version,)), status, "a known fault")
        for case, cell, status in expect
    )
    plan = Plan(tuple(specs), tuple(cells.values()), tuple(cells[c] for c in optional), expectations)
    return make_run(plan, found, evidence, blobs, None)


def hostile_run(folder):
    """Every place where a model or a runtime can put text holds markup."""
    everything = "\n".join([*HOSTILE, UNPRINTABLE])
    table = {
        name: {
            "ort@1.18.1": RIGHT,
            "ort@1.19.2": WRONG,
            "ort@1.20.1": Outcome("error", detail=name, log=everything, ran={name: name}, packages=(name,)),
        }
        for name in (*HOSTILE, UNPRINTABLE)
    }
    return run_of(folder, table, output=HOSTILE[1])


def write_files(answer, html=None, junit=None, markdown=None):
    for path, data in files.render_each(answer, html=html, junit=junit, markdown=markdown):
        files.write(path, data)
