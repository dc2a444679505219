"""What the page's script needs. Each distinct thing is stored once, and named by its number."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, Generic, TypeVar

from onnx_matrix.collector import CaseSpec, Result, Run
from onnx_matrix.errors import StoredFileError
from onnx_matrix.judging import Difference
from onnx_matrix.judging.judge import settings_for
from onnx_matrix.reports.document import legible, tail
from onnx_matrix.reports.formats.html import error_maps
from onnx_matrix.reports.formats.html.marks import Mark, mark_of
from onnx_matrix.reports.outline import Outline, operator, urgency
from onnx_matrix.reports.text import ordered, shorten

T = TypeVar("T", bound=Hashable)

MAX_PICTURES = 1000
MAX_ELEMENTS = 1 << 29
LOG_LENGTH = 8000
ALL_LOGS_LENGTH = 8 << 20
_MAX_DIFFERENCES = 8
_MAX_DRAWN = 3
_NO_ROOM = "Not drawn, as this run has too many distinct failures. Rerun this cell with --html."
_LOG_LEFT_OUT = "Left out, as this run has too many logs. The results folder has it."


class _Numbered(dict[T, int], Generic[T]):
    def __missing__(self, key: T) -> int:
        self[key] = len(self)
        return self[key]


def of_run(outline: Outline) -> dict[str, Any]:
    run = outline.run
    series = {name: place for place, name in enumerate(dict.fromkeys(c.series for c in run.plan.cells))}
    cells = sorted(ordered(run.plan.cells), key=lambda cell: series[cell.series])
    columns = {cell: number for number, cell in enumerate(cells)}
    # The most urgent come first: to the top of the grid, and to the room for pictures and logs.
    results = sorted((*run.results, *run.golden_cells), key=lambda result: urgency(outline.tone(result)))
    names = dict.fromkeys([*(r.case for r in results if outline.tone(r) != "quiet"), *outline.subjects])
    rows = {name: [-1] * len(cells) for name in names}
    packer = _Packer(outline)
    for result in results:
        rows[result.case][columns[result.cell]] = packer.entry(result)
    emulated = {result.cell for result in results if result.outcome.emulated}
    return {
        "cases": [packer.case(outline.subjects[name]) for name in rows],
        "cells": [[legible(str(c)), legible(c.series), legible(c.version), c in emulated] for c in cells],
        "grid": list(rows.values()),
        "entries": list(packer.entries),
        "marks": list(packer.marks),
        "differences": list(packer.differences),
        "provenance": [[list(map(legible, part)) for part in parts] for parts in packer.provenance],
        "pictures": packer.pictures.drawn,
        "texts": [legible(text) for text in packer.texts],
    }


class _Packer:
    """The fields of each tuple are named in report.js."""

    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._log_room = ALL_LOGS_LENGTH
        self.texts = _Numbered[str]()
        self.marks = _Numbered[Mark]()
        self.provenance = _Numbered[tuple[tuple[str, ...], ...]]()
        self.differences = _Numbered[tuple[object, ...]]()
        self.entries = _Numbered[tuple[object, ...]]()
        self.pictures = _Pictures(outline)

    def case(self, spec: CaseSpec) -> list[object]:
        case, golden = spec.case, self._outline.run.evidence[spec.case.name].golden
        notes = " ".join([*case.notes, *golden.warnings])
        said = [operator(spec), golden.description, notes, spec.command("run")]
        sets = [self.texts[data_set.name] for data_set in case.data_sets]
        return [legible(case.name), case.model.digest[:16], sets, *(self.texts[text] for text in said)]

    def entry(self, result: Result) -> int:
        verdict, outcome = result.verdict, result.outcome
        said = verdict.reason, shorten(verdict.detail, 2000), self._outline.remark(result), self._log(result)
        differences = tuple(
            self._difference(result, difference, drawn=number < _MAX_DRAWN)
            for number, difference in enumerate(verdict.differences[:_MAX_DIFFERENCES])
        )
        return self.entries[
            self.marks[mark_of(result, self._outline)],
            self.provenance[tuple(outcome.ran), tuple(outcome.ran.values()), outcome.packages],
            differences,
            f"{verdict.largest:.2g}" if verdict.largest else "",
            *(self.texts[text] for text in said),
        ]

    def _log(self, result: Result) -> str:
        log = tail(result.outcome.log, LOG_LENGTH) if result.status != "pass" else ""
        if log and log not in self.texts:
            self._log_room -= len(log)
            return log if self._log_room >= 0 else _LOG_LEFT_OUT
        return log

    def _difference(self, result: Result, difference: Difference, drawn: bool) -> int:
        d = difference
        noise = self._outline.run.evidence[result.case].noise
        measured = noise[d.data_set].get(d.output) if noise and d.error is not None else None
        numbers = d.error, measured and measured * d.coarser, d.atol
        said = d.output + d.member, d.kind, d.detail, d.got, d.want, d.look, d.measure
        picture = self.pictures.of(result, d) if drawn and d.kind in error_maps.DRAWN_KINDS else None
        return self.differences[
            (
                *(d.data_set, d.count, d.total, d.index, picture),
                *("" if number is None else f"{number:.2g}" for number in numbers),
                *(self.texts[text] for text in said),
            )
        ]


class _Pictures:
    """Each distinct pair of tensors is read once, however many cells gave it."""

    def __init__(self, outline: Outline) -> None:
        self._run: Run = outline.run
        self._specs = outline.subjects
        self._known: dict[object, int | str | None] = {}
        self._elements = 0
        self.drawn: list[error_maps.Picture] = []

    def of(self, result: Result, difference: Difference) -> int | str | None:
        """The picture's number, or why there is none."""
        got = error_maps.tensor_at(result.outcome.outputs, difference)
        key = result.case, got, difference, result.outcome.ran.get("precision")
        if key not in self._known:
            try:
                self._known[key] = self._draw(result, difference)
            except (OSError, StoredFileError):
                self._known[key] = "Not drawn, as a tensor is missing from the results folder."
        return self._known[key]

    def _draw(self, result: Result, difference: Difference) -> int | str | None:
        if len(self.drawn) >= MAX_PICTURES or self._elements >= MAX_ELEMENTS:
            return _NO_ROOM
        spec, golden = self._specs[result.case], self._run.evidence[result.case].golden
        settings = settings_for(spec.case, spec.tolerance, self._run.blobs, golden)
        settings = replace(settings, precision=result.outcome.ran.get("precision", ""))
        got = error_maps.tensor_at(result.outcome.outputs, difference)
        # Where the golden is disputed, the difference may be from either side.
        for witness in filter(None, (golden.witness, golden.rival)):
            want = error_maps.tensor_at(witness.outputs, difference)
            if got and want and got != want and got.shape == want.shape:
                self._elements += want.count
                if picture := error_maps.draw(got, want, difference, settings):
                    self.drawn.append(picture)
                    return len(self.drawn) - 1
        return None
