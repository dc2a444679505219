"""The shape of matrix.yaml. These models validate a file and give its JSON Schema."""

from collections.abc import Callable
from datetime import date
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, create_model, model_validator
from pydantic_core import PydanticCustomError

from onnx_matrix import runtimes
from onnx_matrix.errors import nearest
from onnx_matrix.matrix.document import field_name
from onnx_matrix.tolerance import SPEED_LIMITS, SpeedMeasure

Status = Literal[
    "pass", "mismatch", "error", "crash", "timeout", "unsupported", "unavailable", "inconclusive"
]
Limit = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Finite = Annotated[float, Field(allow_inf_nan=False)]
Size = Annotated[int, Field(ge=0)]


def _accepting(written: Any, convert: Callable[[Any], Any] = lambda value: value) -> BeforeValidator:
    """Let a user type a field as `written`, which `convert` brings to the field's one form."""
    return BeforeValidator(convert, json_schema_input_type=written)


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _one_or_many(written: Any) -> BeforeValidator:
    """Let a user type a single item in place of a list."""
    return _accepting(written | list[written], _as_list)


MAX_ENTRIES = 10_000
_Bounded = Field(max_length=MAX_ENTRIES)
Words = Annotated[list[str], _Bounded, _one_or_many(str)]
Selection = Annotated[list[str], Field(min_length=1), _Bounded, _one_or_many(str)]
# YAML tools see 1.20 and `on` as a number and a boolean; we read them as typed.
Axis = Annotated[list[str], Field(min_length=1), _Bounded, _one_or_many(str | float | bool)]


def _mistake(key: str, message: str, remedy: str) -> PydanticCustomError:
    return PydanticCustomError("mistake", "{message}", {"key": key, "message": message, "remedy": remedy})


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, defer_build=True)

    @classmethod
    def long_form(cls, value: Any) -> Any:
        """Expand the section's shorthand, such as a bare path, into keys with values."""
        return value

    @classmethod
    def is_selection(cls, key: str) -> bool:
        """Whether this key with no value is an empty selection, and so must not get the default."""
        return False

    @model_validator(mode="before")
    @classmethod
    def _normalise_keys(cls, value: Any) -> Any:
        """Bring keys to their one spelling, refuse unknown ones, and drop those with no value."""
        value = cls.long_form(value)
        if not isinstance(value, dict):
            return value
        keys: dict[str, Any] = {}
        for key, item in value.items():
            name = field_name(key)
            if name not in cls.model_fields:
                raise _mistake(key, f"'{key}' is not a key here.", nearest(key, cls.model_fields))
            if name in keys:
                raise _mistake(key, f"'{key}' is given twice.", "Keep one.")
            keys[name] = [] if item is None and cls.is_selection(name) else item
        return {key: item for key, item in keys.items() if item is not None}


class OutputRule(_Section):
    atol: Limit | None = None
    """Absolute tolerance, as in numpy. 0 if only rtol is given."""
    rtol: Limit | None = None
    """Relative tolerance, as in numpy. 0 if only atol is given."""
    cosine: Annotated[float, Field(gt=-1, le=1)] | None = None
    """The lowest cosine similarity allowed for any row (last axis)."""
    top_k: Annotated[int, Field(ge=1)] | None = None
    """Each row's k largest values must be at the same positions."""
    agreement: Annotated[float, Field(gt=0, le=1)] = 1.0
    """With top_k, the share of rows that must agree."""
    ignore: bool = False
    """Do not compare this output."""
    mask: str | None = None
    """An input, such as attention_mask, whose zeros mark the positions to leave out."""
    metric: Annotated[str, Field(min_length=1)] | None = None
    """Your own function of (got, golden, inputs) that returns a number, as FILE.py:FUNCTION."""
    min: Finite | None = None
    """The lowest value of the metric that passes."""
    max: Finite | None = None
    """The highest value of the metric that passes."""

    @model_validator(mode="after")
    def _metric_needs_a_limit(self) -> "OutputRule":
        has_limit = self.min is not None or self.max is not None
        if self.metric and not has_limit:
            raise _mistake("metric", "This metric has no limit.", "Add min or max.")
        if has_limit and not self.metric:
            key = "max" if self.min is None else "min"
            raise _mistake(key, f"{key} means nothing without metric.", "Add metric, or remove it.")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise _mistake("min", "min is above max, so nothing could pass.", "Swap them.")
        return self

    @model_validator(mode="after")
    def _agreement_needs_top_k(self) -> "OutputRule":
        if self.agreement != 1 and self.top_k is None:
            raise _mistake("agreement", "agreement means nothing without top_k.", "Add top_k, or remove it.")
        return self


