"""Each case's golden, from wherever the user chose."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from onnx_matrix import storage
from onnx_matrix.cases import Case, Model, Port
from onnx_matrix.cell import Build
from onnx_matrix.errors import InputError
from onnx_matrix.evidence import first_runs, recorded, witnesses
from onnx_matrix.evidence.panel import witness_of
from onnx_matrix.evidence.runner import UNOPTIMISED, EvidenceRunner
from onnx_matrix.execution import Outcome
from onnx_matrix.judging import Golden, Witness
from onnx_matrix.matrix import GoldenChoice
from onnx_matrix.values import PLAIN_FLOATS, Value, Values

NOT_MADE = Golden("missing", "No golden was made, as the run did not get that far.")
_CHUNK = 1 << 16


def own_golden(case: Case) -> Golden:
    """Return the case's expected outputs as a golden."""
    outputs = tuple(data_set.expected or {} for data_set in case.data_sets)
    witness = Witness("the expected outputs", outputs, generator=case.generator)
    return Golden("expected", "The case's expected outputs.", witness)


def golden_without_run(
    case: Case, choice: GoldenChoice, allow_pickle: bool = False, builds: Collection[Build] = ()
) -> Golden | None:
    """Return the golden if it takes no run, and None if it does.

    This is asked before any install, so that mistakes show at once. `builds` are those that the user named.
    """
    if case.has_expected and not choice.insist:
        golden = own_golden(case)
        if choice.cell:
            warning = f"{choice.cell} is not the golden of a case that has expected outputs."
            golden = replace(golden, warnings=(warning,))
        return golden
    if choice.kind == "recorded":
        return recorded.read(Path(choice.path), case, builds)
    if choice.kind == "outputs":
        return _from_file(case, choice.path, allow_pickle)
    if choice.kind == "model":
        with_model_file(case, Path(choice.path))  # only to refuse a model that does not fit
    return None


def _from_file(case: Case, path: str, allow_pickle: bool) -> Golden:
    from onnx_matrix.cases.files.reader import read_outputs

    if case.generated:
        raise InputError(f"{path} holds outputs for inputs that were not given.", "Add them with --inputs.")
    outputs = read_outputs(Path(path), case.model, storage.cached_blobs(), allow_pickle)
    if len(outputs) != len(case.data_sets):
        counts = f"{len(outputs)} sets of outputs for {len(case.data_sets)} of inputs"
        raise InputError(f"{path} has {counts}.", "Give the inputs that these outputs came from.")
    return Golden("expected", f"The outputs in {path}.", Witness(path, outputs))


def with_model_file(case: Case, path: Path) -> Case:
    """Return the case with another model file, and its inputs cast where one is the other's float16 copy."""
    from onnx_matrix.cases import models

    model = models.read(path)[0]
    _require_same_names(case, model, path)
    _require_same_types(case, model, path)
    types = {name: port.dtype for name, port in _required_inputs(model).items()}
    data_sets = tuple(
        replace(each, inputs=_cast(each.inputs, types), expected=None) for each in case.data_sets
    )
    return replace(case, model=model, data_sets=data_sets, tolerance=None)


def _required_inputs(model: Model) -> dict[str, Port]:
    return {port.name: port for port in model.inputs if not port.has_default}


def _require_same_names(case: Case, golden_model: Model, path: Path) -> None:
    """Refuse a golden's model that has other inputs than the case's, or none of its outputs."""
    case_inputs = _required_inputs(case.model)
    golden_inputs = _required_inputs(golden_model)
    if case_inputs.keys() != golden_inputs.keys():
        golden_takes = ", ".join(golden_inputs) or "nothing"
        case_takes = ", ".join(case_inputs) or "nothing"
        raise InputError(
            f"{path} takes {golden_takes}, and {case.name} takes {case_takes}.",
            "A model that serves as the golden must have the same inputs.",
        )
    case_outputs = [port.name for port in case.model.outputs]
    golden_outputs = [port.name for port in golden_model.outputs]
    if set(case_outputs).isdisjoint(golden_outputs):
        raise InputError(
            f"{path} gives {', '.join(golden_outputs)}, and {case.name} gives {', '.join(case_outputs)}.",
            "Outputs are matched by name, so a model that serves as the golden must have the same.",
        )


