"""What tells one fault from another."""

import re
from collections.abc import Collection, Iterable, Sequence

from onnx_matrix.collector.results import Result
from onnx_matrix.diagnosis.failure import without_particulars
from onnx_matrix.reasons import Reason
from onnx_matrix.record import Record

# The members of a family share their code for shapes, indices and integers, but not their formulas.
_FAMILIES = (r"(Reduce|Arg)[A-Z]\w*", r"\w*Pool", r"(QLinear)?Conv(Integer)?", r"(QLinear)?MatMul(Integer)?")
_OF_A_FORMULA = f"{Reason.VALUES} float"
# ONNX Runtime registers some optimizers at two levels, as in LayerNormFusionL1 and LayerNormFusionL2.
_LEVEL = re.compile(r"L[12]$")
# An operator that several faults of more than one node have in common is likely their one cause.
_MAX_FAULTS_AROUND_AN_OPERATOR = 2


class Fault(Record):
    status: str
    ops: tuple[str, ...]
    """Of each node of the reduced case, but for its constants."""
    optimizers: tuple[str, ...] = ()
    is_optimised: bool = False
    """Whether the lowest level of optimisation lacks it."""
    symptom: str = ""
    """The words of an error, or the kind of a difference."""


def without_constants(ops: Iterable[str]) -> tuple[str, ...]:
    """Return the operators but for Constant, unless that leaves none: every model would have all of none."""
    return tuple(op for op in ops if op != "Constant") or ("Constant",)


def at_every_level(names: Iterable[str]) -> list[str]:
    """Return these optimizers, each with its twin at the other level, which takes over once it is off."""
    twins = {_LEVEL.sub(level, name) for name in names for level in ("L1", "L2")}
    return sorted(twins)


def symptom_of(result: Result, ops: Collection[str]) -> str:
    """Return how a result fails, in words that other models with the same fault would share."""
    if result.status == "error":
        return cause_in(result.outcome.detail, ops)
    if result.verdict.differences and result.outcome.outputs:
        difference = result.verdict.differences[0]
        value = result.outcome.outputs[0].get(difference.output)
        if difference.kind == Reason.VALUES and value and "float" in value.dtype:
            return _OF_A_FORMULA
        return difference.kind
    return result.verdict.reason


def cause_in(message: str, ops: Collection[str]) -> str:
    """Return the words of a runtime's message, without the names and numbers of one model."""
    words = re.findall("[A-Za-z]+", without_particulars(message))
    operators = {without_particulars(op).lower() for op in ops}
    return " ".join(word for word in words if word.lower() not in operators)


def original_of(fault: Fault, earlier: Sequence[Fault]) -> Fault | None:
    """Return the earlier fault of which this one is a repeat, if there is one."""
    rivals = [other for other in earlier if other.status == fault.status]
    if guilty := set(at_every_level(fault.optimizers)):
        return next((other for other in rivals if guilty & set(other.optimizers)), None)
    unnamed = [other for other in rivals if not other.optimizers]
    for other in unnamed:
        if _has_same_cause(fault, other):
            return other
    if len(fault.ops) == 1:
        return None
    for op in fault.ops:
        around = [other for other in unnamed if op in other.ops and len(other.ops) > 1]
        if len(around) >= _MAX_FAULTS_AROUND_AN_OPERATOR:
            return around[0]
    return None


def _has_same_cause(fault: Fault, other: Fault) -> bool:
    """Whether two failures of one status, with no guilty optimizer, are one fault."""
    if set(other.ops) == set(fault.ops):
        return True
    if fault.is_optimised != other.is_optimised:
        return False
    if set(other.ops) < set(fault.ops):
        return True
    if fault.symptom != other.symptom or fault.symptom == _OF_A_FORMULA:
        return False
    return fault.status == "error" or _families(fault.ops) == _families(other.ops)


def _families(ops: Sequence[str]) -> set[str]:
    return {next((family for family in _FAMILIES if re.fullmatch(family, op)), op) for op in ops}
