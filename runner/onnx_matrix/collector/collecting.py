"""Judging stored runs again, and merging several into one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from onnx_matrix import storage
from onnx_matrix.cell import Cell
from onnx_matrix.collector.folder import EVIDENCE, OUTCOMES, RUN, TENSORS, Header, Line
from onnx_matrix.collector.plan import Plan, Subject
from onnx_matrix.collector.results import Run, assemble, judged
from onnx_matrix.errors import StoredFileError, UsageError
from onnx_matrix.evidence import goldens
from onnx_matrix.execution import Outcome
from onnx_matrix.judging import Evidence
from onnx_matrix.storage import Blobs
from onnx_matrix.tolerance import Tolerance

_NOT_RUN = Outcome(
    "unavailable",
    reason="not-run",
    detail="No outcome is stored: its part of the run is missing or was interrupted.",
)
Stored = tuple[Path, Header]


class _Gathered(Blobs):
    """The tensors of several runs, read where they lie."""

    def __init__(self, folders: Sequence[Path]) -> None:
        super().__init__(folders[0] / TENSORS)
        self._all = [Blobs(folder / TENSORS) for folder in folders]

    def has(self, name: str) -> bool:
        return any(blobs.has(name) for blobs in self._all)

    def path(self, name: str) -> Path:
        holder = next((blobs for blobs in self._all if name.isalnum() and blobs.has(name)), None)
        if holder is None:
            raise StoredFileError(
                f"{self.folder / name} is missing.", "Copy the whole results folder, or run again."
            )
        return holder.path(name)


def find_runs(paths: Sequence[Path]) -> list[Stored]:
    """A path is a run's folder, or a folder of them. Of those, the newest counts, with all its parts."""
    found: list[Stored] = []
    for path in paths:
        if (path / RUN).is_file():
            found.append((path, storage.load(path / RUN, Header)))
            continue
        # Downloaded CI artifacts put each part one level further down.
        files = [*path.glob(f"*/{RUN}"), *path.glob(f"*/*/{RUN}")]
        if not files:
            raise UsageError(f"{path} holds no run.", "Make one with `onnx-matrix run`, or name its folder.")
        runs = sorted(
            ((file.parent, storage.load(file, Header)) for file in files), key=lambda run: run[1].started
        )
        newest = runs[-1][1]
        parts = [run for run in runs if run[1].part and run[1].fingerprint == newest.fingerprint]
        found += parts if newest.part else runs[-1:]
    return sorted(found, key=lambda run: run[1].started)


def collect(runs: Sequence[Stored], override: Tolerance) -> Run:
    """Where two runs hold the same case and cell, the later counts."""
    plan = _merged_plan(runs)
    outcomes: dict[tuple[str, str], list[Outcome]] = {}
    evidence: dict[str, Evidence] = {}
    wanted: dict[str, dict[Cell, None]] = defaultdict(dict)
    for folder, header in runs:
        outcomes |= _outcomes(folder)
        for subject in header.plan.subjects:
            wanted[subject.case.name] |= dict.fromkeys(header.plan.cells)
        stored = storage.load(folder / EVIDENCE, dict[str, Evidence]) if (folder / EVIDENCE).exists() else {}
        for name, entry in stored.items():
            earlier = evidence.get(name)
            golden = earlier.golden if earlier and not entry.golden.witness else entry.golden
            evidence[name] = Evidence(golden, entry.noise or (earlier and earlier.noise) or None)
    plan = replace(
        plan, subjects=tuple(replace(s, tolerance=override.over(s.tolerance)) for s in plan.subjects)
    )
    blobs = _Gathered([folder for folder, _ in runs])
    found = []
    for subject in plan.subjects:
        name = subject.case.name
        own = subject.case.has_expected and not subject.golden.insist
        evidence.setdefault(name, Evidence(goldens.own_golden(subject.case) if own else goldens.NOT_MADE))
        by_cell = {cell: _with_repeats(outcomes.get((name, str(cell)), []), plan) for cell in wanted[name]}
        found += judged(subject, evidence[name], by_cell, blobs)
    return assemble(plan, found, evidence, blobs, runs[0][0] if len(runs) == 1 else None)


def _with_repeats(stored: list[Outcome], plan: Plan) -> list[Outcome]:
    return stored if len(stored) >= plan.repeat else [_NOT_RUN]


def _outcomes(folder: Path) -> dict[tuple[str, str], list[Outcome]]:
    found: dict[tuple[str, str], list[Outcome]] = defaultdict(list)
    if (folder / OUTCOMES).exists():
        with (folder / OUTCOMES).open("rb") as lines:
            # A last line with no end was being written when the run was killed.
            for text in filter(lambda text: text.endswith(b"\n"), lines):
                line = storage.decode(text, Line, folder / OUTCOMES)
                found[line.case, line.cell].append(line.outcome)
    return found


def _merged_plan(runs: Sequence[Stored]) -> Plan:
    parts = [run for run in runs if run[1].part]
    for folder, header in parts:
        if header.fingerprint != parts[0][1].fingerprint:
            difference = _difference(header.plan, parts[0][1].plan)
            raise StoredFileError(
                f"{folder} and {parts[0][0]} are parts of different runs: {difference}.",
                "Run every part from the same matrix, models and inputs.",
            )
    subjects: dict[str, tuple[Path, Subject]] = {}
    for folder, header in runs:
        for subject in header.plan.subjects:
            first, known = subjects.get(subject.case.name, (folder, subject))
            if known.content() != subject.content():
                raise StoredFileError(
                    f"'{subject.case.name}' has another model or other data in {folder} than in {first}.",
                    "Collect these runs separately.",
                )
            subjects[subject.case.name] = (folder, subject)
    plans = list({header.fingerprint: header.plan for _, header in runs}.values())
    required = {cell for plan in plans for cell in set(plan.cells) - set(plan.optional)}
    cells = tuple(dict.fromkeys(cell for plan in plans for cell in plan.cells))
    return Plan(
        tuple(subject for _, subject in subjects.values()),
        cells,
        tuple(cell for cell in cells if cell not in required),
        tuple(expectation for plan in plans for expectation in plan.expect),
        min(plan.repeat for plan in plans),
    )


def _difference(one: Plan, other: Plan) -> str:
    if odd := set(map(str, one.cells)) ^ set(map(str, other.cells)):
        return f"only one has {min(odd)}"
    contents = [{(s.case.name, s.content()) for s in plan.subjects} for plan in (one, other)]
    if changed := contents[0] ^ contents[1]:
        return f"the model or the data of '{min(changed)[0]}' differs"
    return "their tolerances, goldens or expectations differ"
