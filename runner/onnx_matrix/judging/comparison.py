"""Comparing a case's outputs with the golden's: their set, their structure, then their values."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from onnx_matrix.cases import Port
from onnx_matrix.errors import InputError
from onnx_matrix.judging.records import Difference
from onnx_matrix.storage import Blobs
from onnx_matrix.tolerance import Rule, Tolerance
from onnx_matrix.values import Value, Values, is_float

if TYPE_CHECKING:
    from onnx_matrix.judging.scale import Keep

# The default rule's limit on |got - golden| / (|golden| + scale); docs/verdicts.md has the reasons.
LIMITS = {"float64": 1e-7, "float32": 1e-4, "tf32": 6e-3, "float16": 6e-3, "bfloat16": 5e-2}


@dataclass
class Comparison:
    differences: list[Difference] = field(default_factory=list)
    compared: set[str] = field(default_factory=set)
    """Outputs whose values were checked."""
    unchecked: dict[str, str] = field(default_factory=dict)
    """Outputs whose values were not, and why."""
    errors: list[dict[str, float]] = field(default_factory=list)
    """For each data set, each float output's largest relative error."""


@dataclass(frozen=True)
class Terms:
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


def compare(got: Sequence[Values], want: Sequence[Values], terms: Terms) -> Comparison:
    result = Comparison()
    for number, (ours, theirs) in enumerate(zip(got, want, strict=True)):
        result.errors.append({})
        for name in {**theirs, **ours}:
            if terms.tolerance.rule(name).ignore:
                result.unchecked[name] = "ignored"
                continue
            if name not in ours or name not in theirs:
                kind, detail = (
                    ("extra", "the golden has no such output") if name in ours else ("missing", "is missing")
                )
                found = [Difference(kind, detail)]
            else:
                found = list(_Output(name, number, terms, result).compare(ours[name], theirs[name], ""))
            result.differences += [replace(difference, output=name, data_set=number) for difference in found]
    return result


@dataclass(frozen=True)
class _Output:
    name: str
    data_set: int
    terms: Terms
    result: Comparison

    def compare(self, got: Value, want: Value, member: str) -> Iterator[Difference]:
        port = self.terms.ports.get(self.name)
        # Chance can decide a size too, unless the graph fixes it.
        sized = not (port and port.random) or (
            port.shape is not None and all(isinstance(d, int) for d in port.shape)
        )
        unlike = f"got {got.describe()}, golden {want.describe()}"
        if got.kind != want.kind:
            yield Difference("type", unlike, member=member)
        elif got.dtype != want.dtype:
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
            if difference := self._tensor(got, want):
                yield replace(difference, member=member)
        else:
            self.result.compared.update([] if got.items else [self.name])
            skip = got.kind == "map"
            for place, pair in enumerate(zip(got.items[skip:], want.items[skip:], strict=True)):
                yield from self.compare(*pair, f"{member}[{place}]")

    def _tensor(self, got: Value, want: Value) -> Difference | None:
        terms = self.terms
        rule = terms.tolerance.rule(self.name)
        if not is_float(want.dtype) and not (
            "int" in want.dtype and terms.tolerance.names_limits_for(self.name)
        ):
            rule = Rule(mask=rule.mask)
        keep, anything_kept = self._keep(rule, want)
        if not anything_kept:
            self.result.unchecked.setdefault(self.name, "masked everywhere")
            return None
        self.result.compared.add(self.name)
        if got == want or not want.count:
            return None
        from onnx_matrix.judging import elements, looks, measures  # numpy, which identical outputs never need

        # A measure that no row could fail would be a false pass, so the values are compared instead.
        width = want.shape[-1] if want.shape and "complex" not in want.dtype else 1
        rule = replace(
            rule,
            cosine=rule.cosine if width > 1 else None,
            top_k=rule.top_k if width > (rule.top_k or 0) else None,
        )
        if "complex" in want.dtype:
            half = "float32" if want.dtype == "complex64" else "float64"
            got, want = (replace(side, dtype=half, shape=(*side.shape, 2)) for side in (got, want))
            keep = self._keep(rule, want)[0]
        limit = terms.limit(self.name, want.dtype)
        by_measures_alone = rule.has_measures and not rule.has_bounds
        difference = None
        if is_float(want.dtype):
            bound = math.inf if by_measures_alone else limit
            difference, error = elements.compare_floats(got, want, terms.blobs, rule, bound, keep)
            errors = self.result.errors[self.data_set]
            errors[self.name] = max(errors.get(self.name, 0.0), error)
        elif not by_measures_alone:
            difference = elements.compare_exact(got, want, terms.blobs, rule, keep)
        if difference is None and rule.has_measures:
            return measures.compare_rows(got, want, terms.blobs, rule, keep)
        if difference and terms.looks and keep is None:
            port = terms.ports.get(self.name)
            return replace(
                difference, look=looks.describe(got, want, terms.blobs, limit, bool(port and port.quantised))
            )
        return difference

    def _keep(self, rule: Rule, tensor: Value) -> tuple["Keep", bool]:
        if rule.mask is None or not tensor.count:
            return None, True
        import numpy as np

        from onnx_matrix import arrays

        mask = self.terms.inputs[self.data_set][rule.mask]
        if mask.kind != "tensor" or mask.dtype == "string" or tensor.shape[: len(mask.shape)] != mask.shape:
            if self.terms.tolerance.outputs.get(self.name, Rule()).mask is None:
                return None, True  # a mask for all outputs applies to those that it fits
            raise InputError(
                f"'{rule.mask}' is {mask.describe()} and cannot mask '{self.name}', "
                f"which is {tensor.describe()}.",
                "A mask's shape must be the leading part of the output's.",
            )
        flags = arrays.load_tensor(mask, self.terms.blobs).reshape(-1) != 0
        inner = tensor.count // mask.count
        return (lambda start, count: flags[np.arange(start, start + count) // inner]), bool(flags.any())
