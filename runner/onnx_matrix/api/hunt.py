"""`hunt`: generate models, and report each distinct fault of a cell once."""

import contextlib
import math
import os
import secrets
from dataclasses import fields, replace
from pathlib import Path

from onnx_matrix import scope, storage
from onnx_matrix.api import report_files, selection
from onnx_matrix.api.checkers import open_runner
from onnx_matrix.api.options import Options
from onnx_matrix.api.selection import Paths
from onnx_matrix.api.specs import load_specs, settle_specs
from onnx_matrix.cell import Cell
from onnx_matrix.collector import releases
from onnx_matrix.collector.plan import CaseSpec, command_line
from onnx_matrix.collector.progress import Progress
from onnx_matrix.collector.results import Run, expectations
from onnx_matrix.errors import Unavailable, UsageError
from onnx_matrix.execution import Runner
from onnx_matrix.execution.outcome import DEFAULT_TIMEOUT
from onnx_matrix.hunts.records import DEFAULT_SECONDS, Hunt
from onnx_matrix.judging import FAILING
from onnx_matrix.matrix import Matrix
from onnx_matrix.record import Record

_MAX_RANDOM_SEED = 1_000_000
# Disputes are frequent in a hunt, so the workers that settle them are kept too.
_FURTHER_WITNESSES = 5
_OPTIONS = (
    *("seed", "build", "plan", "timeout", "memory", "jobs", "results", "html", "junit", "markdown"),
    *("scheduler", "tls_ca", "tls_cert", "tls_key", "insecure", "progress"),
)


class Length(Record):
    """The limits that the user set. A hunt ends at whichever comes first."""

    seconds: float | None = None
    models: int | None = None

    def __post_init__(self) -> None:
        if self.seconds is not None and not 0 < self.seconds < math.inf:
            raise UsageError(f"--seconds cannot be {self.seconds:g}.", "Give a number above 0.")
        if self.models is not None and self.models < 1:
            raise UsageError(f"--models cannot be {self.models}.", "Give a whole number above 0.")

    @property
    def time_limit(self) -> float:
        if self.seconds:
            return self.seconds
        return math.inf if self.models else DEFAULT_SECONDS

    def words(self) -> list[str]:
        words = []
        if self.time_limit < math.inf:
            words += ["--seconds", f"{self.time_limit:g}"]
        if self.models:
            words += ["--models", str(self.models)]
        return words

    def __str__(self) -> str:
        limits = []
        if self.time_limit < math.inf:
            limits.append(f"{self.time_limit:g} s")
        if self.models:
            limits.append(f"{self.models:,} models")
        return " or ".join(limits)


def hunt(
    on: str,
    options: Options | None = None,
    *,
    seconds: float | None = None,
    models: int | None = None,
    matrix: str | os.PathLike[str] | None = None,
    known: Paths = (),
) -> Hunt:
    """Screen generated models on one cell, and write a bundle for each distinct fault.

    It ends after `seconds` or `models`, whichever comes first, and with neither after a minute.
    Faults that `matrix` expects on the cell, or that the cases in `known` have, are only counted.
    """
    from onnx_matrix.reports.answers.hunt import document

    options = options or Options()
    found, run = hunt_with_run(on, options, Length(seconds, models), matrix, known)
    report_files.write(options, lambda: document(found, run))
    if not found.finished:
        raise KeyboardInterrupt
    return found


@scope.opened()
def hunt_with_run(
    on: str | None, options: Options, length: Length, file: str | os.PathLike[str] | None, known: Paths
) -> tuple[Hunt, Run]:
    """Do as `hunt` does, and also return the findings' run. An interrupt gives an unfinished hunt."""
    if not on:
        raise UsageError("No cell was named.", "Add the one to search, as in --on ort@latest.")
    _check(options, file)
    storage.keep_no_outcomes()
    seed = secrets.randbelow(_MAX_RANDOM_SEED) if options.seed is None else options.seed
    options = replace(options, seed=None)  # elsewhere it is the seed of a case's inputs
    matrix = selection.file_or_empty(os.fspath(file) if file else None, on, options)
    cell = releases.catalogue_of(matrix).cell(on)
    matrix = _with_known_cases(matrix, cell, selection.as_strings(known))
    specs = load_specs(matrix, options)
    words = [*_flags(matrix, options), "--on", str(cell), *length.words()]
    for path in selection.as_strings(known):
        words += ["--known", path]
    with contextlib.closing(open_runner(options, spare=_FURTHER_WITNESSES)) as runner:
        runner.warm([cell])
        return _search(words, seed, cell, length, matrix, specs, runner, options)


