"""Gives generated inputs sizes that the model accepts, where the golden refuses the first ones."""

import re
from dataclasses import replace
from pathlib import Path

from onnx_matrix import storage
from onnx_matrix.cases import Case, DataSet, Generation, InputRule, models
from onnx_matrix.cases.generation import generate, proposals, sizes
from onnx_matrix.cases.generation.axes import Shapes
from onnx_matrix.cases.generation.clashes import Clash
from onnx_matrix.cases.generation.size_search import SizeSearch
from onnx_matrix.cases.loader import with_data_sets
from onnx_matrix.errors import InputError
from onnx_matrix.evidence.runner import REFERENCE, UNOPTIMISED
from onnx_matrix.evidence.trials import Trials, empty_outputs
from onnx_matrix.execution import Outcome
from onnx_matrix.graph.flow import Flow
from onnx_matrix.reasons import Reason
from onnx_matrix.record import Record

MAX_TRIALS = 20
# An error that stays the same for this many shapes is not about sizes.
_MAX_SAME_ERRORS = 6
# Samples can take different branches, each with sizes of its own.
_MAX_SEARCHES = 16
# A fault of the newest release looks like bad sizes, but an older release does not share it.
_SECOND_OPINIONS = (UNOPTIMISED, "ort@1.23/opt=disable", REFERENCE)
_OPINION_SECONDS = 15.0
_MAX_NAMED = 3
_SIZE = re.compile(r"(?<![\w./])\d+")


class Fit(Record):
    """The shapes that a search ended with, and a note that says why."""

    shapes: Shapes | None
    note: str
    runs: bool = False


class _Refusal(Record):
    sample: DataSet
    error: str
    clash: Clash


class Sizer:
    """Searches the sizes of one case's inputs. It changes none that the user gave."""

    def __init__(self, case: Case, generation: Generation, trials: Trials) -> None:
        self._case = case
        self._generation = generation
        self._trials = trials
        self._proto = models.parse(Path(case.model.path))
        self._flow = Flow(self._proto)
        ports = [port for port in case.model.inputs if port.name in case.data_sets[0].inputs]
        self._axes = sizes.open_axes(ports, self._flow, generation)

    def fit_case(self, outcome: Outcome) -> Case:
        """Return the case with sizes that run. `outcome` is the golden's, on the case as it is."""
        case = self._case
        for _ in range(_MAX_SEARCHES):
            number = len(outcome.outputs)
            if outcome.state != "error" or not self._axes or number >= len(case.data_sets):
                break
            self._trials.evidence_runner.log(f"{case.name}: looking for sizes that the model accepts")
            fit = self.fit_sample(case.data_sets[number], outcome.detail, number)
            if fit.note not in case.notes:
                case = replace(case, notes=(*case.notes, fit.note))
            if fit.shapes is None:
                return case
            data_sets = (*case.data_sets[:number], *self.samples(fit.shapes, len(case.data_sets))[number:])
            case = with_data_sets(case, data_sets, storage.cached_blobs())
            if not fit.runs:
                return case
            (outcome,) = self._trials.evidence_runner.run_once([self._trials.job(case)])
        return self._with_filled_outputs(case, outcome) if outcome.state == "ok" else case

    def samples(self, shapes: Shapes, count: int) -> tuple[DataSet, ...]:
        """Return the seed's first samples at these shapes."""
        rules = {}
        for name, shape in shapes.items():
            rules[name] = replace(self._generation.inputs.get(name, InputRule()), shape=shape)
        generation = replace(self._generation, samples=count, inputs=rules, is_count_given=True)
        return generate(self._case.model, self._proto, generation, storage.cached_blobs())

    def resized(self, sample: DataSet, shapes: Shapes, number: int = 0) -> DataSet:
        """Return the sample at these shapes. Values that were put in the place of the seed's are kept."""
        seeded = self.samples(shapes_of(sample), number + 1)[number].inputs
        inputs = dict(self.samples(shapes, number + 1)[number].inputs)
        for name, value in sample.inputs.items():
            if value != seeded[name] and value.shape == inputs[name].shape:
                inputs[name] = value
        return replace(sample, inputs=inputs)

    def fit_sample(self, sample: DataSet, error: str, number: int = 0) -> Fit:
        """Search for shapes at which a sample runs, which the golden refused with `error`."""
        first = shapes_of(sample)
        search = SizeSearch(self._flow, self._axes, first, error)
        found, refusals = self._try_in_turn(search, sample, error, number)
        every_refusal = [_Refusal(sample, error, search.first_clash), *refusals]
        doubted = [refusal for refusal in every_refusal if not refusal.clash.is_certain]
        for refusal in _one_of_each_kind(doubted):
            if refusal.sample is sample and found is None:
                continue  # nothing is hidden, as the case keeps it
            if witness := self._runs_elsewhere(refusal.sample):
                return self._disputed(first, shapes_of(refusal.sample), witness)
        if found is None:
            return Fit(None, f"No other sizes that run were found in {_trial_runs(len(refusals))}.")
        return Fit(found, _note(first, found, search.first_clash, len(refusals) + 1), runs=True)

    def _try_in_turn(
        self, search: SizeSearch, sample: DataSet, error: str, number: int
    ) -> tuple[Shapes | None, list[_Refusal]]:
        """Return the first of the search's shapes that is not refused, and the refusals before it."""
        refusals: list[_Refusal] = []
        while not _is_hopeless(refusals, error) and (shapes := search.next_shapes()):
            try:
                candidate = self.resized(sample, shapes, number)
            except InputError:  # too large to generate
                continue
            (outcome,) = self._trials.try_each(self._case, [candidate])
            if outcome.state == "ok" or outcome.reason == Reason.SIGNAL:  # a crash is for the report
                return shapes, refusals
            if outcome.state != "error":
                break  # time, memory and installs vary by machine, and must not decide the sizes
            clash = search.refused(outcome.detail)
            refusals.append(_Refusal(candidate, outcome.detail, clash))
        return None, refusals

    def _runs_elsewhere(self, sample: DataSet) -> str:
        """Return a witness that computes outputs from a sample that the golden's cell refused, if any."""
        evidence_runner = replace(self._trials.evidence_runner, timeout=_OPINION_SECONDS)
        trusted, case = self._trials.job(replace(self._case, data_sets=(sample,)))
        for text in _SECOND_OPINIONS:
            cell = evidence_runner.cell(text)
            if cell == trusted:
                continue
            (outcome,) = evidence_runner.run_briefly([(cell, case)])
            if outcome.state == "ok" and not empty_outputs(outcome):
                return str(cell)
        return ""

    def _disputed(self, first: Shapes, shapes: Shapes, witness: str) -> Fit:
        cell = self._trials.cell
        note = f"{cell} refuses {_described(shapes)}, which {witness} runs, so those sizes were kept."
        return Fit(None if shapes == first else shapes, note)

    def _with_filled_outputs(self, case: Case, outcome: Outcome) -> Case:
        """Add a longer sample where that puts values into an output that is empty in all the others."""
        empty = empty_outputs(outcome)
        if not empty:
            return case
        for shapes in proposals.larger(shapes_of(case.data_sets[0]), self._axes):
            try:
                (longer,) = self.samples(shapes, 1)
            except InputError:  # too large to generate
                break
            (tried,) = self._trials.try_each(case, [longer])
            if tried.state not in ("ok", "error"):
                break
            if tried.state == "ok" and (filled := empty - empty_outputs(tried)):
                data_sets = (*case.data_sets, replace(longer, name="generated_longer"))
                note = (
                    f"'{min(filled)}' is empty at these sizes, so a sample of {_described(shapes)} was added."
                )
                case = replace(case, notes=(*case.notes, note))
                return with_data_sets(case, data_sets, storage.cached_blobs())
        return case


