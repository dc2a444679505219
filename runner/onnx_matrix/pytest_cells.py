"""A matrix file as pytest sees it: one test for each cell."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from onnx_matrix import scope
from onnx_matrix.api import assertions, selection
from onnx_matrix.api.options import Options
from onnx_matrix.api.run import run
from onnx_matrix.collector.results import Run
from onnx_matrix.errors import MatrixError
from onnx_matrix.reports.result_view import ResultView


class MatrixFile(pytest.File):
    def collect(self) -> Iterator["CellTest"]:
        try:
            with scope.opened():
                cells = selection.require_cells(selection.select(self.path, (), Options()))
        except MatrixError as error:
            raise self.CollectError(str(error)) from None
        for cell in cells:
            yield CellTest.from_parent(self, name=str(cell))


class CellTest(pytest.Item):
    """Runs every case on one cell, as a part that `collect` can merge. It passes only if each case does."""

    def runtest(self) -> None:
        options = Options(results=self.config.invocation_params.dir / "results")
        finished = run(self.path, options=options, cell=self.name)
        if finished.exit_code:
            raise _Unexpected(assertions.report(finished))
        if not finished.results:
            pytest.skip("The cell is the golden, so nothing was compared.")
        if all(result.excused for result in finished.results):
            pytest.skip(f"The cell is optional. {finished.results[0].verdict.detail}")
        if known := _known_failures(finished):
            pytest.xfail(known)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, _Unexpected | MatrixError):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        # Where a test's id ends in this title, -v prints each dot of it as `::`.
        return self.path, 0, f"cell {self.name}"


class _Unexpected(Exception):
    """Holds the report of a cell that has a finding, or was not wholly checked."""


def _known_failures(finished: Run) -> str:
    """Return a sentence for each case that does not pass, as the matrix expects."""
    view = ResultView(finished)
    known = [result for result in finished.results if result.status != "pass"]
    return " ".join(f"{result.case}: {view.label(result)}. {view.remark(result)}".strip() for result in known)