def _require_same_types(case: Case, golden_model: Model, path: Path) -> None:
    """Refuse a golden's model whose inputs differ from the case's in more than their float precision."""
    case_inputs = _required_inputs(case.model)
    for name, port in _required_inputs(golden_model).items():
        case_port = case_inputs[name]
        can_cast = port.kind == "tensor" and {port.dtype, case_port.dtype} <= PLAIN_FLOATS
        if port.kind != case_port.kind or (port.dtype != case_port.dtype and not can_cast):
            raise InputError(
                f"'{name}' is {port.describe()} in {path}, and {case_port.describe()} in {case.name}.",
                "The inputs of a model that serves as the golden may differ only in their float precision.",
            )


def _cast(values: Values, types: dict[str, str], may_overflow: bool = True) -> Values:
    """Return floats in the precision that `types` gives them, and everything else as it is."""
    cast = dict(values)
    for name, value in values.items():
        dtype = types.get(name, "")
        if value.dtype != dtype and {value.dtype, dtype} <= PLAIN_FLOATS:
            from onnx_matrix import arrays

            cast[name] = arrays.cast_floats(value, dtype, storage.cached_blobs(), may_overflow=may_overflow)
    return cast


def run_goldens(wanted: Sequence[tuple[Case, GoldenChoice]], evidence_runner: EvidenceRunner) -> list[Golden]:
    """Return the goldens that take a run: of a chosen cell, or automatic, on this model or another."""
    sources = [_case_to_run(case, choice) for case, choice in wanted]
    on_chosen_cells = iter(
        evidence_runner.run([(choice.cell, case) for case, choice in wanted if choice.cell])
    )
    automatic = [source for source, (_, choice) in zip(sources, wanted, strict=True) if not choice.cell]
    automatic_goldens = iter(_automatic_goldens(automatic, evidence_runner))
    goldens = []
    for source, (case, choice) in zip(sources, wanted, strict=True):
        if choice.cell:
            outcome = first_runs.without_history(choice.cell, source, next(on_chosen_cells), evidence_runner)
            golden = _from_cell(case, choice, outcome)
        else:
            golden = next(automatic_goldens)
        if _is_alone_on_products(golden, source):
            from onnx_matrix.evidence.exact_goldens import exact_if_far  # it needs numpy and protobuf

            golden = exact_if_far(source, golden, evidence_runner)
        if choice.kind == "model":
            golden = _from_model(golden, source, case, choice.path)
        goldens.append(replace(golden, warnings=_warnings(golden, case)))
    return goldens


def _automatic_goldens(cases: Sequence[Case], evidence_runner: EvidenceRunner) -> list[Golden]:
    onnx_cases = [case for case in cases if not case.model.is_ort_file]
    checked = iter(witnesses.checked_goldens(onnx_cases, evidence_runner))
    goldens = []
    for case in cases:
        goldens.append(_of_ort_file(case, evidence_runner) if case.model.is_ort_file else next(checked))
    return goldens


def _of_ort_file(case: Case, evidence_runner: EvidenceRunner) -> Golden:
    """Return ONNX Runtime's outputs alone. A witness of its graph would confirm a wrong conversion."""
    cell = evidence_runner.cell(UNOPTIMISED)
    (outcome,) = evidence_runner.run([(cell, case)])
    outcome = first_runs.without_history(cell, case, outcome, evidence_runner)
    if witness := witness_of(cell, outcome):
        return Golden("single", f"{cell} alone: no other runtime reads a .ort file.", witness, itself=cell)
    is_opened = case.model.nodes > 0
    if outcome.state == "error" and is_opened and case.generated:
        return witnesses.bad_inputs(case, str(cell), outcome)
    description = f"There is no golden: the newest ONNX Runtime gave no outputs ({outcome.state})."
    return Golden("missing", f"{description} {outcome.detail} Name one with --golden.")