def shapes_of(sample: DataSet) -> Shapes:
    """Return each input's shape: for a sequence that of its members, and for a map that of a scalar."""
    shapes = {}
    for name, value in sample.inputs.items():
        tensors = list(value.tensors())
        shapes[name] = tensors[-1].shape if tensors else ()
    return shapes


def _is_hopeless(refusals: list[_Refusal], first_error: str) -> bool:
    if len(refusals) >= _MAX_SAME_ERRORS and all(refusal.error == first_error for refusal in refusals):
        return True
    return len(refusals) >= MAX_TRIALS


def _one_of_each_kind(refusals: list[_Refusal]) -> list[_Refusal]:
    """Return the first refusal of each wording, whatever the sizes in it."""
    kinds: dict[str, _Refusal] = {}
    for refusal in refusals:
        kinds.setdefault(_SIZE.sub("", refusal.error), refusal)
    return list(kinds.values())


def _note(first: Shapes, found: Shapes, clash: Clash, trials: int) -> str:
    changed = [name for name in first if first[name] != found[name]]
    before = _described({name: first[name] for name in changed})
    after = _described({name: found[name] for name in changed})
    cause = f"{clash.node or 'the model'} refuses {before}"
    if len(clash.pairs) == 1 and (clash.is_certain or clash.is_equation):
        one, other = clash.pairs[0]
        cause += f" ({one:,} against {other:,})"
    return f"Chose {after} in {_trial_runs(trials)}, as {cause}. --shape and --dim set other sizes."


def _described(shapes: Shapes) -> str:
    described = [f"{name} {list(shape)}" for name, shape in shapes.items()]
    if len(described) > _MAX_NAMED:
        return f"{', '.join(described[:_MAX_NAMED])} and {len(described) - _MAX_NAMED} more"
    return ", ".join(described)


def _trial_runs(count: int) -> str:
    return "1 trial run" if count == 1 else f"{count} trial runs"
