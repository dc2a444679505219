"""Judging stored runs again, and merging several into one."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from onnx_matrix import storage
from onnx_matrix.cell import Cell
from onnx_matrix.collector.folder import EVIDENCE, OUTCOMES, RUN, TENSORS, Header, Line
from onnx_matrix.collector.plan import Plan, Subject
from onnx_matrix.collector.results import ABSENT_HARDWARE, Run, assemble, judged
from onnx_matrix.errors import StoredFileError, UsageError
from onnx_matrix.evidence import goldens
from onnx_matrix.execution import Outcome
from onnx_matrix.judging import Evidence
from onnx_matrix.storage import Blobs
from onnx_matrix.tolerance import Tolerance

_NOT_RUN = Outcome(
    "unavailable",
    reason="not-run",
    detail="No outcome is stored: its part of the run is missing or was interrupted. Run it again.",
)
Stored = tuple[Path, Header]


class _Gathered(Blobs):
    """The tensors of several runs, read where they lie."""

    def __init__(self, folders: Sequence[Path]) -> None:
        super().__init__(folders[0] / TENSORS)
        self._all = [Blobs(folder / TENSORS) for folder in folders]
        self._checked: dict[str, Path] = {}

    def has(self, name: str) -> bool:
        return any(blobs.has(name) for blobs in self._all)

    def path(self, name: str) -> Path:
        """Each is checked against its name when it is first read: these files have travelled."""
        if name not in self._checked:
            holder = next((blobs for blobs in self._all if name.isalnum() and blobs.has(name)), None)
            remedy = "Copy the whole results folder again, or run again."
            if holder is None:
                raise StoredFileError(f"{self.folder / name} is missing.", remedy)
            with holder.path(name).open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() != name:
                    raise StoredFileError(f"{holder.path(name)} is damaged.", remedy)
            self._checked[name] = holder.path(name)
        return self._checked[name]


def find_runs(paths: Sequence[Path]) -> list[Stored]:
    """A path is a run's folder, or a folder of them. Of those, the newest counts, with all its parts."""
    found: dict[Path, Stored] = {}
    for path in paths:
        named = [(path, storage.load(path / RUN, Header))] if (path / RUN).is_file() else _newest_in(path)
        found |= {run[0].resolve(): run for run in named}
    return sorted(found.values(), key=lambda run: run[1].started)


def _newest_in(root: Path) -> list[Stored]:
    # Downloaded CI artifacts put each part one level further down.
    folders = [file.parent for pattern in (f"*/{RUN}", f"*/*/{RUN}") for file in root.glob(pattern)]
    if not folders:
        raise UsageError(f"{root} holds no run.", "Make one with `onnx-matrix run`, or name its folder.")
    runs, unreadable = [], {}
    for folder in folders:
        try:
            runs.append((folder, storage.load(folder / RUN, Header)))
        except StoredFileError as error:
            unreadable[folder.name] = error
    runs.sort(key=lambda run: run[1].started)
    chosen = runs[-1:]
    if chosen and chosen[0][1].part:
        chosen = [run for run in runs if run[1].part and run[1].fingerprint == chosen[0][1].fingerprint]
    for name, failure in unreadable.items():
        # Only a run whose name dates it before a whole run that is sound can be passed over.
        if not (
            chosen and not chosen[0][1].part and _stamp(name) and _stamp(name) < _stamp(chosen[0][0].name)
        ):
            raise failure
    return chosen


def _stamp(folder_name: str) -> str:
    found = re.match(r"\d{8}-\d{6}", folder_name)
    return found[0] if found else ""


def collect(runs: Sequence[Stored], override: Tolerance) -> Run:
    plan = _merged_plan(runs)
    outcomes: dict[tuple[str, str], list[Outcome]] = {}
    evidence: dict[str, Evidence] = {}
    wanted: dict[str, dict[Cell, None]] = defaultdict(dict)
    for folder, header in runs:
        for key, later in _outcomes(folder).items():
            outcomes[key] = _merged(outcomes[key], later) if key in outcomes else later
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


def _merged(earlier: list[Outcome], later: list[Outcome]) -> list[Outcome]:
    """The later run of one case on one cell counts, unless it only shows that the hardware differs."""
    if later[0].reason in ABSENT_HARDWARE:
        return earlier
    hardware = [(side[0].ran.get("cpu"), side[0].ran.get("gpu")) for side in (earlier, later)]
    # As repeats, a pass on one machine cannot hide a fault on another.
    return [*later, *earlier] if earlier[0].ran and later[0].ran and hardware[0] != hardware[1] else later


def _with_repeats(stored: list[Outcome], plan: Plan) -> list[Outcome]:
    return stored if len(stored) >= plan.repeat else [_NOT_RUN]


def _outcomes(folder: Path) -> dict[tuple[str, str], list[Outcome]]:
    found: dict[tuple[str, str], list[Outcome]] = defaultdict(list)
    if (folder / OUTCOMES).exists():
        with (folder / OUTCOMES).open("rb") as lines:
            # A last line with no end was being written when the run was killed.
            for number, text in enumerate(lines, 1):
                if text.endswith(b"\n"):
                    line = storage.decode(text, Line, f"{folder / OUTCOMES}:{number}")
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
    return "their tolerances, goldens, builds or expectations differ"
