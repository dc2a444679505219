"""What the page's script needs. Each distinct thing is stored once, and named by its number."""

from collections.abc import Hashable, Iterable
from typing import Any, Generic, TypeVar

import oslex

from onnx_matrix.cell import Cell
from onnx_matrix.collector.plan import CaseSpec
from onnx_matrix.collector.results import Result, Run
from onnx_matrix.host import arch_named
from onnx_matrix.judging import Difference
from onnx_matrix.printable import legible
from onnx_matrix.reports.answers.failures import explain_flags
from onnx_matrix.reports.error_maps import DRAWN_KINDS, Gallery
from onnx_matrix.reports.formats.html.marks import Mark, mark_of
from onnx_matrix.reports.messages import tail
from onnx_matrix.reports.result_view import ResultView, operator_name, urgency
from onnx_matrix.reports.text import distinct, shorten
from onnx_matrix.versions import oldest_first

T = TypeVar("T", bound=Hashable)

_MAX_LOG = 8000
_MAX_ALL_LOGS = 8 << 20
_MAX_DIFFERENCES = 8
_MAX_DRAWN = 3
_NO_RESULT = -1
_PLACE_FACTS = ("machine", "system", "via")
_LOG_LEFT_OUT = "Left out, as this run has too many logs. The results folder has it."


class _Numbered(dict[T, int], Generic[T]):
    """Gives each key the next number when it is first looked up."""

    def __missing__(self, key: T) -> int:
        self[key] = len(self)
        return self[key]


def pack(view: ResultView) -> dict[str, Any]:
    run = view.run
    cells = _columns(run)
    column_of = {cell: number for number, cell in enumerate(cells)}
    # The most urgent come first: to the top of the grid, and to the room for pictures and logs.
    results = sorted((*run.results, *run.golden_cells), key=lambda result: urgency(view.tone(result)))
    by_urgency = [result.case for result in results if view.tone(result) != "quiet"]
    rows = {case: [_NO_RESULT] * len(cells) for case in distinct([*by_urgency, *view.specs])}
    packer = _Packer(view)
    for result in results:
        rows[result.case][column_of[result.cell]] = packer.entry(result)
    cases = [packer.case(view.specs[case]) for case in rows]
    return {
        "cases": cases,
        "cells": _describe_cells(cells, results, view),
        "rerun": oslex.join(view.rerun_flags()),
        "grid": list(rows.values()),
        "entries": list(packer.entries),
        "marks": list(packer.marks),
        "differences": list(packer.differences),
        "provenance": [list(map(_all_legible, parts)) for parts in packer.provenance],
        "pictures": packer.gallery.pictures,
        "texts": _all_legible(packer.texts),
    }


def _columns(run: Run) -> list[Cell]:
    """Order the cells by series, as the plan has them, and then by age."""
    series = distinct(cell.series for cell in run.plan.cells)
    return sorted(oldest_first(run.plan.cells), key=lambda cell: series.index(cell.series))


def _describe_cells(cells: list[Cell], results: list[Result], view: ResultView) -> list[dict[str, object]]:
    """Give each cell's names, where it really ran, and its part in a qualification."""
    places: dict[Cell, set[str]] = {cell: set() for cell in cells}
    machines = {}
    emulated = {}
    for result in results:
        places[result.cell].update(result.outcome.ran.get(fact, "") for fact in _PLACE_FACTS)
        if machine := result.outcome.ran.get("machine"):
            machines[result.cell] = machine
        if result.outcome.emulated:
            emulated[result.cell] = result.outcome.emulation
    column_of = {str(cell): number for number, cell in enumerate(cells)}
    described: list[dict[str, object]] = []
    for cell in cells:
        name = str(cell)
        arch = arch_named(machines.get(cell, "")) or cell.real_arch
        described.append(
            {
                "name": legible(name),
                "quoted": legible(oslex.quote(name)),
                "series": legible(cell.series),
                "version": legible(cell.version),
                "place": legible(" ".join([cell.fixed_os or "", arch, *sorted(places[cell])])),
                "emulation": emulated.get(cell, ""),
                "isBaseline": name in view.baselines.values(),
                "baseline": column_of.get(view.baselines.get(name, "")),
            }
        )
    return described


def _all_legible(texts: Iterable[str]) -> list[str]:
    return [legible(text) for text in texts]


def _figure(number: float | None) -> str:
    return "" if number is None else f"{number:.2g}"


class _Packer:
    """Turns records into tuples of numbers. The fields of each tuple are named in report.js."""

    def __init__(self, view: ResultView) -> None:
        self._view = view
        self._log_room = _MAX_ALL_LOGS
        self.texts = _Numbered[str]()
        self.marks = _Numbered[Mark]()
        self.provenance = _Numbered[tuple[tuple[str, ...], ...]]()
        self.differences = _Numbered[tuple[object, ...]]()
        self.entries = _Numbered[tuple[object, ...]]()
        self.gallery = Gallery(view.run)

    def case(self, spec: CaseSpec) -> list[object]:
        case = spec.case
        golden = self._view.run.evidence[case.name].golden
        notes = " ".join([*case.notes, *golden.warnings])
        data_sets = self._numbers(data_set.name for data_set in case.data_sets)
        commands = spec.command("run"), spec.command("explain")
        texts = self._numbers([operator_name(spec), golden.description, notes, *commands])
        return [legible(case.name), case.model.source_digest[:16], data_sets, *texts]

    def entry(self, result: Result) -> int:
        verdict = result.verdict
        outcome = result.outcome
        # The remark on a fixed result has the baseline's figures. The page links to the baseline instead.
        remark = "" if self._view.change_kind(result) == "fixed" else self._view.remark(result)
        texts = verdict.reason, shorten(verdict.detail, 2000), remark, self._log(result)
        flags = explain_flags(result, self._view)
        differences = tuple(
            self._difference(result, difference, is_drawn=number < _MAX_DRAWN)
            for number, difference in enumerate(verdict.differences[:_MAX_DIFFERENCES])
        )
        return self.entries[
            self.marks[mark_of(result, self._view)],
            self.provenance[tuple(outcome.ran), tuple(outcome.ran.values()), outcome.packages],
            differences,
            _figure(verdict.largest or None),
            None if flags is None else self.texts[oslex.join(flags)],
            *self._numbers(texts),
        ]

    def _numbers(self, texts: Iterable[str]) -> list[int]:
        return [self.texts[text] for text in texts]

    def _log(self, result: Result) -> str:
        if result.status == "pass":
            return ""
        log = tail(result.outcome.log, _MAX_LOG)
        if not log or log in self.texts:
            return log
        self._log_room -= len(log)
        return log if self._log_room >= 0 else _LOG_LEFT_OUT

    def _difference(self, result: Result, difference: Difference, is_drawn: bool) -> int:
        picture = None
        if is_drawn and difference.kind in DRAWN_KINDS:
            picture = self.gallery.add(result, difference)
        place = difference.data_set, difference.count, difference.total, difference.index
        figures = map(_figure, (difference.error, self._noise(result, difference), difference.atol))
        texts = [
            difference.output + difference.member,
            difference.kind,
            difference.detail,
            difference.got,
            difference.want,
            difference.look,
            difference.measure,
        ]
        return self.differences[*place, picture, *figures, *self._numbers(texts)]

    def _noise(self, result: Result, difference: Difference) -> float | None:
        """Return the rounding noise to set beside a difference's error, where it was measured."""
        noise = self._view.run.evidence[result.case].noise
        if not noise or difference.error is None:
            return None
        measured = noise[difference.data_set].get(difference.output)
        return None if measured is None else difference.expected_noise(measured)