class Tolerances(_Section):
    default: OutputRule | None = None
    outputs: dict[str, OutputRule] = Field(default_factory=dict)

    @classmethod
    def long_form(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        outputs = {key: item for key, item in value.items() if isinstance(item, dict)}
        default = {key: item for key, item in value.items() if key not in outputs}
        return {"default": default, "outputs": outputs}


WrittenTolerance = Annotated[Tolerances, _accepting(OutputRule | dict[str, OutputRule | float | str | bool])]


class Inputs(_Section):
    files: Words = Field(default_factory=list)
    """Files, folders or globs of inputs, each perhaps after NAME=. Without them, inputs are generated."""
    seed: Size = 0
    samples: Annotated[int, Field(ge=1, le=10_000)] = 2
    """How many data sets to generate. Without it there are two, and more where the model needs them."""
    dims: dict[str, Size] = Field(default_factory=dict)
    """Sizes of named dimensions."""
    shapes: dict[str, Annotated[list[Size], _one_or_many(int)]] = Field(default_factory=dict)
    ranges: dict[str, tuple[Finite, Finite]] = Field(default_factory=dict)
    """Lowest and highest value, by input."""

    @classmethod
    def long_form(cls, value: Any) -> Any:
        return value if isinstance(value, dict) else {"files": value}


class CaseSection(_Section):
    model: str
    """A model file, a folder in ONNX's test layout, or a glob of them."""
    name: str | None = None
    inputs: Annotated[Inputs, _accepting(str | list[str] | Inputs)] | None = None
    libraries: Words = Field(default_factory=list)
    """Custom-operator libraries."""
    rollout: Annotated[int, Field(ge=2, le=10_000)] | None = None
    """Steps to run in one session, each with the state that the step before gave."""
    feed: dict[str, str] = Field(default_factory=dict)
    """For each output that a rollout feeds back, its input. `*` is a wildcard. The usual names need none."""
    golden: str | None = None
    tolerance: WrittenTolerance | None = None

    @classmethod
    def long_form(cls, value: Any) -> Any:
        return {"model": value} if isinstance(value, str) else value


class BuildSection(_Section):
    wheel: str | None = None
    index: str | None = None
    version: Annotated[str, _accepting(str | float)] | None = None
    """With index, the version to take; otherwise its newest."""
    python: str | None = None
    """An interpreter, or a virtual environment, that has the runtime installed."""
    image: str | None = None
    """A container image whose Python has the runtime installed."""


class RuntimeBase(_Section):
    name: str
    """A runtime, or a whole cell string."""
    versions: Axis | None = None
    """Releases, prefixes, ranges such as 1.18..1.20, `latest`, or names of builds."""
    platforms: Axis | None = None
    """linux, macos, windows, x86_64, arm64, cuda, webgpu, or host; they combine, as in linux/arm64."""
    config: dict[str, Axis] | None = None
    """Entries of ONNX Runtime's session config, each with its values: {session.disable_prepacking: 1}."""
    optional: bool = False
    """Show the cells as not run, and do not fail, where their hardware is absent."""

    @classmethod
    def long_form(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value

    @classmethod
    def is_selection(cls, key: str) -> bool:
        return key not in ("name", "optional", "config")


def _option_fields() -> dict[str, Any]:
    """Return a field for each option of any runtime. Where two share one, the first runtime describes it."""
    fields = {}
    for runtime in reversed(runtimes.RUNTIMES):
        for name, option in runtimes.options_of(runtime).items():
            fields[name] = (Axis | None, Field(None, description=option.help))
    return fields


_OPTIONS = _option_fields()
OPTION_AXES = tuple(sorted(_OPTIONS))
RuntimeSection: Any = create_model("RuntimeSection", __base__=RuntimeBase, **_OPTIONS)


WrittenStatus = Annotated[Status, _accepting(Status, lambda value: str(value).lower())]


class ExpectSection(_Section):
    case: Selection = Field(default_factory=lambda: ["*"])
    """Names of cases; * and ? are wildcards."""
    cells: Selection = Field(default_factory=list)
    """Patterns of cells; every cell without this key."""
    status: WrittenStatus
    why: str = ""

    @classmethod
    def is_selection(cls, key: str) -> bool:
        return key in ("case", "cells")


def _as_day(value: Any) -> Any:
    """Read a day strictly, since pydantic would take a number for seconds since 1970."""
    try:
        return date.fromisoformat(str(value))
    except ValueError:
        raise _mistake("until", f"'{value}' is not a day.", "Write it as 2027-03-01.") from None


class WaiverSection(_Section):
    case: Selection = Field(default_factory=list)
    """Names of cases; * and ? are wildcards. Every case without this key."""
    cells: Selection = Field(default_factory=list)
    """Patterns of the candidate's cells; every cell without this key."""
    output: Selection = Field(default_factory=list)
    """Names of outputs; * and ? are wildcards. With this key, nothing but these outputs is waived."""
    status: Annotated[list[WrittenStatus], Field(min_length=1), _one_or_many(Status)] = Field(
        default_factory=list
    )
    """How the candidate may fail. Without this key, a crash or a timeout is not waived."""
    measure: Annotated[list[SpeedMeasure], Field(min_length=1), _one_or_many(SpeedMeasure)] = Field(
        default_factory=list
    )
    """latency, load or memory. With this key, nothing but these measures is waived."""
    why: str
    """The reason, which every report shows."""
    until: Annotated[date, _accepting(date, _as_day)] | None = None
    """The last day on which it holds, in UTC."""

    @classmethod
    def is_selection(cls, key: str) -> bool:
        return key not in ("why", "until")

    @model_validator(mode="after")
    def _says_what_and_why(self) -> "WaiverSection":
        if not self.why.strip():
            raise _mistake("why", "A waiver needs a reason.", "Say why the change is acceptable.")
        if not (self.case or self.cells or self.output or self.measure):
            raise _mistake(
                "why", "This waiver names nothing to waive.", "Add case, cells, output or measure."
            )
        if self.output and self.measure:
            raise _mistake("measure", "A waiver is for outputs or for measures.", "Write one for each.")
        if {"pass", "inconclusive"}.intersection(self.status):
            remedy = "Write mismatch for any change in the outputs."
            raise _mistake("status", "A waiver's status is a way of failing.", remedy)
        if self.output and set(self.status) - {"mismatch"}:
            remedy = "Remove output, or give that status a waiver of its own."
            raise _mistake("status", "A waiver for an output accepts only a mismatch.", remedy)
        return self


SpeedLimit = Annotated[float, Field(gt=1, allow_inf_nan=False)]


class SpeedSection(_Section):
    latency: SpeedLimit = SPEED_LIMITS["latency"]
    """The most that a run may take, as the candidate's time over the baseline's."""
    load: SpeedLimit = SPEED_LIMITS["load"]
    """The same for opening the model."""
    memory: SpeedLimit = SPEED_LIMITS["memory"]
    """The same for the peak memory that the model needs."""


def _as_speed_section(value: Any) -> Any:
    """Read `true`, or no value, as the default limits, and `false` as no section."""
    word = str(value).lower()
    if value == [] or word in ("true", "yes", "on"):
        return {}
    return None if word in ("false", "no", "off") else value


class QualifySection(_Section):
    strict: bool = False
    """Whatever was not compared makes the decision incomplete, unless it is ignored, waived or optional."""
    waive: Annotated[list[WaiverSection], _Bounded, _one_or_many(WaiverSection)] = Field(default_factory=list)
    """Changes that you accept."""
    speed: Annotated[SpeedSection | None, _accepting(SpeedSection | bool | None, _as_speed_section)] = None
    """Also compare latency, load time and peak memory, with these limits."""

    @classmethod
    def is_selection(cls, key: str) -> bool:
        return key == "speed"  # so that a bare `speed:` does not silently measure nothing


class MatrixFile(_Section):
    """An onnx-matrix matrix."""

    format: Annotated[int, Field(ge=1, le=1)] = 1
    cases: Annotated[list[CaseSection], _Bounded, _one_or_many(CaseSection | str)] = Field(
        default_factory=list
    )
    golden: str = "auto"
    """auto, a cell, another model file, a file of outputs, or a recorded golden."""
    tolerance: WrittenTolerance | None = None
    """For every case that has none of its own."""
    builds: dict[str, BuildSection] = Field(default_factory=dict)
    runtimes: Annotated[list[RuntimeSection], _Bounded, _one_or_many(RuntimeSection | str)] = Field(
        default_factory=list
    )
    exclude: Words = Field(default_factory=list)
    """Patterns of cells to leave out."""
    expect: Annotated[list[ExpectSection], _Bounded, _one_or_many(ExpectSection)] = Field(
        default_factory=list
    )
    """Known faults. Any other status there is a finding."""
    qualify: QualifySection = Field(default_factory=QualifySection)
    """What `qualify` blocks on."""


def json_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **MatrixFile.model_json_schema()}
