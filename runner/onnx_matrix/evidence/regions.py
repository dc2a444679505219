"""The further runs that check a quantised model region by region, on the cell's own tensors."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from onnx_matrix import runtimes, storage
from onnx_matrix.cases import Case, DataSet, models
from onnx_matrix.cell import Cell
from onnx_matrix.evidence import goldens, inner_tensors, panel
from onnx_matrix.evidence.inner_tensors import InnerTensors
from onnx_matrix.evidence.products import ProductChecks
from onnx_matrix.evidence.runner import UNOPTIMISED, EvidenceRunner, note_path
from onnx_matrix.execution import Outcome, integrity
from onnx_matrix.graph.regions import Cut, QuantisedGraph, own_value
from onnx_matrix.judging import Difference, Golden, regions
from onnx_matrix.judging.comparison import compare
from onnx_matrix.judging.settings import CompareSettings, settings_for
from onnx_matrix.judging.steps import compare_steps
from onnx_matrix.judging.verdict import Region, RegionCheck
from onnx_matrix.platforms import variables
from onnx_matrix.record import Record
from onnx_matrix.tolerance import Tolerance
from onnx_matrix.values import Values

# Part of the cache key: raise it when the way of checking changes.
_METHOD = 8
# A region's own noise is not measured, so only an error of this many times the limit is certain.
_CERTAIN_FROM = 10


class _Subject(Record):
    """A case, with its graph."""

    case: Case
    graph: QuantisedGraph

    @staticmethod
    def of(case: Case) -> "_Subject":
        proto = models.parse(Path(case.model.path))
        integrity.require_unchanged(case.model)
        return _Subject(case, QuantisedGraph(proto, _is_random(case)))

    def only(self, data_sets: Sequence[int]) -> Case:
        """Return the case with only these data sets."""
        return replace(self.case, data_sets=tuple(self.case.data_sets[number] for number in data_sets))


def _is_random(case: Case) -> bool:
    return any(port.random for port in case.model.outputs)


class RegionChecker:
    """Checks the outcomes of one case against one golden."""

    def __init__(self, case: Case, golden: Golden, evidence_runner: EvidenceRunner) -> None:
        self._case = case
        self._golden = golden
        self._runner = evidence_runner

    def check(self, cell: Cell, outcome: Outcome) -> RegionCheck | None:
        """Return how the regions behind this outcome fare, or None if they cannot be had. It is cached."""
        if self._case.has_steps:
            return self._check_steps(cell, outcome)
        path = self._cache_path(cell, outcome)
        check = storage.load_cached(path, RegionCheck) if self._runner.has_note(path) else None
        if check is None:
            check = self._make_check(cell, outcome)
            # One that settles nothing may be the work of a run that the machine spoiled.
            if check and check.unchanged and not check.golden_fails:
                self._runner.write_note(path, check)
        return check

    def _check_steps(self, cell: Cell, outcome: Outcome) -> RegionCheck | None:
        """Check each step of a rollout as a data set of its own, with the state that the cell had there."""
        from onnx_matrix.cases.rollouts import wholes

        if wholes.byte_size(outcome.outputs) > wholes.MAX_BYTES:
            return None
        blobs = storage.cached_blobs()
        case = wholes.on_their_own(self._case, range(len(outcome.outputs)), outcome.outputs, blobs)
        sides = [replace(side, outputs=wholes.all_whole(side.outputs, blobs)) for side in self._golden.sides]
        golden = replace(self._golden, witness=sides[0], rival=sides[1] if self._golden.rival else None)
        whole = replace(outcome, outputs=wholes.all_whole(outcome.outputs, blobs))
        return RegionChecker(case, golden, self._runner).check(cell, whole)

    def _cache_path(self, cell: Cell, outcome: Outcome) -> Path:
        digests = [case.model.digest for case in (self._case, self._golden_case)]
        inputs = self._case.all_inputs
        libraries = integrity.library_digests(self._case)
        conditions = (str(cell), outcome.ran, self._golden.origin, ascii(variables.from_shell()))
        return note_path(
            "regions", _METHOD, digests, inputs, libraries, conditions, regions.key(self._golden, outcome)
        )

    @cached_property
    def _golden_case(self) -> Case:
        if not self._golden.model:
            return self._case
        return goldens.with_model_file(self._case, Path(self._golden.model))

    @cached_property
    def _tested(self) -> _Subject:
        return _Subject.of(self._case)

    @cached_property
    def _trusted(self) -> _Subject:
        return _Subject.of(self._golden_case) if self._golden.model else self._tested

    def _make_check(self, cell: Cell, outcome: Outcome) -> RegionCheck | None:
        if not self._have_the_same_cuts():
            return None
        data_sets = self._data_sets_that_differ(outcome)
        if not data_sets:
            return None  # only the session's second run differs
        self._runner.log(f"Checking {self._case.name} region by region on {cell}")
        check = self._check_run(self._tested, cell, outcome, data_sets)
        if check is None or not self._is_a_chosen_cell():
            return check
        return self._beside_the_goldens_own(check)

    def _have_the_same_cuts(self) -> bool:
        """Whether the model has cuts, and the golden's model has each of them, in the same type."""
        tested = self._tested.graph.cuts
        trusted = self._trusted.graph.cuts
        return bool(tested) and all(
            name in trusted and trusted[name].dtype == tested[name].dtype for name in tested
        )

    def _data_sets_that_differ(self, outcome: Outcome) -> tuple[int, ...]:
        if _is_random(self._case):
            return tuple(range(len(outcome.outputs)))  # each one's draws follow those of the one before
        settings = settings_for(
            replace(self._case, tolerance=None), Tolerance(), storage.cached_blobs(), self._golden
        )
        settings = replace(settings, looks=False, precision=outcome.ran.get("precision", ""))
        numbers = set()
        for side in self._golden.sides:
            numbers |= {
                each.data_set for each in compare(outcome.outputs, side.outputs, settings).differences
            }
        return tuple(sorted(numbers))

    def _is_a_chosen_cell(self) -> bool:
        """Whether the golden's outputs may come from kernels that its severed model does not use."""
        witness = self._golden.witness
        assert witness and witness.cell
        return self._golden.origin in ("cell", "recorded") and witness.cell.runtime != "reference"

    def _beside_the_goldens_own(self, check: RegionCheck) -> RegionCheck:
        """Return the check with no blame for a region in which the golden's cell fails too."""
        witness = self._golden.witness
        assert witness and witness.cell
        outcome = Outcome("ok", witness.outputs, ran=witness.ran, generator=witness.generator)
        own = self._check_run(self._trusted, witness.cell, outcome, check.data_sets)
        cleared = set()
        if own and own.unchanged:
            cleared = {region.tensor for region in own.regions if not region.difference}
        golden_fails = own is None or len(cleared) < len(own.regions)
        checked = []
        for region in check.regions:
            is_certain = region.is_certain and (region.tensor in cleared or not golden_fails)
            checked.append(replace(region, is_certain=is_certain))
        return replace(check, regions=tuple(checked), golden_fails=golden_fails)

    def _check_run(
        self, subject: _Subject, cell: Cell, outcome: Outcome, data_sets: tuple[int, ...]
    ) -> RegionCheck | None:
        """Get the tensors behind one outcome, and compare each with the severed golden's."""
        plain = [outcome.outputs[number] for number in data_sets]
        inner = inner_tensors.read(cell, subject.only(data_sets), subject.graph, plain, self._runner)
        if inner is None or not data_sets:
            return None
        cuts = {}
        for name, cut in self._trusted.graph.cuts.items():
            if all(name in tensors for tensors in inner.tensors):
                cuts[name] = cut
        by_side = self._differences_by_side(subject.graph, inner, cuts, data_sets, outcome)
        if by_side is None:
            return None
        checked = []
        for name in dict.fromkeys([*cuts, *plain[0]]):
            misses = [side[name] for side in by_side if name in side]
            checked.append(self._region(subject.graph, name, cuts, misses))
        is_edited = self._has_edits(subject.graph, [region.tensor for region in checked], cuts)
        only_within_noise = is_edited or subject.graph.is_cut_at_products
        return RegionCheck(tuple(checked), data_sets, inner.unchanged, only_within_noise=only_within_noise)

    def _has_edits(self, graph: QuantisedGraph, tensors: Sequence[str], cuts: Mapping[str, Cut]) -> bool:
        """Whether any of these regions is not as it is in the golden's model file."""
        trusted = self._trusted.graph
        return graph is not trusted and any(graph.edited_nodes(name, cuts, trusted) for name in tensors)

    def _region(
        self, graph: QuantisedGraph, tensor: str, cuts: Mapping[str, Cut], misses: Sequence["_Miss"]
    ) -> Region:
        """Return a region's record. It has a miss for each side of the golden that it differs from."""
        extent = graph.extent(tensor, cuts)
        if not misses:
            return Region(tensor, extent.outputs)
        trusted = self._trusted.graph
        edited = () if graph is trusted else graph.edited_nodes(tensor, cuts, trusted)
        rounds_inside = extent.rounds_inside or trusted.extent(tensor, cuts).rounds_inside
        # Between two products, floats may cancel. Only the model's noise tells that from a fault.
        is_large = all(miss.is_clear for miss in misses) and not graph.is_cut_at_products
        is_clear = is_large or bool(edited)
        is_certain = is_clear and len(misses) == len(self._golden_cells()) and not rounds_inside
        return Region(
            tensor, extent.outputs, misses[0].difference, is_certain, extent.nodes, extent.inputs, edited
        )

    def _differences_by_side(
        self,
        graph: QuantisedGraph,
        inner: InnerTensors,
        cuts: Mapping[str, Cut],
        data_sets: Sequence[int],
        judged: Outcome,
    ) -> list[dict[str, "_Miss"]] | None:
        """Run the severed model on each side of the golden. None if one cannot run it, or draws unalike."""
        whole = self._trusted.only(data_sets)
        known = []
        for data_set, tensors in zip(whole.data_sets, inner.tensors, strict=True):
            known.append(data_set.inputs | {name: tensors[name] for name in cuts})
        products = ProductChecks(self._trusted.graph.products_between(cuts), graph.products, known)
        fed = []
        for number, data_set in enumerate(whole.data_sets):
            fed.append(DataSet(data_set.name, known[number] | products.inputs(number)))
        proto = self._trusted.graph.severed(cuts)
        with inner_tensors.written(proto, whole.model) as model:
            severed = replace(
                whole, model=models.with_traits(model, proto), data_sets=tuple(fed), tolerance=None
            )
            outcomes = self._run_on_each_side(severed)
        if any(outcome.state != "ok" for outcome in outcomes):
            return None
        if _is_random(self._case) and not _draw_alike(judged, outcomes):
            return None
        by_side = []
        for outcome in outcomes:
            precisions = {port.name: outcome.ran.get("precision", "") for port in severed.model.outputs}
            settings = settings_for(severed, Tolerance(), storage.cached_blobs())
            settings = replace(
                settings,
                precision=judged.ran.get("precision", ""),
                precisions=precisions,
                generator=judged.generator,
                golden_generator=outcome.generator,
                looks=False,
            )
            legal, doubtful = products.with_legal_results(outcome)
            misses = _worst_misses(inner, legal, cuts, data_sets, settings)
            for name in doubtful & misses.keys():
                misses[name] = replace(misses[name], is_clear=False)
            by_side.append(misses)
        return by_side

    def _run_on_each_side(self, severed: Case) -> list[Outcome]:
        cells = [_unoptimised(cell) for cell in self._golden_cells()]
        part = self._golden.unwitnessed
        if part and part.operators:
            return [panel.run_around(cell, severed, part.operators, self._runner) for cell in cells]
        return self._runner.run([(cell, severed) for cell in cells])

    def _golden_cells(self) -> list[Cell | None]:
        """Return the cell of each side. Where two witnesses agree, the one that drew serves for both."""
        if self._golden.origin in ("checked", "partial") and _is_random(self._case):
            return [self._runner.cell(UNOPTIMISED)]
        return [side.cell for side in self._golden.sides]


