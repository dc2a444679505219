"""The words for a figure and a ratio, which reports and bug reports share."""

from typing import Protocol

from onnx_matrix.tolerance import SpeedChange, SpeedMeasure

_SECONDS = ((1.0, "s"), (1e-3, "ms"), (1e-6, "us"))
_BYTES = ((1e9, "GB"), (1e6, "MB"))


class Measured(Protocol):
    """A `Ratio`, or a record that has its fields."""

    @property
    def measure(self) -> SpeedMeasure: ...

    @property
    def change(self) -> SpeedChange: ...

    @property
    def ratio(self) -> float: ...

    @property
    def low(self) -> float: ...

    @property
    def high(self) -> float: ...

    @property
    def limit(self) -> float: ...

    @property
    def before(self) -> float: ...

    @property
    def after(self) -> float: ...

    @property
    def is_slight(self) -> bool: ...

    @property
    def data_set(self) -> str: ...


def figure(measure: SpeedMeasure, amount: float) -> str:
    """Return seconds or bytes in a unit that suits them."""
    units = _BYTES if measure == "memory" else _SECONDS
    size, name = next((unit for unit in units if amount >= unit[0]), units[-1])
    number = amount / size
    return f"{number:.0f} {name}" if number >= 10 else f"{number:.1f} {name}"


def ratio_words(ratio: Measured) -> str:
    """Return a phrase such as "1.50x (1.45 to 1.56), from 184 MB to 276 MB"."""
    figures = f"from {figure(ratio.measure, ratio.before)} to {figure(ratio.measure, ratio.after)}"
    if ratio.data_set:
        figures += f" in {ratio.data_set}"
    return f"{times(ratio.ratio)} ({interval(ratio)}), {figures}"


def times(ratio: float) -> str:
    return f"{_number(ratio)}x"


def interval(ratio: Measured) -> str:
    return f"{_number(ratio.low)} to {_number(ratio.high)}"


def _number(ratio: float) -> str:
    if ratio >= 10:
        return f"{ratio:.0f}"
    return f"{ratio:.2f}" if ratio >= 0.1 else f"{ratio:.2g}"
