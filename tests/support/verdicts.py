"""Verdicts on arrays."""

import numpy as np

from onnx_matrix import arrays, storage
from onnx_matrix.cases import Case, DataSet, Model, Port
from onnx_matrix.execution import Outcome
from onnx_matrix.judging import Evidence, Golden, Witness
from onnx_matrix.judging.judge import Judge
from onnx_matrix.tolerance import Rule, Tolerance


def f32(*values):
    return np.array(values, np.float32)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


class Sets(tuple):
    """Several data sets, where a helper would otherwise take one."""


def stored(side):
    """Each data set is a mapping of names to values, or the one output `y`."""
    blobs = storage.cached_blobs()
    data_sets = []
    for data_set in side if type(side) is Sets else [side]:
        named = data_set if isinstance(data_set, dict) else {"y": data_set}
        data_sets.append({name: arrays.store(item, blobs) for name, item in named.items()})
    return tuple(data_sets)


def ran(side, **facts):
    return Outcome("ok", stored(side), ran=facts)


def ran_twice(first, second):
    """Return the outcome of a session that ran its one data set again."""
    return Outcome("ok", stored(first), second_run=stored(second)[0])


def judge_of(
    want, *, outputs=None, ports=(), inputs=None, noise=None, rival=None, golden=None, generator="", **rule
):
    """`rule` holds for all outputs; `outputs` has rules by name, and `golden` the golden's other fields."""
    expected = stored(want)
    feeds = stored(inputs or {})[0]
    data_sets = tuple(DataSet(f"set{number}", feeds) for number in range(len(expected)))
    case = Case("case", Model("", "", 0, (), tuple(ports)), data_sets)
    other = None if rival is None else Witness("the rival", stored(rival))
    chosen = Golden(
        "expected", "", Witness("the witness", expected, generator=generator), other, **(golden or {})
    )
    evidence = Evidence(chosen, None if noise is None else ({"y": noise},) * len(expected))
    return Judge(case, evidence, Tolerance(Rule(**rule), outputs or {}), storage.cached_blobs())


def verdict(got, want, *, precision="", **settings):
    return judge_of(want, **settings).verdict(ran(got, precision=precision))


def status(got, want, **settings):
    return verdict(got, want, **settings).status


def port(dtype="float32", **traits):
    return [Port("y", dtype=dtype, **{"precision": dtype} | traits)]


def changed(array, where, to):
    """Return a copy with other values in one place."""
    copy = array.copy()
    copy[where] = to
    return copy
