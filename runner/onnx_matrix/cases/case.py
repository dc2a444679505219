"""A case, as the user names it and as it is once read."""

from msgspec import field

from onnx_matrix.graph.ports import Port, RandomNode
from onnx_matrix.record import Record
from onnx_matrix.values import Values


class Model(Record):
    path: str
    """A binary model file that runtimes can open, with its external data beside it."""
    digest: str
    """Of the model and its external data."""
    size: int
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    external: tuple[str, ...] = ()
    """Files of external data, relative to the model's folder."""
    ops: tuple[str, ...] = ()
    nodes: int = 0
    sparse: bool = False
    """Whether it has sparse initializers."""
    random_nodes: tuple[RandomNode, ...] = ()
    """Empty unless every random node has a known seed."""
    unseeded_digest: str = ""
    """Where this is a copy in which random nodes were given seeds, the digest of the user's model."""

    @property
    def output_names(self) -> list[str]:
        return [port.name for port in self.outputs]

    @property
    def is_ort_file(self) -> bool:
        """Whether it is in ONNX Runtime's own format. An edited copy of it would be an ONNX model."""
        return self.path.endswith(".ort")

    @property
    def file_name(self) -> str:
        """What to call a copy of the file, since runtimes go by the suffix."""
        return "model.ort" if self.is_ort_file else "model.onnx"

    @property
    def source_digest(self) -> str:
        """The digest of the model as the user has it."""
        return self.unseeded_digest or self.digest


class DataSet(Record):
    name: str
    inputs: Values
    expected: Values | None = None

    @property
    def is_later_step(self) -> bool:
        """Whether it continues a rollout from the data set before it."""
        return any(value.kind == "carried" for value in self.inputs.values())


class Rollout(Record):
    steps: int = 0
    feed: dict[str, str] = field(default_factory=dict)
    """For each output that is fed back, its input. As the user writes it, it may be empty or hold `*`."""


class Case(Record):
    name: str
    model: Model
    data_sets: tuple[DataSet, ...]
    source: str = ""
    """The folder or file that the user named."""
    libraries: tuple[str, ...] = ()
    tolerance: tuple[float, float] | None = None
    """atol and rtol from the case's data.json."""
    generated: bool = False
    notes: tuple[str, ...] = ()
    """Things done on the user's behalf, such as a cast, for the report to mention."""
    generator: str = ""
    """The fingerprint of the random generator behind the expected outputs, from the case's data.json."""
    may_hide_parts: bool = False
    """Whether its inputs are generated, and its model has parts that one sample of noise may miss."""
    not_reached: tuple[str, ...] = ()
    """The parts of the model that the generated inputs did not reach, each as a phrase."""
    rollout: Rollout | None = None

    @property
    def all_inputs(self) -> list[Values]:
        """The inputs of each data set, in a new list."""
        return [data_set.inputs for data_set in self.data_sets]

    @property
    def has_steps(self) -> bool:
        """Whether its data sets are the steps of a rollout, and so cannot be run one without another."""
        return len(self.data_sets) > 1 and self.data_sets[1].is_later_step

    @property
    def has_expected(self) -> bool:
        return all(data_set.expected is not None for data_set in self.data_sets)


class InputRule(Record):
    shape: tuple[int, ...] | None = None
    range: tuple[float, float] | None = None
    """Both ends included."""


class Generation(Record):
    """How to make the inputs that the user does not bring."""

    seed: int = 0
    samples: int = 2
    dims: dict[str, int] = field(default_factory=dict)
    """Sizes of named dimensions."""
    inputs: dict[str, InputRule] = field(default_factory=dict)
    is_count_given: bool = False
    """Whether the user set `samples`. Otherwise more are added where the model needs them."""


class CaseSource(Record):
    """Where a case is to be read from."""

    name: str
    path: str
    """A folder in ONNX's test layout, or a model file."""
    inputs: tuple[str, ...] = ()
    """Files of inputs, each perhaps `NAME=FILE`. They take the place of a folder's data sets."""
    generation: Generation | None = None
    libraries: tuple[str, ...] = ()
    allow_pickle: bool = False
    rollout: Rollout | None = None
