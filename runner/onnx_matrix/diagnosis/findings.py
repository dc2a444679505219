"""What `bisect` and `explain` find, as it is stored and reported."""

from dataclasses import dataclass, field
from typing import Literal

import msgspec

from onnx_matrix.execution.speed import Ratio, Unmeasured
from onnx_matrix.judging import FAILING, Unchecked
from onnx_matrix.record import Record
from onnx_matrix.tolerance import SpeedMeasure

BISECTION = "bisection.json"
EXPLANATION = "explanation.json"
STEPS = ("releases", "platforms", "optimizer", "reduce")
DEFAULT_BUDGET = 900.0
Answer = Literal["good", "bad", "skipped"]


class Release(Record):
    version: str
    answer: Answer | None
    """None where it was not run and nothing can be inferred."""
    ran: bool
    status: str = ""
    """Of its values, also in a search for speed."""
    detail: str = ""
    speed: tuple[Ratio, ...] = ()
    """Against the baseline."""
    unmeasured: tuple[Unmeasured, ...] = ()

    def ratio(self, measure: SpeedMeasure) -> Ratio | None:
        return next((ratio for ratio in self.speed if ratio.measure == measure), None)


class Stretch(Record):
    """Releases in a window that fail in one way."""

    first: str
    last: str
    status: str
    detail: str


class Window(Record):
    last_good: str | None
    first_bad: str
    last_bad: str
    first_fixed: str | None
    skipped: tuple[str, ...] = ()
    """Releases beside the edges that could not be judged: the true edge may be among them."""
    stretches: tuple[Stretch, ...] = ()
    broken_by: str = ""
    """Upstream's comparison of the last good and the first bad tag."""
    fixed_by: str = ""
    not_run: tuple[str, ...] = ()
    """Releases beside the edges that the search did not run. The true edge may be among these too."""
    measure: SpeedMeasure | None = None
    """What is worse in it. None for a window of failures."""
    ratios: dict[str, Ratio] = msgspec.field(default_factory=dict)
    """That measure at each edge but the baseline, by the name of the edge's field."""


class Restamping(Record):
    """Releases that refuse only the model's `ir_version`, and were given a copy with a lower one."""

    versions: tuple[str, ...]
    ir_version: int
    original_ir_version: int


@dataclass(frozen=True)
class Bisection:
    case: str
    series: str
    """The cell without its version."""
    releases: tuple[Release, ...]
    windows: tuple[Window, ...]
    probes: int
    """Releases that were run. The fresh runs that confirm the edges are not counted."""
    flaky: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    next_command: str = ""
    not_compared: tuple[Unchecked, ...] = ()
    """Outputs whose values played no part."""
    case_notes: tuple[str, ...] = ()
    """What was adjusted or left unused when the case was read."""
    not_reached: tuple[str, ...] = ()
    """The parts of the model that generated inputs did not reach."""
    restamped: Restamping | None = None
    baseline: str = ""
    """In a search for speed, the version that the others were timed against."""
    measures: tuple[SpeedMeasure, ...] = ()
    """Those that windows were searched for."""

    def window_of(self, version: str) -> Window | None:
        """Return the window that holds this release, if one does."""
        places = {release.version: place for place, release in enumerate(self.releases)}
        for window in self.windows:
            if places[window.first_bad] <= places.get(version, -1) <= places[window.last_bad]:
                return window
        return None

    @property
    def exit_code(self) -> int:
        if self.flaky:
            return 3
        if self.windows:
            return 1
        judged = [release for release in self.releases if release.status != "unsupported"]
        all_good = judged and all(release.ran and release.answer == "good" for release in judged)
        # With no window, a note says why the good releases do not settle it.
        return 0 if all_good and not self.notes else 3


class Sighting(Record):
    """The case on another platform."""

    place: str
    answer: Answer
    status: str


class Platforms(Record):
    summary: str
    tried: tuple[Sighting, ...]
    not_tried: tuple[str, ...]


class Optimisation(Record):
    summary: str
    level: str = ""
    """The lowest level that fails."""
    optimizers: tuple[str, ...] = ()


class Account(Record):
    """The kinds of operator whose nodes hold most of a loss of speed or memory."""

    summary: str
    operators: dict[str, int]
    """How many nodes each has in the main graph."""
    speed: Ratio | None = None
    """Of those nodes without the rest. None where they are the whole model."""


class Enclosure(Record):
    """An If, a Loop, a Scan or a call of a function, around some nodes of the user's model."""

    name: str
    op: str
    """For a call, the function's name."""
    position: int
    part: str
    """The attribute that holds the nodes, such as `then_branch` or `body`, or else `function`."""
    iteration: int | None = None
    """The iteration, from 0, whose values the nodes were given."""


class Node(Record):
    name: str
    """As in the user's model; empty where it has none."""
    op: str
    position: int
    """In the user's model, in the list of nodes of the graph or function that holds it."""
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    inside: tuple[Enclosure, ...] = ()
    """What lies around it in the user's model, outermost first."""


class Reduction(Record):
    case: str
    """A folder in ONNX's test layout."""
    nodes: tuple[Node, ...]
    inputs: dict[str, str]
    """Each input's type and shape. A node's other inputs are constants."""
    outputs: dict[str, str]
    original_nodes: int
    probes: int
    minimal: bool
    """No single node can be removed."""
    hidden_by_exposing: bool = False
    """The fault vanishes when the intermediate tensors are made outputs."""
    golden_nodes: tuple[Node, ...] = ()
    """For a pair of models, the nodes that compute the same tensor in the golden."""
    inner_nodes: tuple[Node, ...] = ()
    """What is left in the bodies of those `nodes` that could not be opened without losing the fault."""
    speed: Ratio | None = None
    """The reduced case's own ratio, where a loss of speed or memory is explained."""


class Workaround(Record):
    """It was run on the user's full model, and passed."""

    title: str
    code: str
    cell: str = ""
    """The cell that passed."""
    speed: tuple[Ratio, ...] = ()
    """That cell against the baseline. Empty for the baseline itself."""


@dataclass(frozen=True)
class Explanation:
    case: str
    cell: str
    status: str
    """The result's, or `worse` where a loss of speed or memory is explained."""
    detail: str
    repeats: str = ""
    """A sentence on whether it happened again in fresh processes."""
    flaky: bool = False
    good: str = ""
    """The cell, or the other model, that it was held against."""
    bisection: Bisection | None = None
    platforms: Platforms | None = None
    optimisation: Optimisation | None = None
    reduction: Reduction | None = None
    workarounds: tuple[Workaround, ...] = ()
    bundle: str = ""
    reproduces: bool = False
    """repro.py was run: it failed on the cell, and passed on the good one if there is one.

    For speed, each side of it was run on its cell.
    """
    notes: tuple[str, ...] = field(default_factory=tuple)
    case_notes: tuple[str, ...] = ()
    """What was adjusted or left unused when the case was read."""
    not_reached: tuple[str, ...] = ()
    """The parts of the model that generated inputs did not reach."""
    restamped: Restamping | None = None
    session: str = ""
    """Sentences on whether the threads or the memory pattern decide the fault."""
    doubts: tuple[str, ...] = ()
    """Why the bundle may show something other than a fault of the runtime."""
    measure: SpeedMeasure | None = None
    """The one that is explained."""
    speed: tuple[Ratio, ...] = ()
    """The whole model against `good`, in every measure."""
    account: Account | None = None

    @property
    def exit_code(self) -> int:
        if self.flaky:
            return 3
        if self.status in FAILING or self.status == "worse":
            return 1
        return 0 if self.status == "pass" else 3
