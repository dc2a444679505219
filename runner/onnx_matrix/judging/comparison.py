"""The comparison of a case's outputs with the golden's: their set, their structure, then their values."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from onnx_matrix.cases import Port
from onnx_matrix.judging import float16_sums, metrics
from onnx_matrix.judging.settings import LIMITS, CompareSettings
from onnx_matrix.judging.verdict import Difference, MetricValue
from onnx_matrix.reasons import Reason
from onnx_matrix.record import Record
from onnx_matrix.tolerance import Rule, Tolerance
from onnx_matrix.values import Value, Values, is_float

if TYPE_CHECKING:
    from onnx_matrix.judging.scale import Keep

# Why a random output's values were not compared.
RANDOM = "random"
# The kinds of difference between two outputs of one type and shape.
BY_VALUES = (Reason.VALUES, Reason.NON_FINITE, Reason.COSINE, Reason.TOP_K, Reason.METRIC)
# Why those of an output that the user left out were not.
IGNORED = "ignored"


@dataclass
class Comparison:
    """What comparing all data sets of a case showed."""

    differences: list[Difference] = field(default_factory=list)
    compared: set[str] = field(default_factory=set)
    """Outputs whose values were checked."""
    unchecked: dict[str, str] = field(default_factory=dict)
    """Outputs whose values were not, and why."""
    errors: list[dict[str, float]] = field(default_factory=list)
    """For each data set, each output's largest error by the default rule."""
    atols: dict[str, float] = field(default_factory=dict)
    """For each output that is not identical, an atol that its finite values meet in every data set."""
    rows: Counter[str] = field(default_factory=Counter)
    """For each output with a task measure, its rows in all data sets."""
    left_to_chance: frozenset[str] = frozenset()
    """Random outputs whose two sides are not known to have drawn alike."""
    metrics: list[MetricValue] = field(default_factory=list)


def compare(got: Sequence[Values], want: Sequence[Values], settings: CompareSettings) -> Comparison:
    """Compare outputs with the golden's, one data set after another."""
    return _compare(got, want, settings, _left_to_chance(got, want, settings))


def _left_to_chance(
    got: Sequence[Values], want: Sequence[Values], settings: CompareSettings
) -> frozenset[str]:
    """Return the random outputs that cannot be compared by value, as the two sides may have drawn unalike."""
    random = frozenset(name for name, port in settings.ports.items() if port.random)
    if settings.own_draws:
        return random
    if settings.generator and settings.generator == settings.golden_generator:
        return frozenset()
    return frozenset(name for name in random if not _agrees_beyond_luck(name, got, want, settings))


def _agrees_beyond_luck(
    name: str, got: Sequence[Values], want: Sequence[Values], settings: CompareSettings
) -> bool:
    """Whether a random output agrees on so many values that the two sides evidently drew alike."""
    from onnx_matrix.judging import chance

    if not all(name in outputs for outputs in (*got, *want)):
        return False
    got_alone = [{name: outputs[name]} for outputs in got]
    want_alone = [{name: outputs[name]} for outputs in want]
    for tolerance in (settings.tolerance.masks_only(), settings.tolerance):
        trial = replace(settings, tolerance=tolerance, looks=False)
        if _compare(got_alone, want_alone, trial, frozenset()).differences:
            return False
    return chance.is_telling([outputs[name] for outputs in want], settings.blobs)


def _compare(
    got: Sequence[Values], want: Sequence[Values], settings: CompareSettings, left_to_chance: frozenset[str]
) -> Comparison:
    result = Comparison(left_to_chance=left_to_chance)
    for data_set, (got_outputs, want_outputs) in enumerate(zip(got, want, strict=True)):
        result.errors.append({})
        for name in {**want_outputs, **got_outputs}:
            if settings.tolerance.rule(name).ignore:
                result.unchecked[name] = IGNORED
                continue
            if name not in got_outputs:
                differences = [Difference(Reason.MISSING, "is missing")]
            elif name not in want_outputs:
                differences = [Difference(Reason.EXTRA, "the golden has no such output")]
            else:
                comparer = _OutputComparer(name, data_set, settings, result)
                if got_outputs[name].is_addition or want_outputs[name].is_addition:
                    differences = comparer.compare_addition(got, want)
                else:
                    differences = comparer.compare(got_outputs[name], want_outputs[name])
                differences += comparer.by_metric(got, want, differences)
            result.differences += [replace(each, output=name, data_set=data_set) for each in differences]
    _apply_agreement(result, settings.tolerance)
    return result