def _draw_alike(judged: Outcome, others: Sequence[Outcome]) -> bool:
    return bool(judged.generator) and all(other.generator == judged.generator for other in others)


class _Miss(Record):
    """How one region differs from one side of the golden."""

    difference: Difference
    is_clear: bool
    """It is too large to be the error of floats."""


def _unoptimised(cell: Cell | None) -> Cell | None:
    """Return the cell with optimisation off, so that a severed model's floats stay floats."""
    if cell and "disable" in runtimes.RUNTIMES[cell.runtime].levels:
        return cell.with_options(opt="disable", disable=None)
    return cell


def _worst_misses(
    inner: InnerTensors,
    golden: Outcome,
    cuts: Mapping[str, Cut],
    data_sets: Sequence[int],
    settings: CompareSettings,
) -> dict[str, _Miss]:
    """Return, for each tensor that differs from the severed model's, its largest miss in any data set."""
    misses: dict[str, list[_Miss]] = {}
    for number, tensors, computed in zip(data_sets, inner.tensors, golden.outputs, strict=True):
        for name in tensors:
            if miss := _miss(name, tensors, computed, cuts.get(name), settings):
                difference = replace(miss.difference, output=name, data_set=number)
                misses.setdefault(name, []).append(replace(miss, difference=difference))
    return {name: max(found, key=_size) for name, found in misses.items()}


def _size(miss: _Miss) -> tuple[bool, float]:
    return miss.is_clear, miss.difference.error or 0.0


def _miss(
    name: str, tensors: Values, computed: Values, cut: Cut | None, settings: CompareSettings
) -> _Miss | None:
    """Compare one cut or output of the cell with the severed model's."""
    own_name = own_value(name) if cut else name
    got = tensors[name]
    want = {own_name: computed[own_name]} if own_name in computed else {}
    limit = settings.limit(own_name, got.dtype)
    if cut and cut.is_rounded and want:
        difference = compare_steps(got, want[own_name], cut, limit, settings.blobs)
    else:
        differences = compare([{own_name: got}], [want], settings).differences
        difference = differences[0] if differences else None
    if difference is None:
        return None
    # An index or a label changes with a near tie, however small the error behind it.
    is_large = difference.measure == "relative" and (difference.error or 0.0) > _CERTAIN_FROM * limit
    return _Miss(difference, is_large)
