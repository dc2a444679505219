"""`compare`: apply the verdict rule to arrays that the caller already has."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from onnx_matrix.api.options import Options, check_numbers
from onnx_matrix.cases import Case, DataSet, Model
from onnx_matrix.collector.metric_table import MetricTable
from onnx_matrix.collector.plan import CaseSpec
from onnx_matrix.errors import UsageError, nearest
from onnx_matrix.evidence.goldens import own_golden
from onnx_matrix.execution import Outcome
from onnx_matrix.judging import Evidence, Verdict
from onnx_matrix.judging.judge import Judge
from onnx_matrix.storage import Blobs
from onnx_matrix.tolerance import matching_outputs
from onnx_matrix.values import Values


def compare(got: Any, golden: Any, options: Options | None = None) -> Verdict:
    """Judge outputs against a golden. Each is a mapping of names to arrays, or one array."""
    options = options or Options()
    check_numbers(options)
    tolerance = options.tolerance()
    if any(rule.mask for rule in (tolerance.default, *tolerance.outputs.values())):
        raise UsageError(
            "A mask is an input of a model, and `compare` has none.", "Index the arrays instead."
        )
    if got is None or golden is None:
        raise UsageError("`compare` was given None.", "Pass an array, or a mapping of names to arrays.")
    with tempfile.TemporaryDirectory() as folder:
        blobs = Blobs(Path(folder))
        got_values = _store(got, blobs)
        golden_values = _store(golden, blobs)
        names = [*golden_values, *got_values]
        for name in tolerance.outputs:
            if not matching_outputs(name, names):
                raise UsageError(f"There is no output '{name}' to ignore or to limit.", nearest(name, names))
        case = Case("", Model("", "", 0, (), ()), (DataSet("", {}, golden_values),))
        spec = CaseSpec(case, tolerance.for_outputs(names))
        outcome = Outcome("ok", (got_values,))
        metrics = MetricTable(options.metrics(), blobs, options.progress)
        metrics.gather(spec, own_golden(case), [outcome])
        evidence = Evidence(own_golden(case), measurements=metrics.get(spec))
        return Judge(case, evidence, spec.tolerance, blobs).verdict(outcome)


def _store(outputs: Any, blobs: Blobs) -> Values:
    from onnx_matrix import arrays

    if not isinstance(outputs, Mapping):
        outputs = {"output": outputs}
    return {str(name): arrays.store(array, blobs) for name, array in outputs.items()}
