"""A lab set up as the options say, and closed afterwards."""

import contextlib
from collections.abc import Iterator

from onnx_matrix.api.options import Options
from onnx_matrix.collector import releases
from onnx_matrix.collector.lab import Lab
from onnx_matrix.execution import Limits, Runner
from onnx_matrix.execution.local import LocalRunner
from onnx_matrix.matrix import Matrix


@contextlib.contextmanager
def open_lab(matrix: Matrix, options: Options) -> Iterator[Lab]:
    runner: Runner = LocalRunner(Limits(options.timeout, options.jobs, options.memory), options.progress.say)
    catalogue = releases.catalogue(matrix.builds)
    try:
        yield Lab(runner, catalogue, options.progress, options.timeout, options.fresh, options.allow_pickle)
    finally:
        runner.close()
