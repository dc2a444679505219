"""What a verdict rests on, and what it says."""

from dataclasses import dataclass
from typing import Literal

from msgspec import field

from onnx_matrix.cell import Cell
from onnx_matrix.record import Record
from onnx_matrix.values import Values

Status = Literal[
    "pass", "mismatch", "error", "crash", "timeout", "unsupported", "unavailable", "inconclusive"
]
FAILING = frozenset({"mismatch", "error", "crash", "timeout"})


class Witness(Record):
    """One source's outputs for each data set."""

    label: str
    outputs: tuple[Values, ...]
    cell: Cell | None = None
    ran: dict[str, str] = field(default_factory=dict)
    generator: str = ""
    """The fingerprint of the generator that drew its random outputs, if that is known."""
    second_run: Values | None = None
    """For a random model with one data set, the outputs of the session's second run."""
    second_generator: str = ""

    @property
    def runs(self) -> tuple[Values, ...]:
        """The outputs of every run, in order."""
        return self.outputs if self.second_run is None else (*self.outputs, self.second_run)


class Unwitnessed(Record):
    """What of a golden comes from one runtime alone. If no part is named, all of it does."""

    runtime: str
    operators: tuple[str, ...] = ()
    wrapped: tuple[str, ...] = ()
    """The other operators of each If, Loop or Scan that holds one of those."""
    random_outputs: tuple[str, ...] = ()


class Golden(Record):
    origin: Literal[
        "expected",
        "checked",
        "partial",
        "settled",
        "disputed",
        "single",
        "cell",
        "recorded",
        "missing",
        "bad-inputs",
    ]
    description: str
    witness: Witness | None = None
    rival: Witness | None = None
    """A source that disagrees, and that nothing has ruled out."""
    itself: Cell | None = None
    """The cell that is the golden, and so cannot be judged by it."""
    model: str = ""
    """The other model file that it came from, if any."""
    precisions: dict[str, str] = field(default_factory=dict)
    """For each output, the narrowest float type that the golden itself was computed through."""
    warnings: tuple[str, ...] = ()
    quantised: tuple[str, ...] = ()
    """The outputs that the other model file computes through quantisation."""
    drawn_by: Cell | None = None
    """The cell that the random outputs alone came from, and that cannot be judged by them."""
    not_random: tuple[str, ...] = ()
    """The outputs that the other model file computes with no random operator."""
    unwitnessed: Unwitnessed | None = None
    """Read it through `independence.unwitnessed_part`, since the origin `single` implies it."""
    follows_specification: bool = False
    """The dispute is over operators that the witness computes by their specifications."""

    @property
    def sides(self) -> list[Witness]:
        """The witness and its rival, where there are such."""
        return [side for side in (self.witness, self.rival) if side]


# For each data set, the largest error that rounding alone gave in each output.
Noise = tuple[dict[str, float], ...]


class Difference(Record):
    """How one output differs. Numbers that may not be finite are text, as JSON has no NaN."""

    kind: str
    """missing, extra, type, length, keys, dtype, shape, non-finite, values, cosine, top-k or metric."""
    detail: str
    output: str = ""
    member: str = ""
    """The place inside a sequence or a map, such as `[2]`."""
    data_set: int = 0
    count: int = 0
    total: int = 0
    index: tuple[int, ...] = ()
    got: str = ""
    want: str = ""
    error: float | None = None
    """The figure to set beside the noise, where the default rule failed on finite values."""
    atol: float | None = None
    """The largest absolute error, rounded up. It is a measurement, and no advice."""
    look: str = ""
    """What it looks like, where that is plain."""
    measure: Literal["relative", "absolute", "share"] = "relative"
    """What `error` is: the largest relative error; the largest absolute one, where the golden gives no
    scale; or the share of values that differ, for indices, flags and labels."""
    coarser: float = 1.0
    """How many times the model's own noise is to be expected, where one side ran in a lower precision."""
    least_noise: float = 0.0
    """The noise to expect whatever was measured, where one side may have added up long sums in float16."""
    shortfall: float = 0.0
    """How far the user's own metric is beyond its limit."""

    def expected_noise(self, measured: float) -> float:
        """Return the noise to set beside `error`, given the model's own."""
        return max(measured * self.coarser, self.least_noise)


class Region(Record):
    """The nodes of a quantised model that compute one cut or output from earlier cuts."""

    tensor: str
    outputs: tuple[str, ...]
    """The model's outputs that depend on it."""
    difference: Difference | None = None
    """How the cell's tensor differs from what the golden makes of the cell's own earlier ones."""
    is_certain: bool = False
    """The difference can be neither the error of floats nor a rounding that flipped inside."""
    nodes: tuple[str, ...] = ()
    """Where it differs: its nodes in words."""
    inputs: tuple[str, ...] = ()
    """Where it differs: the cuts that it reads."""
    edited: tuple[str, ...] = ()
    """Where it differs: those of its nodes that are not as in the golden's model file."""


class RegionCheck(Record):
    """How the regions behind one outcome fare against one golden."""

    regions: tuple[Region, ...]
    data_sets: tuple[int, ...]
    """Those that were checked."""
    unchanged: bool
    """With its cuts exposed, the cell gave the outcome's very bytes."""
    golden_fails: bool = False
    """The golden is a chosen cell whose own regions are not shown to be right."""
    only_within_noise: bool = False
    """Small errors in each region may add up, so they clear the outputs only within the model's noise."""
    of_steps: bool = False
    """It has no regions: `data_sets` are steps of a rollout, each right given the cell's own state."""


class Measurement(Record):
    """What one call of the user's own metric gave."""

    value: float | Literal["inf", "-inf"] | None = None
    problem: str = ""
    """Why there is no value, as in "returned NaN"."""


class MetricValue(Record):
    """The user's own metric of one output in one data set, with its limits."""

    output: str
    data_set: int
    metric: str
    min: float | None
    max: float | None
    value: float | Literal["inf", "-inf"] | None
    problem: str


class Evidence(Record):
    golden: Golden
    noise: Noise | None = None
    regions: dict[str, RegionCheck] = field(default_factory=dict)
    """By `regions.key` of the golden and the outcome."""
    contradictions: dict[str, str] = field(default_factory=dict)
    """For each cell that fails because the model contradicts itself or its inputs, how it does."""
    measurements: dict[str, Measurement] = field(default_factory=dict)
    """By `metrics.key` of the metric and its arguments."""


class Unchecked(Record):
    """An output whose values were not compared."""

    output: str
    why: str


@dataclass(frozen=True, slots=True)
class Verdict:
    status: Status
    reason: str = ""
    detail: str = ""
    identical: bool = False
    differences: tuple[Difference, ...] = ()
    largest: float = 0.0
    """The largest relative error among the outputs that passed."""
    noise: float | None = None
    unchecked: tuple[Unchecked, ...] = ()
    other_failures: tuple[Status, ...] = ()
    """How repeats failed, where that was not as `status` says."""
    regions: int = 0
    """How many regions were checked, where the outputs alone did not settle the matter."""
    wrong_regions: tuple[Region, ...] = ()
    seeded: tuple[str, ...] = ()
    """The random outputs that were compared by value, since both sides drew alike."""
    unwitnessed: Unwitnessed | None = None
    """For a pass, what it rests on that comes from the cell's own runtime alone."""
    varying_runs: int = 0
    """For a pass whose repeats were not all identical, how many runs there were."""
    in_second_run: bool = False
    """It is about the session's second run of the case's only data set, and so are its differences."""
    metrics: tuple[MetricValue, ...] = ()
