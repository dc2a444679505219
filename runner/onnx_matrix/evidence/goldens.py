"""Each case's golden, from wherever the user chose."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from onnx_matrix import storage
from onnx_matrix.cases import Case
from onnx_matrix.errors import InputError
from onnx_matrix.evidence import recorded, witnesses
from onnx_matrix.evidence.runner import EvidenceRunner
from onnx_matrix.execution import Outcome
from onnx_matrix.judging import Golden, Witness
from onnx_matrix.matrix import GoldenChoice
from onnx_matrix.values import PLAIN_FLOATS, Values

NOT_MADE = Golden("missing", "No golden was made, as the run did not get that far.")


def own_golden(case: Case) -> Golden:
    outputs = tuple(data_set.expected or {} for data_set in case.data_sets)
    return Golden("expected", "The case's expected outputs.", Witness("the expected outputs", outputs))


def stored_golden(case: Case, choice: GoldenChoice, allow_pickle: bool = False) -> Golden | None:
    """The golden, where it takes no run. Asked before any install, so that mistakes show at once."""
    if case.has_expected and not choice.insist:
        ignored = (
            (f"{choice.cell} is not the golden of a case that has expected outputs.",) if choice.cell else ()
        )
        return replace(own_golden(case), warnings=ignored)
    if choice.kind == "recorded":
        return recorded.read(Path(choice.path), case)
    if choice.kind == "model":
        other_case(case, Path(choice.path))
    if choice.kind != "outputs":
        return None
    from onnx_matrix.cases.files.reader import read_outputs

    if case.generated:
        raise InputError(
            f"{choice.path} holds outputs for inputs that were not given.", "Add them with --inputs."
        )
    outputs = read_outputs(Path(choice.path), case.model, storage.cached_blobs(), allow_pickle)
    if len(outputs) != len(case.data_sets):
        counts = f"{len(outputs)} sets of outputs for {len(case.data_sets)} of inputs"
        raise InputError(f"{choice.path} has {counts}.", "Give the inputs that these outputs came from.")
    return Golden("expected", f"The outputs in {choice.path}.", Witness(choice.path, outputs))


def other_case(case: Case, path: Path) -> Case:
    """Another model file on this case's inputs, cast where one is the other's float16 copy."""
    from onnx_matrix.cases import models

    model = models.read(path)[0]
    ours, theirs = (
        {port.name: port for port in m.inputs if not port.has_default} for m in (case.model, model)
    )
    if ours.keys() != theirs.keys():
        its, own = (", ".join(names) or "nothing" for names in (theirs, ours))
        raise InputError(
            f"{path} takes {its}, and {case.name} takes {own}.",
            "A model that serves as the golden must have the same inputs.",
        )
    if not {port.name for port in model.outputs} & {port.name for port in case.model.outputs}:
        its, own = (", ".join(port.name for port in m.outputs) for m in (model, case.model))
        raise InputError(
            f"{path} gives {its}, and {case.name} gives {own}.",
            "Outputs are matched by name, so a model that serves as the golden must have the same.",
        )
    for name, port in theirs.items():
        own_port = ours[name]
        if port.kind != own_port.kind or not (
            port.dtype == own_port.dtype
            or (port.kind == "tensor" and {port.dtype, own_port.dtype} <= PLAIN_FLOATS)
        ):
            raise InputError(
                f"'{name}' is {port.describe()} in {path}, and {own_port.describe()} in {case.name}.",
                "The inputs of a model that serves as the golden may differ only in their float precision.",
            )
    types = {name: port.dtype for name, port in theirs.items()}
    data_sets = tuple(replace(d, inputs=_cast(d.inputs, types), expected=None) for d in case.data_sets)
    return replace(case, model=model, data_sets=data_sets, tolerance=None)


def _cast(values: Values, types: dict[str, str], may_overflow: bool = True) -> Values:
    """Floats in the precision that `types` gives them; everything else as it is."""
    cast = dict(values)
    for name, value in values.items():
        dtype = types.get(name, "")
        if value.dtype != dtype and {value.dtype, dtype} <= PLAIN_FLOATS:
            from onnx_matrix import arrays

            cast[name] = arrays.cast_floats(value, dtype, storage.cached_blobs(), may_overflow=may_overflow)
    return cast


def run_goldens(wanted: Sequence[tuple[Case, GoldenChoice]], evidence_runner: EvidenceRunner) -> list[Golden]:
    """The goldens that take a run."""
    sources = [other_case(case, Path(c.path)) if c.kind == "model" else case for case, c in wanted]
    named = iter(evidence_runner.run([(choice.cell, case) for case, choice in wanted if choice.cell]))
    automatic = [source for source, (_, choice) in zip(sources, wanted, strict=True) if not choice.cell]
    checked = iter(witnesses.checked_goldens(automatic, evidence_runner))
    goldens = []
    for source, (case, choice) in zip(sources, wanted, strict=True):
        golden = _from_cell(case, choice, next(named)) if choice.cell else next(checked)
        if choice.kind == "model":
            golden = _from_model(golden, source, case, choice.path)
        goldens.append(replace(golden, warnings=_warnings(golden, case)))
    return goldens


def _from_cell(case: Case, choice: GoldenChoice, outcome: Outcome) -> Golden:
    if witness := witnesses.witness_of(choice.cell, outcome):
        precision = outcome.ran.get("precision", "float32")
        precisions = {port.name: precision for port in case.model.outputs if precision != "float32"}
        return Golden(
            "cell", f"{choice.cell}, as you chose.", witness, itself=choice.cell, precisions=precisions
        )
    if outcome.state == "error":
        return witnesses.bad_inputs(case, str(choice.cell), outcome)
    return Golden(
        "missing", f"The golden, {choice.cell}, gave no outputs ({outcome.state}): {outcome.detail}"
    )


def _from_model(golden: Golden, source: Case, case: Case, path: str) -> Golden:
    # A float16 copy declares float16 outputs. That is the user's intent, and not a fault of a runtime.
    # A value that the copy's type cannot hold stays as it is, or the copy's overflow would look right.
    types = {port.name: port.dtype for port in case.model.outputs}
    witness, rival = (
        side and replace(side, outputs=tuple(_cast(outputs, types, False) for outputs in side.outputs))
        for side in (golden.witness, golden.rival)
    )
    return replace(
        golden,
        description=f"{path}, run on {golden.description}" if witness else f"{path}: {golden.description}",
        witness=witness,
        rival=rival,
        itself=golden.itself if source.model.digest == case.model.digest else None,
        model=path,
        precisions={port.name: port.precision for port in source.model.outputs},
        quantised=tuple(port.name for port in source.model.outputs if port.quantised),
    )


def _warnings(golden: Golden, case: Case) -> tuple[str, ...]:
    """Outputs that would look the same whatever the runtime did."""
    import numpy as np

    from onnx_matrix import arrays

    if golden.witness is None:
        return ()
    warnings = []
    for name in golden.witness.outputs[0]:
        tensors = [tensor for outputs in golden.witness.outputs for tensor in outputs[name].tensors()]
        parts = (
            part for tensor in tensors for part in arrays.chunks(tensor, storage.cached_blobs(), 1 << 16)
        )
        first, all_nan, constant = None, True, True
        for part in parts:
            first = part[0] if first is None else first
            all_nan, constant = (
                all_nan and bool(np.all(part != part)),
                constant and bool(np.all(part == first)),
            )
            if not (all_nan or constant):
                break
        count = sum(tensor.count for tensor in tensors)
        if tensors and (all_nan or (constant and count > 1)):
            what = "empty" if not count else "all NaN" if all_nan else f"{first} everywhere"
            advice = " Try real inputs with --inputs." if case.generated else ""
            warnings.append(f"The golden's '{name}' is {what}, so a pass says little.{advice}")
    return tuple(warnings)
