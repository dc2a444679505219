"""The options of every command that runs cases. All but `tolerances` and `progress` are flags."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from onnx_matrix.api import in_memory
from onnx_matrix.collector.progress import Progress
from onnx_matrix.errors import UsageError
from onnx_matrix.execution.outcome import DEFAULT_TIMEOUT
from onnx_matrix.storage import without_passwords
from onnx_matrix.tolerance import MetricSource, Rule, Tolerance

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from onnx import ModelProto

Inputs: TypeAlias = "str | Path | Mapping[str, Any] | NDArray[Any] | Sequence[Any]"
_MAX_VALUES = {"repeat": 1_000, "samples": 10_000, "jobs": 1_024}
_MIN_MEMORY = 64 << 20


@dataclass(frozen=True, kw_only=True)
class Options:
    case: Sequence[str] = ()
    """Names of the cases to keep; * and ? are wildcards."""
    suite: Sequence[str] = ()
    op: Sequence[str] = ()
    """Keep only the suite's cases for these operators."""
    inputs: Inputs = ()
    """Files; or a mapping of names to arrays, or one for each sample; or arrays in the model's order."""
    allow_pickle: bool = False
    seed: int | None = None
    samples: int | None = None
    shape: Mapping[str, Sequence[int]] = field(default_factory=dict)
    dim: Mapping[str, int] = field(default_factory=dict)
    range: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    rollout: int | None = None
    """Steps to run in one session, each with the state that the step before gave."""
    feed: Mapping[str, str] = field(default_factory=dict)
    """For each output that a rollout feeds back, its input."""
    library: Sequence[str | Path] = ()
    golden: "str | Path | ModelProto | None" = None
    atol: float | None = None
    rtol: float | None = None
    cosine: float | None = None
    top_k: int | None = None
    ignore: Sequence[str] = ()
    mask: str | None = None
    tolerances: Mapping[str, Any] = field(default_factory=dict)
    """As `tolerance` in matrix.yaml, where a metric may also be a function."""
    build: Sequence[str] = ()
    """Each `NAME=KIND:VALUE`."""
    timeout: float = DEFAULT_TIMEOUT
    memory: int | None = None
    """Bytes for one job."""
    jobs: int | None = None
    fresh: bool = False
    repeat: int = 1
    results: str | Path = "results"
    html: str | Path | None = None
    junit: str | Path | None = None
    markdown: str | Path | None = None
    plan: str | Path | None = None
    """A file from `plan --json`. Releases newer than it knew are passed over."""
    scheduler: str | None = None
    tls_ca: str | None = None
    tls_cert: str | None = None
    tls_key: str | None = None
    insecure: bool = False
    progress: Progress = field(default_factory=Progress)

    def __post_init__(self) -> None:
        # One name stands for a list of one, and not for its letters.
        for name in ("case", "suite", "op", "library", "ignore", "build"):
            value = getattr(self, name)
            if isinstance(value, str | Path):
                object.__setattr__(self, name, (value,))
        object.__setattr__(self, "inputs", _as_tuple(self.inputs))

    def input_files(self) -> tuple[str, ...]:
        return tuple(
            os.fspath(item) for item in _as_tuple(self.inputs) if isinstance(item, str | os.PathLike)
        )

    def inputs_in_memory(self) -> tuple[object, ...]:
        given = tuple(item for item in _as_tuple(self.inputs) if not isinstance(item, str | os.PathLike))
        if given and self.input_files():
            raise UsageError("The inputs are partly files and partly in memory.", "Give one kind.")
        return given

    def golden_word(self) -> str | None:
        """Return the golden as --golden takes it. A model in memory is saved for that."""
        if in_memory.is_model(self.golden):
            return str(in_memory.save_model(self.golden, Path(self.results)))
        return str(self.golden) if self.golden else None

    def tolerance(self) -> Tolerance:
        default = Rule(self.atol, self.rtol, self.cosine, self.top_k, mask=self.mask)
        written, _ = self._read_tolerances()
        ignored = {name: Rule(ignore=True) for name in self.ignore}
        return Tolerance(default.over(written.default), written.outputs | ignored)

    def metrics(self) -> dict[str, MetricSource]:
        """Return the code behind each metric that `tolerance()` names."""
        return self._read_tolerances()[1]

    def _read_tolerances(self) -> tuple[Tolerance, dict[str, MetricSource]]:
        if not self.tolerances:
            return Tolerance(), {}
        from onnx_matrix.matrix import tolerances  # it needs pydantic

        return tolerances.from_mapping(self.tolerances)

    def words(self) -> tuple[str, ...]:
        """Return the flags that decide what a case is and how it is judged, to repeat a result with."""
        values_by_flag: dict[str, Sequence[object]] = {
            "--inputs": self.input_files(),
            "--shape": [f"{name}={'x'.join(map(str, shape))}" for name, shape in self.shape.items()],
            "--dim": [f"{name}={size}" for name, size in self.dim.items()],
            "--range": [f"{name}={low}..{high}" for name, (low, high) in self.range.items()],
            "--rollout": [self.rollout],
            "--feed": [f"{output}={name}" for output, name in self.feed.items()],
            "--library": self.library,
            "--ignore": self.ignore,
            "--build": [without_passwords(build) for build in self.build],
            "--seed": [self.seed],
            "--samples": [self.samples],
            "--golden": [self.golden_word()],
            "--atol": [self.atol],
            "--rtol": [self.rtol],
            "--cosine": [self.cosine],
            "--mask": [self.mask],
            "--top-k": [self.top_k],
            "--timeout": [] if self.timeout == DEFAULT_TIMEOUT else [self.timeout],
            "--memory": [self.memory],
        }
        words = []
        for flag, values in values_by_flag.items():
            for value in values:
                if value is not None:
                    words += [flag, str(value)]
        if self.allow_pickle:
            words.append("--allow-pickle")
        return tuple(words)


def _as_tuple(inputs: object) -> tuple[object, ...]:
    """Return several inputs as they are, and one path, mapping or array as a tuple of one."""
    if inputs is None:
        return ()
    if isinstance(inputs, list | tuple | Iterator | Set):
        return tuple(inputs)
    return (inputs,)


def check_numbers(options: Options) -> None:
    """Refuse a number that is out of its range."""
    for name in ("atol", "rtol"):
        value = getattr(options, name)
        if value is not None and not 0 <= value < math.inf:
            raise UsageError(f"--{name} cannot be {value}.", "Give a finite number, 0 or more.")
    if options.cosine is not None and not -1 < options.cosine <= 1:
        raise UsageError(f"--cosine cannot be {options.cosine}.", "Give a number up to 1, such as 0.99.")
    for name in ("timeout", "jobs", "repeat", "samples", "rollout", "top_k", "memory"):
        value = getattr(options, name)
        if value is not None and not 0 < value < math.inf:
            raise UsageError(f"--{name.replace('_', '-')} cannot be {value}.", "Give a number above 0.")
    for name, limit in _MAX_VALUES.items():
        if (getattr(options, name) or 0) > limit:
            raise UsageError(f"--{name} passes the limit of {limit:,}.", "Give a smaller number.")
    if options.memory is not None and options.memory < _MIN_MEMORY:
        raise UsageError(
            f"No runtime starts in {options.memory:,} bytes.", "Give --memory 64M or more, with its unit."
        )
