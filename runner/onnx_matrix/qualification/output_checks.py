"""Checks of a candidate against the baseline, output by output.

A verdict is of a whole case, so it cannot show that one output got worse while another was wrong already.
A *miss* is any difference beyond the tolerance, and a *fault* is a miss that is also beyond the noise.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from onnx_matrix.collector.plan import CaseSpec
from onnx_matrix.execution import Outcome
from onnx_matrix.judging import Difference, Evidence, Golden, Witness
from onnx_matrix.judging.comparison import BY_VALUES, compare
from onnx_matrix.judging.judge import within_noise
from onnx_matrix.judging.settings import CompareSettings, settings_for
from onnx_matrix.qualification.changes import FURTHER, ResultPair
from onnx_matrix.reasons import Reason
from onnx_matrix.storage import Blobs
from onnx_matrix.values import Values


class Place(NamedTuple):
    data_set: int
    output: str
    member: str
    """Inside a sequence or a map, such as `[2]`."""


Misses = dict[Place, list[Difference]]
_BY_ROWS = (Reason.COSINE, Reason.TOP_K)
# A wrong value may shift by this relative amount and still count as the same fault.
_MAX_SHIFT = 0.01


class _Region:
    """Some places, with the containers that hold them and the members that they hold."""

    def __init__(self, places: Iterable[Place]) -> None:
        self._places = set(places)
        self._containers = {container for place in self._places for container in _containers(place)}

    def __contains__(self, place: Place) -> bool:
        if place in self._places or place in self._containers:
            return True
        return any(container in self._places for container in _containers(place))


class OutputChecks:
    """Each `find_` method returns a sentence on the first output that it finds, or an empty string."""

    def __init__(
        self, pair: ResultPair, spec: CaseSpec, evidence: Evidence, baseline: Golden, blobs: Blobs
    ) -> None:
        self._before = pair.before.outcome
        self._after = pair.after.outcome
        self._golden_is_named = pair.golden_is_named
        self._case = spec.case
        self._noise = evidence.noise
        self._blobs = blobs
        self._against_golden = settings_for(spec.case, spec.tolerance, blobs, evidence.golden)
        self._against_baseline = settings_for(spec.case, spec.tolerance, blobs, baseline)
        self._measurements = evidence.measurements
        self._witnesses = evidence.golden.sides if pair.golden_can_decide else []
        self._shared_data_sets = min(len(self._before.outputs), len(self._after.outputs))

    def find_worse_output(self) -> str:
        """Find an output that is newly wrong, far more wrong, or wrong in another way."""
        if self._witnesses:
            worse, *by_rivals = [self._worse_by(witness) for witness in self._witnesses]
        else:
            worse, by_rivals = self._moved, []
        for place, differences in worse.items():
            if all(place in by_rival for by_rival in by_rivals):
                name = self._name(place)
                return f"The baseline does not pass either, but {name} got worse: {differences[0].detail}."
        return ""

    def find_new_miss(self) -> str:
        """Find an output that newly misses a golden, though that does not prove it wrong."""
        for witness in self._witnesses:
            missed_before = _Region(self._misses(self._before, witness.outputs, self._against_golden))
            misses = self._misses(self._after, witness.outputs, self._against_golden)
            for place, differences in misses.items():
                if place.data_set < self._shared_data_sets:
                    is_new = place in self._drift and place not in missed_before
                else:
                    is_new = self._after.state != "ok"  # the failure is the verdict, and hides this
                if is_new:
                    return f"{self._name(place)} newly differs from {witness.label}: {differences[0].detail}."
        return ""

    def find_move_away(self) -> str:
        """Find an output that was wrong already, and has clearly moved, though not towards the golden."""
        if not self._witnesses or not self._moved:
            return ""
        moves_away = self._with_only_moves_away(self._witnesses[0])
        settings = _by_default_rule(self._against_baseline)
        for place, differences in self._faults(moves_away, self._before.outputs, settings).items():
            first = differences[0]
            is_clear = first.measure != "relative" or first.error is None or first.error > _MAX_SHIFT
            if first.kind == Reason.VALUES and is_clear:
                return (
                    f"{self._name(place)} was wrong already, and has moved no nearer to the golden. "
                    f"With the baseline as the golden: {first.detail}."
                )
        return ""

    def find_move_beyond_limit(self, by_default_rule: bool) -> str:
        """Find an output that moved beyond the user's limit, and that the baseline may have had right.

        With `by_default_rule`, a miss of the golden counts only if it also fails the default rule.
        """
        settings = self._against_golden
        names = [port.name for port in self._case.model.outputs]
        limited = {name for name in names if settings.tolerance.rule(name).is_stated}
        if not limited:
            return ""
        places = [place for place in self._moved if place.output in limited]
        if not places:
            return ""
        baseline_faults = self._baseline_faults(settings)
        if by_default_rule:
            baseline_faults += self._baseline_faults(_by_default_rule(settings))
        for place in places:
            shown_wrong = bool(baseline_faults) and all(place in faults for faults in baseline_faults)
            if not shown_wrong:
                return (
                    f"{self._name(place)} moved beyond your limit, and the baseline is not shown to be "
                    f"wrong. With the baseline as the golden: {self._moved[place][0].detail}."
                )
        return ""

    @cached_property
    def _drift(self) -> Misses:
        """Where the candidate differs from the baseline."""
        return self._misses(self._after, self._before.outputs, self._against_baseline)

    @cached_property
    def _moved(self) -> Misses:
        """The part of the drift that is beyond the noise."""
        return self._beyond_noise(self._drift)

    def _baseline_faults(self, settings: CompareSettings) -> list[_Region]:
        """Return where the baseline is wrong, for each side of the golden."""
        return [_Region(self._faults(self._before, side.outputs, settings)) for side in self._witnesses]

    def _worse_by(self, witness: Witness) -> Misses:
        """Return the candidate's faults that are new or worse, if this witness is right."""
        old_faults = self._faults(self._before, witness.outputs, self._against_golden)
        new_faults = self._faults(self._after, witness.outputs, self._against_golden)
        moved = _Region(self._moved)
        wrong_before = _Region(old_faults)
        worse: Misses = {}
        both_wrong = []
        for place, differences in new_faults.items():
            if place.data_set >= self._shared_data_sets:
                continue
            if place not in moved:
                # Where the user said what is right, crossing the limit counts however short the step is.
                if self._golden_is_named and place not in wrong_before:
                    worse[place] = differences
            elif place not in old_faults or _is_another_failure(differences, old_faults[place]):
                worse[place] = differences
            else:
                both_wrong.append(place)
        if both_wrong:
            own_faults = self._own_faults(both_wrong, witness)
            worse |= {place: own_faults[place] for place in both_wrong if place in own_faults}
        return worse

    def _own_faults(self, places: Sequence[Place], witness: Witness) -> Misses:
        """Return the candidate's faults that remain once the baseline's are taken out of these places."""
        from onnx_matrix.qualification.own_faults import without_old_faults  # it needs numpy

        outputs = [dict(values) for values in witness.outputs[: self._shared_data_sets]]
        for data_set, name in {(place.data_set, place.output) for place in places}:
            new = self._after.outputs[data_set][name]
            old = self._before.outputs[data_set][name]
            golden = witness.outputs[data_set][name]
            outputs[data_set][name] = without_old_faults(new, old, golden, self._blobs)
        mended = replace(self._after, outputs=tuple(outputs))
        return self._faults(mended, witness.outputs, self._against_golden)

    def _with_only_moves_away(self, witness: Witness) -> Outcome:
        """Return the candidate's outcome with its moves undone, except wrong values that got no nearer."""
        from onnx_matrix.qualification.own_faults import only_moves_away  # it needs numpy

        wrong_before = self._faults(self._before, witness.outputs, self._against_golden)
        outputs = [dict(values) for values in self._before.outputs[: self._shared_data_sets]]
        places = [place for place in self._moved if place in wrong_before]
        for data_set, name in {(place.data_set, place.output) for place in places}:
            new = self._after.outputs[data_set].get(name)
            old = self._before.outputs[data_set].get(name)
            golden = witness.outputs[data_set].get(name)
            if new and old and golden:
                outputs[data_set][name] = only_moves_away(new, old, golden, self._blobs)
        return replace(self._after, outputs=tuple(outputs))

    def _misses(self, outcome: Outcome, want: Sequence[Values], settings: CompareSettings) -> Misses:
        """Return the differences in the data sets that both sides have."""
        count = min(len(outcome.outputs), len(want))
        settings = replace(settings.for_outcome(outcome), looks=False, measurements=self._measurements)
        misses: Misses = {}
        for difference in compare(outcome.outputs[:count], want[:count], settings).differences:
            place = Place(difference.data_set, difference.output, difference.member)
            misses.setdefault(place, []).append(difference)
        return misses

    def _faults(self, outcome: Outcome, want: Sequence[Values], settings: CompareSettings) -> Misses:
        return self._beyond_noise(self._misses(outcome, want, settings))

    def _beyond_noise(self, misses: Misses) -> Misses:
        faults: Misses = {}
        for place, differences in misses.items():
            if beyond := [each for each in differences if not within_noise(each, self._noise)]:
                faults[place] = beyond
        return faults

    def _name(self, place: Place) -> str:
        name = place.output + place.member
        data_sets = self._case.data_sets
        return f"{name} in {data_sets[place.data_set].name}" if len(data_sets) > 1 else name


def _containers(place: Place) -> list[Place]:
    """Return the sequences and maps that a place lies in."""
    ends = [end for end, sign in enumerate(place.member) if sign == "["]
    return [place._replace(member=place.member[:end]) for end in ends]


def _is_another_failure(new: Sequence[Difference], old: Sequence[Difference]) -> bool:
    """Whether two misses of an output that moved differ in more than single values can show."""
    if any(difference.kind not in BY_VALUES for difference in (*new, *old)):
        return True
    if max(each.shortfall for each in new) > FURTHER * max(each.shortfall for each in old):
        return True
    old_counts = {difference.kind: difference.count for difference in old}
    by_rows = [difference for difference in new if difference.kind in _BY_ROWS]
    return any(difference.count > FURTHER * old_counts.get(difference.kind, 0) for difference in by_rows)


def _by_default_rule(settings: CompareSettings) -> CompareSettings:
    """Return the settings with nothing of the user's tolerance but its masks."""
    return replace(settings, tolerance=settings.tolerance.masks_only())
