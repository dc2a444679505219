"""Models that try an adapter's edges, and ways to run them through a cell and through its repro script."""

import subprocess
from dataclasses import dataclass

import ml_dtypes
import numpy as np

from onnx_matrix import arrays, runtimes, storage
from onnx_matrix.execution import Request
from support import read_case, text_model, write_case


def floats(*values):
    return np.array(values, np.float32)


def ints(*values):
    return np.array(values, np.int64)


@dataclass(frozen=True)
class Sample:
    graph: str
    data_sets: list
    """Pairs of inputs and outputs, each a list of arrays in the graph's order."""

    def case(self, folder):
        model = text_model(self.graph, domains=', "test" : 1' if "test." in self.graph else "")
        for number, (inputs, outputs) in enumerate(self.data_sets):
            write_case(folder / "case", model, inputs, outputs, number)
        return read_case(folder / "case")


SAMPLES = {
    "two outputs, in order": Sample(
        "g (float[2] b, float[2] a) => (float[2] z, bool[2] y) { z = Sub(b, a) y = Less(b, a) }",
        [([floats(1, 5), floats(3, 2)], [floats(-2, 3), np.array([True, False])])],
    ),
    "changing shapes": Sample(
        "g (float[N] x) => (float[N] y) { y = Neg(x) }",
        [([floats(*row)], [-floats(*row)]) for row in ((1, 2), (3, 4), (5, 6, 7))],
    ),
    "scalar": Sample("g (float x) => (float y) { y = Neg(x) }", [([np.float32(2)], [np.float32(-2)])]),
    "int64": Sample("g (int64[2] x) => (int64[2] y) { y = Add(x, x) }", [([ints(3, -4)], [ints(6, -8)])]),
    "shape output": Sample("g (float[N] x) => (int64[1] y) { y = Shape(x) }", [([floats(1, 2)], [ints(2)])]),
    "unused input": Sample(
        "g (float[1] unused, float[1] x) => (float[1] y) { y = Neg(x) }",
        [([floats(9), floats(1)], [floats(-1)])],
    ),
    "input that is an output": Sample(
        "g (float[1] x) => (float[1] y, float[1] x) { y = Neg(x) }", [([floats(1)], [floats(-1), floats(1)])]
    ),
    "data-dependent shape": Sample(
        "g (float[3] x) => (int64[1, N] y) { y = NonZero(x) }",
        [
            ([floats(*row)], [np.array(np.nonzero(row), np.int64)])
            for row in ((1, 0, 2), (0, 3, 0), (0, 0, 0))
        ],
    ),
    "shape input": Sample(
        "g (float[4] x, int64[2] s) => (float[A, B] y) { y = Reshape(x, s) }",
        [
            ([floats(1, 2, 3, 4), ints(*shape)], [floats(1, 2, 3, 4).reshape(shape)])
            for shape in ((1, 4), (2, 2))
        ],
    ),
    "bfloat16": Sample(
        "g (bfloat16[2] x) => (bfloat16[2] y) { y = Add(x, x) }",
        [([floats(1.5, -3).astype(ml_dtypes.bfloat16)], [floats(3, -6).astype(ml_dtypes.bfloat16)])],
    ),
}
PLAIN = SAMPLES["two outputs, in order"]
UNKNOWN_OPERATOR = Sample(
    "g (float[1] x) => (float[1] y) { y = test.Mystery(x) }", [([floats(1)], [floats(1)])]
)


def run(runner, cell, case):
    return runner.run_many([Request(cell, case, fresh=True, store=False)])[0]


def assert_exact(outcome, case):
    assert outcome.state == "ok", (outcome.detail, outcome.log)
    assert list(outcome.outputs) == [data_set.expected for data_set in case.data_sets]


def run_script(python, cell, case, folder, env=None):
    """The first data set's outputs, from the second run of the runtime's repro script."""
    blobs = storage.cached_blobs()
    np.savez(folder / "in.npz", **{n: arrays.load(v, blobs) for n, v in case.data_sets[0].inputs.items()})
    call = f"import numpy as np\nrun = open_model({case.model.path!r})\n"
    call += "run(dict(np.load('in.npz')))\nnp.savez('out.npz', **run(dict(np.load('in.npz'))))\n"
    (folder / "repro.py").write_text(runtimes.RUNTIMES[cell.runtime].script(cell) + call)
    done = subprocess.run(
        [*python, "repro.py"], cwd=folder, env=env, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return {name: arrays.store(array, blobs) for name, array in np.load(folder / "out.npz").items()}