def _search(
    words: list[str],
    seed: int,
    cell: Cell,
    length: Length,
    matrix: Matrix,
    known: tuple[CaseSpec, ...],
    runner: Runner,
    options: Options,
) -> tuple[Hunt, Run]:
    """Prepare the hunt and make it. `words` are its arguments, but for the seed."""
    from onnx_matrix.collector.checker import Checker
    from onnx_matrix.hunts.clock import Clock, TimedRunner
    from onnx_matrix.hunts.folder import HuntFolder
    from onnx_matrix.hunts.hunter import Hunter
    from onnx_matrix.hunts.preparation import rehearse, support_of
    from onnx_matrix.hunts.screen import Screener

    progress = options.progress
    clock = Clock()
    timed_runner = TimedRunner(runner, clock, options.timeout)
    # It reports no progress, as its runs are far too many to tell of.
    checker = Checker(
        timed_runner, releases.catalogue_of(matrix), Progress(), options.timeout, metrics=matrix.metrics
    )
    screener = Screener(runner, options.timeout, options.jobs)
    folder = HuntFolder(Path(options.results), checker, cell, _flags(matrix, options))
    command = command_line("hunt", *words, "--seed", str(seed))
    next_hunt = command_line("hunt", *words, "--known", str(folder.path))
    record = Hunt(str(cell), seed, str(folder.path), command, next_hunt)
    hunter = Hunter(record, cell, checker, screener, clock, folder, progress)
    folder.save(hunter.record())
    problem = ""
    is_finished = True
    try:
        support = support_of(screener, cell)  # first, so that no golden is made for an unavailable cell
        hang_seconds = rehearse(checker, cell)
        if known:
            progress.say("Checking the known faults")
            hunter.learn(settle_specs(known, matrix, checker))
        if options.timeout == DEFAULT_TIMEOUT:
            timed_runner.timeout = hang_seconds
        progress.say(f"Hunting on {cell} for {length}, with seed {seed}")
        hunter.search(support, length.time_limit, length.models)
    except Unavailable as cause:
        problem = cause.detail
    except KeyboardInterrupt:
        is_finished = False
    finally:
        progress.end()
    record = replace(hunter.record(), problem=problem, finished=is_finished)
    folder.save(record)
    return record, folder.record_run()


def _flags(matrix: Matrix, options: Options) -> tuple[str, ...]:
    """Return the words that give another command the same builds and limits."""
    return (matrix.path, *options.words()) if matrix.path else options.words()


def _check(options: Options, file: str | os.PathLike[str] | None) -> None:
    """Refuse what a hunt cannot use, before anything is installed."""
    if options.seed is not None and options.seed < 0:
        raise UsageError(f"--seed cannot be {options.seed}.", "Give a whole number, 0 or more.")
    if file and not selection.is_matrix(file):
        raise UsageError(
            f"{file} is no matrix, and a hunt makes its own models.",
            f"If it holds faults that you know of, write --known {file}.",
        )
    defaults = Options()
    for name in (field.name for field in fields(Options)):
        if name not in _OPTIONS and getattr(options, name) != getattr(defaults, name):
            raise UsageError(f"A hunt has no use for the option `{name}`.", "Leave it out.")


def _with_known_cases(matrix: Matrix, cell: Cell, paths: list[str]) -> Matrix:
    """Return the matrix with only the cases that it expects to fail on the cell, and those in `paths`."""
    from onnx_matrix.hunts.known_faults import cases_in

    expected = expectations(matrix.expect, [cell])
    names = {name for (name, _), expectation in expected.items() if expectation.status in FAILING}
    cases = [entry for entry in matrix.cases if entry.source.name in names]
    for path in paths:
        if not path:
            raise UsageError("--known was given an empty name.", "Name a hunt's folder, or one of cases.")
        if selection.is_matrix(path):
            raise UsageError(f"--known takes folders, and {path} is a matrix.", "Name it without the flag.")
        cases += selection.entries_for(cases_in(Path(path).expanduser()), Matrix())
    return replace(matrix, cases=tuple(cases), narrowed=True, passed_over=())
