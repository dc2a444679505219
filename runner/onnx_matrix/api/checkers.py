"""Opens a checker as the options say, and closes it afterwards."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from onnx_matrix.api.options import Options
from onnx_matrix.cell import Cell
from onnx_matrix.collector import releases
from onnx_matrix.execution import Limits, Runner
from onnx_matrix.execution.local import LocalRunner
from onnx_matrix.matrix import Matrix

if TYPE_CHECKING:
    from onnx_matrix.collector.checker import Checker


def open_runner(options: Options, meanwhile: Callable[[], None] | None = None, spare: int = 0) -> Runner:
    """Return the runner that the options name. On this machine it keeps `spare` more idle workers."""
    limits = Limits(options.timeout, options.jobs, options.memory)
    if options.scheduler is None:
        return LocalRunner(limits, options.progress.say, meanwhile, spare)
    from onnx_matrix.execution.cluster.access import Access
    from onnx_matrix.execution.cluster.runner import ClusterRunner

    access = Access(options.scheduler, options.tls_ca, options.tls_cert, options.tls_key, options.insecure)
    return ClusterRunner(access, limits, options.progress.say)


@contextlib.contextmanager
def open_checker(
    matrix: Matrix,
    options: Options,
    warm: Sequence[Cell] = (),
    meanwhile: Callable[[], None] | None = None,
    workers: int = 1,
) -> Iterator["Checker"]:
    """Yield a checker. `workers` for each cell in `warm` start while the rest is imported and read.

    `meanwhile` is work to do while this machine's first jobs start.
    """
    catalogue = releases.catalogue_of(matrix)
    runner = open_runner(options, meanwhile)
    try:
        runner.warm(warm, workers)
        from onnx_matrix.collector.checker import Checker

        yield Checker(
            runner,
            catalogue,
            options.progress,
            options.timeout,
            options.fresh,
            options.allow_pickle,
            matrix.metrics,
        )
    finally:
        runner.close()
