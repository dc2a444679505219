"""Adds generated samples that reach more of a model, and names the parts that none of them reached."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from onnx_matrix import arrays, storage
from onnx_matrix.cases import Case, DataSet, Generation, loader, models
from onnx_matrix.cases.reach import first_sample, hiding_places, ties
from onnx_matrix.cases.reach.goals import Candidate
from onnx_matrix.cases.reach.survey import Survey, survey
from onnx_matrix.evidence.input_sizes import Sizer, shapes_of
from onnx_matrix.evidence.runner import UNOPTIMISED, CellAndCase
from onnx_matrix.evidence.trials import Trials
from onnx_matrix.execution import Outcome
from onnx_matrix.values import PLAIN_FLOATS, Values

# Each trial loads the model, so a large one gets fewer.
_BYTES_TO_LOAD = 1 << 30
_MIN_TRIALS = 8
_MAX_TRIALS = 96
# A new value may be a Loop's trip count, so a trial gets this long, and 20 times the first sample's time.
_TRIAL_SECONDS = 30.0
_MAX_SIZE_SEARCHES = 3
# The runtimes that take an output with no declared type.
_WATCHERS = ("ort", "reference")

_Samples = tuple[DataSet, ...]


@dataclass
class _Side:
    """One model, and the parts of each of its goals that are still to be reached."""

    case: Case
    survey: Survey
    where: str
    """Names the model if it is not the case's own."""
    missing: list[set[int]]
    failure: str = ""
    """Why its probe did not run on the first samples."""

    def probe(self, samples: _Samples) -> Case:
        """Return the probe on these samples, with floats in the precision that this model takes."""
        blobs = storage.cached_blobs()
        data_sets = []
        for sample in samples:
            inputs = dict(sample.inputs)
            for port in self.case.model.inputs:
                if port.name in inputs and {port.dtype, inputs[port.name].dtype} <= PLAIN_FLOATS:
                    inputs[port.name] = arrays.cast_floats(
                        inputs[port.name], port.dtype, blobs, may_overflow=True
                    )
            data_sets.append(replace(sample, inputs=inputs))
        return replace(self.case, model=self.survey.probe, data_sets=tuple(data_sets))

    def strike_off(self, outcome: Outcome) -> bool:
        """Strike off what the probe's run reached, and return whether any of that is new."""
        if outcome.state != "ok":
            return False
        blobs = storage.cached_blobs()
        is_new = False
        for goal, missing in zip(self.survey.goals, self.missing, strict=True):
            if missing:
                values = [arrays.load_tensor(outputs[goal.watched], blobs) for outputs in outcome.outputs]
                reached = goal.reached_by(values) & missing
                missing -= reached
                is_new = is_new or bool(reached)
        return is_new

    def unreached(self) -> list[str]:
        """Name what was not reached, and what could not be watched."""
        phrases = [f"perhaps parts of {node}, which lies in a body" for node in self.survey.unwatched]
        if self.failure:
            return [f"perhaps any part, as the trial to measure that failed ({self.failure})"]
        for goal, missing in zip(self.survey.goals, self.missing, strict=True):
            if missing:
                phrases.append(goal.describe(sorted(missing)))
        return phrases


def extend(case: Case, generation: Generation, trials: Trials) -> Case:
    """Return the case with the further samples that it needs, and with `not_reached` filled in."""
    cases = _cases_to_survey(case, trials)
    if not case.data_sets[0].inputs or not any(each.may_hide_parts for each in cases.values()):
        return case
    all_models = [each.model for each in cases.values()]
    first = first_sample.read(case.data_sets[0].inputs, all_models, generation, storage.cached_blobs())
    sides = []
    for where, each in cases.items():
        is_golden = each.model is all_models[-1]
        surveyed = survey(each.model, first, is_golden)
        if is_golden or surveyed.goals or surveyed.wanted or surveyed.unwatched:
            sides.append(_Side(each, surveyed, where, [goal.parts for goal in surveyed.goals]))
    search = _Search(case, sides, trials, generation)
    if search.start() and not generation.is_count_given:
        search.add_samples()
    if added := len(search.samples) - len(case.data_sets):
        count = "1 more sample was" if added == 1 else f"{added:,} more samples were"
        note = f"{count} generated, to reach more of the model."
        case = loader.with_data_sets(case, search.samples, storage.cached_blobs())
        case = replace(case, notes=(*case.notes, note, *search.notes))
    return replace(case, not_reached=_unreached(sides))


