"""What a comparison holds each output to: its rule, its limit and its mask."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from msgspec import field

from onnx_matrix.cases import Case, Port
from onnx_matrix.errors import InputError
from onnx_matrix.graph.ports import NO_FLOOR, Floor
from onnx_matrix.judging import float16_sums
from onnx_matrix.judging.verdict import Golden, Measurement
from onnx_matrix.record import Record
from onnx_matrix.storage import Blobs
from onnx_matrix.tolerance import Rule, Tolerance
from onnx_matrix.values import Value, Values, bit_width, is_float

if TYPE_CHECKING:
    from onnx_matrix.arrays import Array
    from onnx_matrix.execution import Outcome
    from onnx_matrix.judging.scale import Keep

# The default rule's limit on |got - golden| / (|golden| + scale); docs/verdicts.md has the reasons.
LIMITS = {"float64": 1e-7, "float32": 1e-4, "tf32": 6e-3, "float16": 6e-3, "bfloat16": 5e-2}
# float64's limit leaves room for a float32 constant inside a kernel, but not for a float32 result.
_FLOAT64_STRICTLY = 1e-12
# Noise is measured at float32's precision. This is how much more of it a narrower type makes.
_COARSER = {"float32": 1, "tf32": 512, "float16": 512, "bfloat16": 4096}
# How much finer float64's steps are than float32's.
_FLOAT64_STEP = 2.0**-29


class CompareSettings(Record):
    """All that bears on how one case's outputs are compared."""

    blobs: Blobs
    tolerance: Tolerance = field(default_factory=Tolerance)
    ports: Mapping[str, Port] = field(default_factory=dict)
    inputs: Sequence[Values] = ()
    precisions: Mapping[str, str] = field(default_factory=dict)
    """By output, a precision that the golden was computed in."""
    precision: str = ""
    """A precision that the cell computed in."""
    looks: bool = True
    """Whether to say what each difference looks like, which takes another pass over the tensor."""
    quantised: Collection[str] = ()
    """Outputs that the golden computed through quantisation."""
    other_model: bool = False
    """The golden is another model's, which may declare other float types."""
    generator: str = ""
    """The fingerprint of the cell's random generator."""
    golden_generator: str = ""
    own_draws: bool = False
    """The golden's random outputs are this very cell's, so their agreement would say nothing."""
    draws_few: bool = False
    """A random node draws so few numbers that chance alone may make an output constant."""
    sums_in_float16: bool = False
    """The cell or the golden ran where float16 products may be added up in float16."""
    measurements: Mapping[str, Measurement] = field(default_factory=dict)
    """What the user's metrics gave."""

    def for_outcome(self, outcome: "Outcome") -> "CompareSettings":
        """Return these settings with what a cell's outcome tells of how it computed."""
        return replace(
            self,
            precision=outcome.ran.get("precision", ""),
            generator=outcome.generator,
            sums_in_float16=self.sums_in_float16 or float16_sums.are_possible(outcome.ran),
        )

    def floor(self, output: str) -> Floor:
        """Return the absolute error that the default rule accepts in any value of an output."""
        port = self.ports.get(output)
        if port is None:
            return NO_FLOOR
        if self.limit(output, port.dtype) == LIMITS["float64"]:
            return Floor(port.floor.anywhere * _FLOAT64_STEP, port.floor.negative * _FLOAT64_STEP)
        return port.floor

    def limit(self, output: str, dtype: str) -> float:
        """Return the default rule's limit: that of the lowest precision in which either side computes."""
        precisions = [dtype, self.precisions.get(output, "")]
        if port := self.ports.get(output):
            precisions.append(port.precision)
        if self.precision != "float32":  # a cell's default, which must not loosen a float64 output's limit
            precisions.append(self.precision)
        return max((LIMITS[name] for name in precisions if name in LIMITS), default=LIMITS["float32"])

    def coarser(self, output: str) -> float:
        """Return how many times more rounding either side has than the model that noise is measured on."""
        port = self.ports.get(output)
        # A rounding that flips moves a quantised value by one step, however slight the cause.
        if port is None or port.quantised or port.precision not in _COARSER:
            return 1.0
        precisions = (port.precision, self.precision, self.precisions.get(output, ""))
        return max(_COARSER.get(name, 1) for name in precisions) / _COARSER[port.precision]

    def is_quantised(self, output: str) -> bool:
        port = self.ports.get(output)
        return bool(port and port.quantised) or output in self.quantised

    def limit_for_tensor(self, output: str, got: Value) -> float:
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
            rule = replace(rule, atol=None, rtol=None)
            if not holds_scores:
                rule = replace(rule, cosine=None, top_k=None, agreement=1.0)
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
        elements_per_flag = tensor.count // mask.count

        def keep(start: int, count: int) -> "Array":
            kept: Array = flags[np.arange(start, start + count) // elements_per_flag]
            return kept

        return keep, bool(flags.any())


def settings_for(
    case: Case, tolerance: Tolerance, blobs: Blobs, golden: Golden | None = None
) -> CompareSettings:
    """Return the settings for comparing a case's outputs, with `tolerance` laid over the case's own."""
    own = Tolerance(Rule(*case.tolerance)) if case.tolerance else Tolerance()
    settings = CompareSettings(
        blobs,
        tolerance.over(own),
        {port.name: port for port in case.model.outputs},
        case.all_inputs,
        draws_few=any(node.draws_few for node in case.model.random_nodes),
    )
    if golden is None:
        return settings
    ports = dict(settings.ports)
    for name in ports.keys() & golden.not_random:
        ports[name] = replace(ports[name], random=False)  # chance cannot excuse what the original fixes
    return replace(
        settings,
        ports=ports,
        precisions=golden.precisions,
        quantised=golden.quantised,
        other_model=bool(golden.model),
        golden_generator=golden.witness.generator if golden.witness else "",
        sums_in_float16=any(float16_sums.are_possible(side.ran) for side in golden.sides),
    )
