"""Holds the values of the user's own metrics to their limits. The values are measured elsewhere."""

import sys
from collections.abc import Sequence
from dataclasses import replace

from onnx_matrix import storage
from onnx_matrix.cases import Case
from onnx_matrix.judging import sentences
from onnx_matrix.judging.settings import CompareSettings
from onnx_matrix.judging.verdict import Difference, Measurement, MetricValue, Verdict
from onnx_matrix.reasons import Reason
from onnx_matrix.values import Values

_NOT_STORED = Measurement(problem="has no stored value for these outputs, and only a run calls it")
_MAX_NAMED = 3


def key(
    metric: str, output: str, data_set: int, got: Sequence[Values], want: Sequence[Values], inputs: Values
) -> str:
    """Return the key of a metric's measurement of one output in the data set that has these inputs."""
    arguments = (metric, got[data_set][output], want[data_set][output], inputs)
    if not any(value.kind == "carried" for value in inputs.values()):
        return storage.digest(*arguments)
    # A later step's records hold neither its state nor the entries that earlier steps added.
    earlier = [_earlier_entries(side, data_set, output) for side in (got, want)]
    return storage.digest(*arguments, data_set, earlier)


def _earlier_entries(steps: Sequence[Values], step: int, output: str) -> list[str]:
    """Return the blobs of all that a step of a rollout added this output's new entries to."""
    blobs = []
    while steps[step][output].is_addition:
        step -= 1
        blobs.append(steps[step][output].blob)
    return blobs


def look_up(
    output: str, data_set: int, got: Sequence[Values], want: Sequence[Values], settings: CompareSettings
) -> MetricValue:
    """Return what the output's metric gave in one data set, beside its limits."""
    rule = settings.tolerance.rule(output)
    assert rule.metric
    wanted = key(rule.metric, output, data_set, got, want, settings.inputs[data_set])
    found = settings.measurements.get(wanted, _NOT_STORED)
    return MetricValue(output, data_set, rule.metric, rule.min, rule.max, found.value, found.problem)


def shortfall(measured: MetricValue) -> float:
    """Return how far a value is beyond its limits, which is below 0 inside them and for no value."""
    margins = [-sys.float_info.max]
    if measured.value is not None and measured.min is not None:
        margins.append(measured.min - float(measured.value))
    if measured.value is not None and measured.max is not None:
        margins.append(float(measured.value) - measured.max)
    return min(max(margins), sys.float_info.max)  # JSON has no infinity


def differences(measured: MetricValue) -> list[Difference]:
    """Return the difference that a value beyond its limits makes, or none."""
    missed_by = shortfall(measured)
    if missed_by <= 0:
        return []
    return [Difference(Reason.METRIC, describe(measured), shortfall=missed_by)]


def worst_by_output(values: Sequence[MetricValue]) -> list[MetricValue]:
    """Return for each output the data set with no value, or else the one with the least room to a limit."""
    by_output: dict[str, list[MetricValue]] = {}
    for measured in values:
        by_output.setdefault(measured.output, []).append(measured)
    return [max(group, key=_badness) for group in by_output.values()]


def _badness(measured: MetricValue) -> tuple[bool, float]:
    return measured.value is None, shortfall(measured)


def figure(measured: MetricValue) -> str:
    """Return the value as text, with all its digits where rounding would put it on a limit."""
    if measured.value is None:
        return "no value"
    value = float(measured.value)
    rounded = f"{value:.6g}"
    return (
        repr(value) if float(rounded) != value and float(rounded) in (measured.min, measured.max) else rounded
    )


def limits(measured: MetricValue) -> str:
    """Return the limits as the user wrote them, such as `min 0.99`."""
    stated = {"min": measured.min, "max": measured.max}
    return ", ".join(f"{word} {limit:.12g}" for word, limit in stated.items() if limit is not None)


def describe(measured: MetricValue) -> str:
    """Return the phrase that says what the metric gave."""
    if measured.value is None:
        return f"{measured.metric} {measured.problem}"
    return f"{measured.metric} is {figure(measured)} ({limits(measured)})"


def note(case: Case, values: Sequence[MetricValue]) -> str:
    """Return a sentence on each of the first few outputs' worst value."""
    worst = sorted(worst_by_output(values), key=lambda measured: measured.value is not None)
    lines = []
    for measured in worst[:_MAX_NAMED]:
        lines.append(
            f"{sentences.in_data_set(case, measured.data_set)}{measured.output}: {describe(measured)}."
        )
    if len(worst) > _MAX_NAMED:
        lines.append(f"Metrics of {len(worst) - _MAX_NAMED} more outputs were taken.")
    return " ".join(lines)


def reconsider(verdict: Verdict, by_side: Sequence[Sequence[MetricValue]], case: Case) -> Verdict:
    """Return the verdict with the values against the golden's witness. A missing value rules out a pass."""
    values = list(by_side[0])
    for against_rival in by_side[1:]:
        values += [measured for measured in against_rival if measured.value is None]
    if not values:
        return verdict
    named = {each.output for each in verdict.differences[:1] if each.kind == Reason.METRIC}
    untold = [measured for measured in values if measured.value is None or measured.output not in named]
    told = note(case, untold)
    verdict = replace(verdict, metrics=tuple(values))
    if verdict.status == "mismatch" or all(measured.value is not None for measured in values):
        return replace(verdict, detail=f"{verdict.detail} {told}".strip())
    detail = f"{told} {verdict.detail}".strip()
    return replace(
        verdict, status="inconclusive", reason=Reason.METRIC_FAILED, detail=detail, identical=False
    )