def _cases_to_survey(case: Case, trials: Trials) -> dict[str, Case]:
    """Return the case, and then the golden's model if that is another, by the words that say which it is."""
    cases = {"": case}
    if trials.golden.kind == "model":
        model, proto = models.read(Path(trials.golden.path))
        if model.digest != case.model.digest:
            other = replace(case, model=model, may_hide_parts=hiding_places.has_any(model, proto))
            cases[f" in {Path(trials.golden.path).name}"] = other
    return cases


def _unreached(sides: Sequence[_Side]) -> tuple[str, ...]:
    """Name each part once, though both models lack it."""
    places: dict[str, str] = {}
    for side in sides:
        for phrase in side.unreached():
            places.setdefault(phrase, side.where)
    return tuple(phrase + where for phrase, where in places.items())


class _Search:
    """Tries candidates one by one. The last side is the model from which the golden comes."""

    def __init__(self, case: Case, sides: list[_Side], trials: Trials, generation: Generation) -> None:
        self.samples = case.data_sets
        self.notes: list[str] = []
        self._generation = generation
        self._size_searches = 0
        self._case = case
        self._sides = sides
        self._trials = trials
        self._cell = trials.cell
        if self._cell and self._cell.runtime not in _WATCHERS and self._needs_probe():
            self._cell = trials.evidence_runner.cell(UNOPTIMISED)
        self._timeout = trials.evidence_runner.timeout
        self._not_finite: set[str] = set()

    def start(self) -> bool:
        """Measure what the samples in hand reach. Return whether to look for more."""
        if not any(side.survey.goals or side.survey.wanted for side in self._sides):
            return False
        outcomes = self._trials.evidence_runner.run_once(self._jobs(self.samples))
        for side, outcome in zip(self._sides, outcomes, strict=True):
            side.strike_off(outcome)
            if outcome.state != "ok" and side.survey.probe == side.case.model:
                side.missing = [set() for _ in side.missing]  # the verdict or the golden tells of that
            elif outcome.state != "ok":
                side.failure = f"{outcome.state} on {self._cell or UNOPTIMISED}"
        golden = outcomes[-1]
        self._timeout = min(self._timeout, _TRIAL_SECONDS + 20 * golden.seconds)
        self._not_finite = _not_finite(golden.outputs)
        return golden.state == "ok"

    def add_samples(self) -> None:
        size = sum(side.case.model.size for side in self._sides)
        budget = min(max(_BYTES_TO_LOAD // size, _MIN_TRIALS), _MAX_TRIALS)
        tried: list[list[Values]] = []
        for candidate in self._candidates():
            samples = self._stored(candidate)
            inputs = [sample.inputs for sample in samples]
            if inputs in tried or inputs == [self.samples[0].inputs]:
                continue
            tried.append(inputs)
            outcomes = self._run(samples)
            untied = self._without_ties(candidate, outcomes[-1])
            if untied is not candidate and untied.samples:
                samples = self._stored(untied)
                outcomes = self._run(samples)
            if untied.samples and self._is_worth_keeping(samples, outcomes, candidate.is_wanted):
                self.samples += samples
            elif self._may_need_other_sizes(samples, outcomes[-1]):
                self._add_resized(samples[0], outcomes[-1].detail)
            if len(tried) == budget:
                break

    def _may_need_other_sizes(self, samples: _Samples, golden: Outcome) -> bool:
        """Whether new values alone were refused, as when they take a branch that has its own length."""
        if golden.state != "error" or len(samples) != 1 or self._size_searches == _MAX_SIZE_SEARCHES:
            return False
        if "If" not in self._case.model.ops:
            return False
        return shapes_of(samples[0]) == shapes_of(self.samples[0])

    def _add_resized(self, sample: DataSet, error: str) -> None:
        """Add the sample at sizes that run, if there are such and it then reaches more."""
        self._size_searches += 1
        sizer = Sizer(self._case, self._generation, self._trials)
        fit = sizer.fit_sample(sample, error)
        if fit.shapes is None:
            return
        samples = (sizer.resized(sample, fit.shapes),)
        if self._is_worth_keeping(samples, self._run(samples), is_wanted=False):
            self.samples += samples
            self.notes.append(f"For {sample.name}: {fit.note}")

    def _needs_probe(self) -> bool:
        return any(side.survey.probe != side.case.model for side in self._sides)

    def _jobs(self, samples: _Samples) -> list[CellAndCase]:
        return [(self._cell, side.probe(samples)) for side in self._sides]

    def _candidates(self) -> Iterator[Candidate]:
        """Yield the wanted samples. Then let the goals that lack a part take turns, so that none starves."""
        turns: list[tuple[set[int], Iterator[Candidate]]] = []
        for side in reversed(self._sides):
            yield from side.survey.wanted
            if side.failure:
                continue
            for goal, missing in zip(side.survey.goals, side.missing, strict=True):
                turns.append((missing, goal.candidates(missing)))
        while turns:
            missing, candidates = turns.pop(0)
            if missing and (candidate := next(candidates, None)):
                yield candidate
                turns.append((missing, candidates))

    def _stored(self, candidate: Candidate) -> _Samples:
        blobs = storage.cached_blobs()
        samples = []
        for number, changes in enumerate(candidate.samples, len(self.samples)):
            changed = {name: arrays.store(array, blobs) for name, array in changes.items()}
            samples.append(DataSet(f"generated_{number}", self.samples[0].inputs | changed))
        return tuple(samples)

    def _run(self, samples: _Samples) -> list[Outcome]:
        return self._trials.evidence_runner.run(self._jobs(samples), self._timeout)

    def _without_ties(self, candidate: Candidate, golden: Outcome) -> Candidate:
        """Return the candidate itself, unless the golden's run shows that it has rows with a tied vote."""
        blobs = storage.cached_blobs()
        samples = []
        has_ties = False
        for sample, outputs in zip(candidate.samples, golden.outputs, strict=False):
            scores = [arrays.load_tensor(outputs[name], blobs) for name in self._sides[-1].survey.scores]
            untied = ties.without_ties(sample, scores)
            has_ties = has_ties or untied is not sample
            if untied:
                samples.append(untied)
        return replace(candidate, samples=samples) if has_ties else candidate

    def _is_worth_keeping(self, samples: _Samples, outcomes: list[Outcome], is_wanted: bool) -> bool:
        """Strike off what the samples reached, if the golden's model takes them well."""
        golden = outcomes[-1]
        if golden.state != "ok" or _not_finite(golden.outputs) - self._not_finite:
            return False
        if self._cell != self._trials.cell:
            job = self._trials.job(replace(self._case, data_sets=samples))
            if self._trials.evidence_runner.run([job], self._timeout)[0].state != "ok":
                return False
        is_worth = is_wanted
        for side, outcome in zip(self._sides, outcomes, strict=True):
            # A model that fails where the golden's does not is a finding.
            newly_fails = outcome.state in ("error", "crash") and not side.failure
            is_worth = side.strike_off(outcome) or newly_fails or is_worth
        return is_worth


def _not_finite(outputs: Sequence[Values]) -> set[str]:
    """Return the outputs that have a NaN or an infinity in any sample."""
    blobs = storage.cached_blobs()
    names = set()
    for values in outputs:
        for name, value in values.items():
            if value.dtype in PLAIN_FLOATS and not np.isfinite(arrays.load_tensor(value, blobs)).all():
                names.add(name)
    return names
