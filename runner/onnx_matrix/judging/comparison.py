"""Comparing a case's outputs with the golden's: their set, their structure, then their values."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from onnx_matrix.cases import Port
from onnx_matrix.errors import InputError
from onnx_matrix.judging.verdict import Difference
from onnx_matrix.storage import Blobs
from onnx_matrix.tolerance import Rule, Tolerance
from onnx_matrix.values import Value, Values, bit_width, is_float

if TYPE_CHECKING:
    from onnx_matrix.judging.scale import Keep

# The default rule's limit on |got - golden| / (|golden| + scale); docs/verdicts.md has the reasons.
LIMITS = {"float64": 1e-7, "float32": 1e-4, "tf32": 6e-3, "float16": 6e-3, "bfloat16": 5e-2}
# float64's limit leaves room for a float32 constant inside a kernel, but not for a float32 result.
_FLOAT64_STRICTLY = 1e-12
# Noise is measured at float32's precision. This is how much more of it a narrower type makes.
_COARSER = {"float32": 1, "tf32": 512, "float16": 512, "bfloat16": 4096}


@dataclass
class Comparison:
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


@dataclass(frozen=True)
class CompareSettings:
    """On what terms outputs are compared."""

    blobs: Blobs
    tolerance: Tolerance = field(default_factory=Tolerance)
    ports: Mapping[str, Port] = field(default_factory=dict)
    inputs: Sequence[Values] = ()
    precisions: Mapping[str, str] = field(default_factory=dict)
    """By output, a precision that the golden was computed in."""
    precision: str = ""
    """A precision that the cell computed in."""
    looks: bool = True
    quantised: Collection[str] = ()
    """Outputs that the golden computed through quantisation."""
    other_model: bool = False
    """The golden is another model's, which may declare other float types."""

    def limit(self, output: str, dtype: str) -> float:
        """Set by the lowest precision on the way to the output, on either side."""
        port = self.ports.get(output)
        own = port.precision if port and port.precision else dtype
        named = (
            own,
            dtype,
            self.precisions.get(output, ""),
            self.precision if self.precision != "float32" else "",
        )
        return max((LIMITS[name] for name in named if name in LIMITS), default=LIMITS["float32"])

    def coarser(self, output: str) -> float:
        """How much more rounding there is on either side than in the model that the noise is measured on."""
        port = self.ports.get(output)
        # A rounding that flips moves a quantised value by one step, however slight the cause.
        if port is None or port.quantised or port.precision not in _COARSER:
            return 1.0
        named = (port.precision, self.precision, self.precisions.get(output, ""))
        return max(_COARSER.get(name, 1) for name in named) / _COARSER[port.precision]

    def is_quantised(self, output: str) -> bool:
        port = self.ports.get(output)
        return bool(port and port.quantised) or output in self.quantised

    def limit_for(self, output: str, got: Value) -> float:
        """Return the default rule's limit for one tensor of an output."""
        from onnx_matrix.judging import elements

        limit = self.limit(output, got.dtype)
        if got.dtype == "float64" and limit == LIMITS["float64"] and elements.fits_float32(got, self.blobs):
            return _FLOAT64_STRICTLY
        return limit

    def rule_for(self, output: str, tensor: Value) -> Rule:
        """Return the part of the user's rule that can apply to one tensor of an output."""
        rule = self.tolerance.rule(output)
        is_integer = "int" in tensor.dtype
        if not is_float(tensor.dtype) and not (is_integer and self.tolerance.names_limits_for(output)):
            # Quantised scores are what task measures are for. Indices and labels are not.
            holds_scores = is_integer and bit_width(tensor.dtype) <= 16 and self.is_quantised(output)
            rule = replace(rule, atol=None, rtol=None) if holds_scores else Rule(mask=rule.mask)
        # A measure that no row could fail would be a false pass, so the values are compared instead.
        width = tensor.shape[-1] if tensor.shape and "complex" not in tensor.dtype else 1
        return replace(
            rule,
            cosine=rule.cosine if width > 1 else None,
            top_k=rule.top_k if width > (rule.top_k or 0) else None,
        )

    def mask_for(self, output: str, data_set: int, tensor: Value) -> tuple["Keep", bool]:
        """Return which elements of an output's tensor are to be compared, and whether any are."""
        name = self.tolerance.rule(output).mask
        if name is None or not tensor.count:
            return None, True
        import numpy as np

        from onnx_matrix import arrays

        mask = self.inputs[data_set][name]
        if mask.kind != "tensor" or mask.dtype == "string" or tensor.shape[: len(mask.shape)] != mask.shape:
            if self.tolerance.outputs.get(output, Rule()).mask is None:
                return None, True  # a mask for all outputs applies to those that it fits
            raise InputError(
                f"'{name}' is {mask.describe()} and cannot mask '{output}', which is {tensor.describe()}.",
                "A mask's shape must be the leading part of the output's.",
            )
        flags = arrays.load_tensor(mask, self.blobs).reshape(-1) != 0
        inner = tensor.count // mask.count
        return (lambda start, count: flags[np.arange(start, start + count) // inner]), bool(flags.any())


def compare(got: Sequence[Values], want: Sequence[Values], settings: CompareSettings) -> Comparison:
    result = Comparison()
    for number, (ours, theirs) in enumerate(zip(got, want, strict=True)):
        result.errors.append({})
        for name in {**theirs, **ours}:
            if settings.tolerance.rule(name).ignore:
                result.unchecked[name] = "ignored"
                continue
            if name not in ours or name not in theirs:
                kind, detail = (
                    ("extra", "the golden has no such output") if name in ours else ("missing", "is missing")
                )
                found = [Difference(kind, detail)]
            else:
                found = list(_Output(name, number, settings, result).compare(ours[name], theirs[name], ""))
            result.differences += [replace(difference, output=name, data_set=number) for difference in found]
    _drop_agreed(result, settings.tolerance)
    return result


def _drop_agreed(result: Comparison, tolerance: Tolerance) -> None:
    """`agreement` is a share of the rows of all data sets, each of which may hold a single sample."""
    for name, rows in result.rows.items():
        missed = [d for d in result.differences if (d.output, d.kind) == (name, "top-k")]
        if missed and (rows - sum(d.count for d in missed)) / rows >= tolerance.rule(name).agreement:
            result.differences = [d for d in result.differences if d not in missed]


@dataclass(frozen=True)
class _Output:
    name: str
    data_set: int
    settings: CompareSettings
    result: Comparison

    def compare(self, got: Value, want: Value, member: str) -> Iterator[Difference]:
        port = self.settings.ports.get(self.name)
        # Chance can decide a size too, unless the graph fixes it.
        sized = not (port and port.random) or (
            port.shape is not None and all(isinstance(d, int) for d in port.shape)
        )
        unlike = f"got {got.describe()}, golden {want.describe()}"
        if got.kind != want.kind:
            yield Difference("type", unlike, member=member)
        elif got.dtype != want.dtype and not (
            self.settings.other_model
            and port
            and got.dtype == port.dtype
            and {got.dtype, want.dtype} <= LIMITS.keys()
        ):
            yield Difference("dtype", f"has another type: {unlike}", member=member)
        elif sized and got.shape != want.shape:
            yield Difference("shape", f"has another shape: {unlike}", member=member)
        elif port and port.random:
            self.result.unchecked[self.name] = "random"
        elif len(got.items) != len(want.items):
            yield Difference("length", unlike, member=member)
        elif got.kind == "map" and got.items[0] != want.items[0]:
            yield Difference("keys", "has other keys than the golden", member=member)
        elif got.kind == "tensor":
            yield from (replace(difference, member=member) for difference in self._tensor(got, want))
        else:
            skip = got.kind == "map"
            self.result.compared.update([] if got.items[skip:] else [self.name])
            for place, pair in enumerate(zip(got.items[skip:], want.items[skip:], strict=True)):
                yield from self.compare(*pair, f"{member}[{place}]")

    def _tensor(self, got: Value, want: Value) -> list[Difference]:
        settings = self.settings
        rule = settings.rule_for(self.name, want)
        keep, anything_kept = settings.mask_for(self.name, self.data_set, want)
        if not anything_kept:
            self.result.unchecked.setdefault(self.name, "masked everywhere")
            return []
        self.result.compared.add(self.name)
        if not want.count or (got == want and (rule.top_k is None or rule.agreement == 1)):
            return []
        from onnx_matrix.judging import (
            error_patterns,
            measures,
        )

        limit = settings.limit_for(self.name, got)
        found = []
        if difference := self._elements(got, want, rule, limit, keep):
            plain = settings.looks and keep is None
            look = (
                error_patterns.describe(got, want, settings.blobs, limit, settings.is_quantised(self.name))
                if plain
                else ""
            )
            coarser = 1.0 if difference.measure == "share" else settings.coarser(self.name)
            found.append(replace(difference, look=look, coarser=coarser))
        if rule.has_measures:
            failed, rows = measures.compare_rows(got, want, settings.blobs, rule, keep)
            self.result.rows[self.name] += rows
            found += failed
        return found

    def _elements(self, got: Value, want: Value, rule: Rule, limit: float, keep: "Keep") -> Difference | None:
        from onnx_matrix.judging import elements

        by_measures_alone = rule.has_measures and not rule.has_bounds
        if is_float(want.dtype):
            bound = math.inf if by_measures_alone else limit
            found = elements.compare_floats(got, want, self.settings.blobs, rule, bound, keep)
        elif by_measures_alone:
            return None
        else:
            found = elements.compare_exact(got, want, self.settings.blobs, rule, keep)
        errors, atols = self.result.errors[self.data_set], self.result.atols
        errors[self.name] = max(errors.get(self.name, 0.0), found.error)
        atols[self.name] = max(atols.get(self.name, 0.0), found.atol)
        return found.difference