def _is_alone_on_products(golden: Golden, case: Case) -> bool:
    """Whether the golden has no second witness, on a model whose MatMulNBits may round."""
    if golden.origin != "single" or "MatMulNBits" not in case.model.ops or case.model.random_nodes:
        return False
    return any(port.quantised for port in case.model.outputs)


def _case_to_run(case: Case, choice: GoldenChoice) -> Case:
    return with_model_file(case, Path(choice.path)) if choice.kind == "model" else case


def _from_cell(case: Case, choice: GoldenChoice, outcome: Outcome) -> Golden:
    if witness := witness_of(choice.cell, outcome):
        precision = outcome.ran.get("precision", "float32")
        precisions = {port.name: precision for port in case.model.outputs if precision != "float32"}
        description = f"{choice.cell}, as you chose."
        return Golden("cell", description, witness, itself=choice.cell, precisions=precisions)
    if outcome.state == "error":
        return witnesses.bad_inputs(case, str(choice.cell), outcome)
    description = f"The golden, {choice.cell}, gave no outputs ({outcome.state}): {outcome.detail}"
    return Golden("missing", description)


def _from_model(golden: Golden, source: Case, case: Case, path: str) -> Golden:
    """Turn the golden of `source`, which has the other model file, into one for `case`."""
    description = (
        f"{path}, run on {golden.description}" if golden.witness else f"{path}: {golden.description}"
    )
    return replace(
        golden,
        description=description,
        witness=_in_types_of(case, golden.witness),
        rival=_in_types_of(case, golden.rival),
        itself=golden.itself if source.model.digest == case.model.digest else None,
        drawn_by=golden.drawn_by if source.model.digest == case.model.digest else None,
        model=path,
        precisions={port.name: port.precision for port in source.model.outputs},
        quantised=tuple(port.name for port in source.model.outputs if port.quantised),
        not_random=tuple(port.name for port in source.model.outputs if not port.random),
    )


def _in_types_of(case: Case, witness: Witness | None) -> Witness | None:
    """Cast a witness's floats to the types that the case's model declares.

    A float16 copy declares float16 outputs. That is the user's intent, and not a fault of a runtime.
    A value that the copy's type cannot hold stays as it is, or the copy's overflow would look right.
    """
    if witness is None:
        return None
    types = {port.name: port.dtype for port in case.model.outputs}
    outputs = tuple(_cast(values, types, may_overflow=False) for values in witness.outputs)
    second_run = witness.second_run and _cast(witness.second_run, types, may_overflow=False)
    return replace(witness, outputs=outputs, second_run=second_run)


def _warnings(golden: Golden, case: Case) -> tuple[str, ...]:
    """Warn of a conversion that is its own golden, and of outputs that no runtime could get wrong."""
    if golden.witness is None:
        return ()
    advice = " Try real inputs with --inputs." if case.generated else ""
    warnings = []
    if case.model.is_ort_file and not golden.model:
        warnings.append(
            "The golden is a run of this same .ort file, so a fault of its conversion cannot show. "
            "Name the model that it was converted from with --golden."
        )
    for name in golden.witness.outputs[0]:
        tensors = [tensor for outputs in golden.witness.outputs for tensor in outputs[name].tensors()]
        if sameness := _describe_sameness(tensors):
            warnings.append(f"The golden's '{name}' is {sameness}, so a pass says little.{advice}")
    return tuple(warnings)


def _describe_sameness(tensors: Sequence[Value]) -> str:
    """Return "empty", "all NaN" or "X everywhere" where that holds of all the tensors, or else nothing."""
    from onnx_matrix import arrays

    if not tensors:
        return ""
    count = sum(tensor.count for tensor in tensors)
    if not count:
        return "empty"
    first = None
    all_nan = constant = True
    for tensor in tensors:
        for part in arrays.chunks(tensor, storage.cached_blobs(), _CHUNK):
            if first is None:
                first = part[0]
            all_nan = all_nan and bool((part != part).all())  # np.isnan refuses strings
            constant = constant and bool((part == first).all())
            if not all_nan and not constant:
                return ""
    if all_nan:
        return "all NaN"
    return f"{first} everywhere" if count > 1 else ""