def _apply_agreement(result: Comparison, tolerance: Tolerance) -> None:
    """Drop the top-k differences of each output in which enough rows agree.

    `agreement` is a share of the rows of all data sets, each of which may hold a single sample.
    """
    for name, rows in result.rows.items():
        misses = [each for each in result.differences if each.output == name and each.kind == Reason.TOP_K]
        agreeing = rows - sum(miss.count for miss in misses)
        if misses and agreeing / rows >= tolerance.rule(name).agreement:
            result.differences = [each for each in result.differences if each not in misses]


class _OutputComparer(Record):
    """Compares one output in one data set. It returns the differences, and notes all else in `result`."""

    name: str
    data_set: int
    settings: CompareSettings
    result: Comparison

    def compare(self, got: Value, want: Value, member: str = "") -> list[Difference]:
        """Compare the output, or the `member` of it that these values are."""
        port = self.settings.ports.get(self.name)
        both = f"got {got.describe()}, golden {want.describe()}"
        if got.kind != want.kind:
            return [Difference(Reason.TYPE, both, member=member)]
        if got.dtype != want.dtype and not self._may_differ_in_type(got, want):
            return [Difference(Reason.DTYPE, f"has another type: {both}", member=member)]
        is_left_to_chance = self.name in self.result.left_to_chance
        if got.shape != want.shape and not (is_left_to_chance and _has_random_shape(port)):
            return [Difference(Reason.SHAPE, f"has another shape: {both}", member=member)]
        if is_left_to_chance:
            self.result.unchecked[self.name] = RANDOM
            return self._beyond_chance(got, want, member)
        if len(got.items) != len(want.items):
            return [Difference(Reason.LENGTH, both, member=member)]
        if got.kind == "tensor":
            return [replace(difference, member=member) for difference in self._tensor(got, want)]
        if got.kind != "map":
            return self._members(got.items, want.items, member)
        # A map's first item is its keys.
        if got.items[0] != want.items[0]:
            return [Difference(Reason.KEYS, "has other keys than the golden", member=member)]
        return self._members(got.items[1:], want.items[1:], member)

    def compare_addition(self, got: Sequence[Values], want: Sequence[Values]) -> list[Difference]:
        """Compare an output of which one side or both hold only what this step of a rollout added."""
        from onnx_matrix.judging import rollouts

        got_value, want_value, settings = rollouts.comparable(
            got, want, self.data_set, self.name, self.settings
        )
        differences = replace(self, settings=settings).compare(got_value, want_value)
        if got_value.shape == got[self.data_set][self.name].whole_shape:
            return differences
        return [replace(each, detail=f"in the entries that it added, {each.detail}") for each in differences]

    def by_metric(
        self, got: Sequence[Values], want: Sequence[Values], found: Sequence[Difference]
    ) -> list[Difference]:
        """Hold the output to the user's metric, unless it is left to chance or has another form."""
        if self.settings.tolerance.rule(self.name).metric is None or self.name in self.result.left_to_chance:
            return []
        if any(difference.kind not in BY_VALUES for difference in found):
            return []
        measured = metrics.look_up(self.name, self.data_set, got, want, self.settings)
        self.result.metrics.append(measured)
        return metrics.differences(measured)

    def _beyond_chance(self, got: Value, want: Value, member: str) -> list[Difference]:
        """Return what other random draws would not explain, in the members that both sides have."""
        from onnx_matrix.judging import chance

        differences = []
        for place, (got_item, want_item) in enumerate(zip(got.items, want.items, strict=False)):
            differences += self.compare(got_item, want_item, f"{member}[{place}]")
        if got.kind != "tensor":
            return differences
        settings = self.settings
        keep = None
        if got.shape == want.shape:
            keep, _ = settings.mask_for(self.name, self.data_set, want)
        difference = chance.beyond_chance(got, want, settings.blobs, keep, settings.draws_few)
        return [replace(difference, member=member)] if difference else []

    def _may_differ_in_type(self, got: Value, want: Value) -> bool:
        """Whether `got` has the float type that its model declares, and `want` is another model's float."""
        port = self.settings.ports.get(self.name)
        if not self.settings.other_model or port is None:
            return False
        return got.dtype == port.dtype and got.dtype in LIMITS and want.dtype in LIMITS

    def _members(self, got: Sequence[Value], want: Sequence[Value], member: str) -> list[Difference]:
        if not got:
            self.result.compared.add(self.name)  # that both are empty is all there is to check
        differences = []
        for place, (got_item, want_item) in enumerate(zip(got, want, strict=True)):
            differences += self.compare(got_item, want_item, f"{member}[{place}]")
        return differences

    def _tensor(self, got: Value, want: Value) -> list[Difference]:
        settings = self.settings
        rule = settings.rule_for(self.name, want)
        keep, anything_kept = settings.mask_for(self.name, self.data_set, want)
        if not anything_kept:
            self.result.unchecked.setdefault(self.name, "masked everywhere")
            return []
        self.result.compared.add(self.name)
        # Under `agreement`, even the rows of an identical tensor must be counted.
        counts_rows = rule.top_k is not None and rule.agreement != 1
        if not want.count or (got == want and not counts_rows):
            return []
        from onnx_matrix.judging import error_patterns, measures  # identical outputs need no numpy

        limit = settings.limit_for_tensor(self.name, got)
        differences = []
        if difference := self._elements(got, want, rule, limit, keep):
            if settings.looks and keep is None:
                look = error_patterns.describe(
                    got,
                    want,
                    settings.blobs,
                    limit,
                    settings.is_quantised(self.name),
                    settings.floor(self.name),
                )
                difference = replace(difference, look=look)
            if difference.measure != "share":
                difference = replace(difference, coarser=settings.coarser(self.name))
                if settings.sums_in_float16 and self.name in settings.ports:
                    difference = float16_sums.allowed_for(difference, settings.ports[self.name].longest_sum)
            differences.append(difference)
        if rule.has_measures:
            row_differences, rows = measures.compare_rows(got, want, settings.blobs, rule, keep)
            self.result.rows[self.name] += rows
            differences += row_differences
        return differences

    def _elements(self, got: Value, want: Value, rule: Rule, limit: float, keep: "Keep") -> Difference | None:
        """Compare element by element. Under measures or a metric alone, only NaN and infinities count."""
        from onnx_matrix.judging import elements

        by_measures_alone = rule.is_stated and not rule.has_bounds
        if is_float(want.dtype):
            bound = math.inf if by_measures_alone else limit
            floor = self.settings.floor(self.name)
            compared = elements.compare_floats(got, want, self.settings.blobs, rule, bound, keep, floor)
        elif by_measures_alone:
            return None
        else:
            compared = elements.compare_exact(got, want, self.settings.blobs, rule, keep)
        errors = self.result.errors[self.data_set]
        errors[self.name] = max(errors.get(self.name, 0.0), compared.error)
        atols = self.result.atols
        atols[self.name] = max(atols.get(self.name, 0.0), compared.atol)
        return compared.difference


def _has_random_shape(port: Port | None) -> bool:
    """Whether chance can decide the output's size, as it can for a random one unless the graph fixes it."""
    if port is None or not port.random:
        return False
    return port.shape is None or not all(isinstance(size, int) for size in port.shape)
