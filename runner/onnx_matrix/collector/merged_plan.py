"""The one plan of several stored runs, and the refusal of runs that do not belong together."""

from collections.abc import Sequence
from dataclasses import replace

from onnx_matrix.cases import Case
from onnx_matrix.cell import Cell
from onnx_matrix.collector.plan import CaseSpec, Plan
from onnx_matrix.collector.stored_runs import StoredRun
from onnx_matrix.errors import StoredFileError
from onnx_matrix.judging import Golden
from onnx_matrix.tolerance import Tolerance
from onnx_matrix.values import Values

_SEPARATELY = "Collect these runs separately."


def merge_plans(runs: Sequence[StoredRun], override: Tolerance) -> Plan:
    _require_parts_of_one_run([run for run in runs if run.header.part])
    specs: dict[str, tuple[StoredRun, CaseSpec]] = {}
    for run in runs:
        for stored in run.header.plan.subjects:
            stated = override.for_outputs(stored.case.model.output_names)
            spec = replace(stored, tolerance=stated.over(stored.tolerance))
            if spec.case.name in specs:
                other_run, other = specs[spec.case.name]
                _require_same_spec(spec, run, other_run, other)
            specs[spec.case.name] = (run, spec)
    plans = {run.header.fingerprint: run.header.plan for run in runs}.values()
    # A cell is known by its name: the path of its build can differ from machine to machine.
    cells: dict[str, Cell] = {}
    required = set()
    for plan in plans:
        cells |= {str(cell): cell for cell in plan.cells}
        required |= set(map(str, plan.cells)) - set(map(str, plan.optional))
    return Plan(
        subjects=tuple(spec for _, spec in specs.values()),
        cells=tuple(cells.values()),
        optional=tuple(cell for name, cell in cells.items() if name not in required),
        expect=tuple(expectation for plan in plans for expectation in plan.expect),
        repeat=min(plan.repeat for plan in plans),
    )


def require_one_golden(spec: CaseSpec, by_run: dict[StoredRun, Golden]) -> None:
    """Refuse a golden from a file that differs between runs. A computed one may differ by machine."""
    if spec.golden.kind not in ("recorded", "outputs") or not by_run:
        return
    first = next(iter(by_run))
    for run, golden in by_run.items():
        if golden_outputs(golden) != golden_outputs(by_run[first]):
            raise _conflict(spec, "another golden", run, first, _SEPARATELY)


def has_own_golden(spec: CaseSpec) -> bool:
    return spec.case.has_expected and not spec.golden.insist


def golden_outputs(golden: Golden) -> list[tuple[Values, ...]]:
    return [side.outputs for side in (golden.witness, golden.rival) if side]


def _require_same_spec(spec: CaseSpec, run: StoredRun, other_run: StoredRun, other: CaseSpec) -> None:
    if spec.content() != other.content():
        _require_same_tokens(run, other_run)
        raise _conflict(spec, "another model or other data", run, other_run, _SEPARATELY)
    if _rules(spec) != _rules(other):
        remedy = "Collect these runs separately, or give them one tolerance with --atol and --rtol."
        raise _conflict(spec, "another tolerance", run, other_run, remedy)
    if _golden_choice(spec) != _golden_choice(other):
        raise _conflict(spec, "another golden", run, other_run, _SEPARATELY)


def _rules(spec: CaseSpec) -> list[object]:
    """Return what each output is held to. A data.json counts only where no limit is stated."""
    rules = [spec.tolerance.rule(port.name) for port in spec.case.model.outputs]
    own_limits = [spec.tolerance.names_limits_for(port.name) for port in spec.case.model.outputs]
    needs_data_json = not all(rule.is_stated for rule in rules)
    return [rules, own_limits, spec.case.tolerance if needs_data_json else None]


def _golden_choice(spec: CaseSpec) -> tuple[str, str]:
    """Return the choice without its path, which differs from machine to machine."""
    if has_own_golden(spec):
        return "expected", ""
    return spec.golden.kind, str(spec.golden.cell)


def _conflict(spec: CaseSpec, what: str, run: StoredRun, other: StoredRun, remedy: str) -> StoredFileError:
    return StoredFileError(f"'{spec.case.name}' has {what} in {run.folder} than in {other.folder}.", remedy)


def _require_parts_of_one_run(parts: Sequence[StoredRun]) -> None:
    for part in parts:
        if part.header.fingerprint != parts[0].header.fingerprint:
            _require_same_tokens(part, parts[0])
            difference = _difference(part.header.plan, parts[0].header.plan)
            raise StoredFileError(
                f"{part.folder} and {parts[0].folder} are parts of different runs: {difference}.",
                "Run every part from the same matrix, models and inputs.",
            )


def _require_same_tokens(run: StoredRun, other_run: StoredRun) -> None:
    """Refuse runs that began a decoder's rollout alike, and then gave it other tokens."""
    others = {spec.case.name: spec.case for spec in other_run.header.plan.subjects}
    for spec in run.header.plan.subjects:
        if spec.case.name in others and (step := _first_other_token(spec.case, others[spec.case.name])):
            remedy = (
                "Each run chooses the tokens, and a near tie can fall otherwise on another machine. "
                "Record a golden with `onnx-matrix golden`, which holds them, and give it to every run."
            )
            raise _conflict(spec, f"another token for {step}", run, other_run, remedy)


def _first_other_token(case: Case, other: Case) -> str | None:
    """Return the first step in which two rollouts of one model differ, if only its token does."""
    from onnx_matrix.cases.rollouts.roles import roles_of

    is_same_model = case.model.source_digest == other.model.source_digest
    if not case.rollout or case.rollout != other.rollout or not is_same_model:
        return None
    roles = roles_of(case.model, case.rollout)
    for step, other_step in zip(case.data_sets, other.data_sets, strict=False):
        differing = [name for name, value in step.inputs.items() if value != other_step.inputs.get(name)]
        if differing:
            is_chosen = roles.logits and step.is_later_step and differing == [roles.tokens]
            return step.name if is_chosen else None
    return None


def _difference(one: Plan, other: Plan) -> str:
    if odd := set(map(str, one.cells)) ^ set(map(str, other.cells)):
        return f"only one has {min(odd)}"
    if changed := _contents(one) ^ _contents(other):
        return f"the model or the data of '{min(changed)[0]}' differs"
    return "their tolerances, goldens, builds or expectations differ"


def _contents(plan: Plan) -> set[tuple[str, str]]:
    return {(spec.case.name, spec.content()) for spec in plan.subjects}
