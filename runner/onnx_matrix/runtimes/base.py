"""What the host must know of a runtime."""

from collections.abc import Callable
from pathlib import PureWindowsPath

from onnx_matrix import versions
from onnx_matrix.cell import Cell
from onnx_matrix.record import Record
from onnx_matrix.requirements import Requirements


class Option(Record):
    name: str
    help: str
    choices: tuple[str, ...] = ()
    pattern: str = r"[\w.+,-]+"
    """What a value must look like where there are no choices."""
    example: str = ""
    default: str | None = None


class BugFacts(Record):
    """What an explanation knows. `description` and `steps` are Markdown; the rest is plain text."""

    cell: Cell
    description: str
    steps: str
    expected: str
    actual: str
    ran: dict[str, str]
    """As recorded on the failing cell: version, python, machine, system, provider, gpu, driver..."""
    packages: tuple[str, ...]
    latest: str
    """A sentence on whether the newest release has the fault."""
    others: str
    """A sentence on where the model gives the right answer."""
    is_quantised: bool = False
    """Set only for a report on performance."""


class Runtime(Record):
    name: str
    title: str
    package: Callable[[Cell], str]
    """The package whose releases are this runtime's versions. The cell's version is not yet known."""
    requirements: Callable[[Cell], Requirements]
    oldest: str
    repository: str
    tag: Callable[[str], str]
    """A version's tag in the repository."""
    script: Callable[[Cell], str]
    """Source that defines `open_model(model_path)` with only this runtime and numpy.

    That returns `run(feeds) -> {name: array}`, which is called once for each run of the session.
    """
    issue: Callable[[BugFacts], list[tuple[str, str]]]
    """The headings of the project's bug template, each with its text."""
    source: str = "pypi"
    """Where its packages come from: a key of `packages.SOURCES`."""
    aliases: tuple[str, ...] = ()
    options: tuple[Option, ...] = ()
    devices: tuple[str, ...] = ("cpu",)
    levels: tuple[str, ...] = ()
    """The values of `opt=`, from least optimisation to most."""
    saves_optimised: bool = False
    """Its adapter takes jobs of the kind `optimised`."""
    disabling: Callable[[list[str]], str] | None = None
    """Code that switches the named optimizers off. Set where the cell option `disable=` does that."""
    level_code: Callable[[str], str] | None = None
    """Code that sets an optimisation level."""
    option_code: Callable[[str, str], str] | None = None
    """Code that sets a session's option, given a key and a value. Set where `threads=` bears on its runs."""
    takes_config: bool = False
    """Its cells may have `config.KEY=VALUE`."""
    exact_options: tuple[tuple[str, str], ...] = ()
    """Each switches off an approximation that the runtime documents and makes by default."""
    has_only_32_bits: Callable[[Cell], bool] | None = None
    """Whether it documents that it computes wider types in int32 and float32."""
    reads_ort_files: bool = False
    listed: Callable[[Cell], tuple[str, ...]] | None = None
    """Set where the releases are spread over several packages: all of them."""
    script_name: str = "repro.py"
    """The bundle's script. For `repro.mjs`, `script` defines what `bundle/web_repro/check.mjs` uses."""
    build_of: str = ""
    """The runtime whose source it is built from, and whose faults it therefore shares."""
    oldest_on_webgpu: str = ""
    stamp_refusal: str = ""
    """A pattern for its refusal of an `ir_version`. The group `newest` is the highest that it takes."""
    performance_issue: Callable[[BugFacts], list[tuple[str, str]]] | None = None
    """As `issue`, where the project has another template for performance."""
    compiles_in_first_run: bool = False
    """As its adapter's `COMPILES_IN_FIRST_RUN`, for the load time that a bundle's script takes."""

    @property
    def has_threads(self) -> bool:
        """Whether `threads=` sets the threads that run its operators."""
        return self.option_code is not None

    def compare_url(self, older: str, newer: str) -> str:
        return f"{self.repository}/compare/{self.tag(older)}...{self.tag(newer)}"


def stated_version(cell: Cell) -> str:
    """The cell's version; for a build, the one that it states, or nothing."""
    if cell.build is None:
        return cell.version
    if cell.build.version:
        return cell.build.version
    file_name = PureWindowsPath(cell.build.wheel or "").name  # this splits at either kind of slash
    fields = file_name.split("-")
    return fields[1] if len(fields) > 1 else ""


def release_numbers(cell: Cell) -> tuple[int, ...]:
    """The leading numbers of the cell's version. A build of unknown version counts as newer than all."""
    return versions.numbers(stated_version(cell)) or (10**6,)
