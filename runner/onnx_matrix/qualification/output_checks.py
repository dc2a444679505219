"""Holding a candidate against the baseline output by output, as a verdict on the whole case cannot."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

from onnx_matrix.collector import CaseSpec, Result
from onnx_matrix.judging import Difference, Evidence, Golden, Witness
from onnx_matrix.judging.comparison import CompareSettings, compare
from onnx_matrix.judging.judge import settings_for, within_noise
from onnx_matrix.qualification.changes import FURTHER, Pair
from onnx_matrix.storage import Blobs
from onnx_matrix.tolerance import Rule, Tolerance
from onnx_matrix.values import Values

# A data set, an output, and a member of that output.
Place = tuple[int, str, str]
Misses = dict[Place, list[Difference]]
_BY_ROWS = ("cosine", "top-k")
_BY_VALUES = ("values", "non-finite", *_BY_ROWS)
# A wrong value may shift by this relative amount and still count as the same fault.
_SAME_FAULT = 0.01


class _Region:
    """Some places, with the containers that hold them and the members that they hold."""

    def __init__(self, places: Iterable[Place]) -> None:
        self._places = set(places)
        self._holders = {holder for place in self._places for holder in _holders(place)}

    def __contains__(self, place: Place) -> bool:
        return place in self._holders or not self._places.isdisjoint([place, *_holders(place)])


class Scrutiny:
    """Each public method returns a sentence on the first output that it objects to, or nothing."""

    def __init__(
        self, pair: Pair, spec: CaseSpec, evidence: Evidence, baseline: Golden, blobs: Blobs
    ) -> None:
        self._pair = pair
        self._case = spec.case
        self._noise = evidence.noise
        self._blobs = blobs
        self._against_golden = settings_for(spec.case, spec.tolerance, blobs, evidence.golden)
        self._against_baseline = settings_for(spec.case, spec.tolerance, blobs, baseline)
        sides = (evidence.golden.witness, evidence.golden.rival) if pair.checked else ()
        self._witnesses = [side for side in sides if side]
        self._finished = min(len(pair.before.outcome.outputs), len(pair.after.outcome.outputs))

    def worsened(self) -> str:
        """Find an output that is newly wrong, far more wrong, or wrong in another way."""
        worse = [self._worse_by(witness) for witness in self._witnesses] or [self._moved]
        for place, differences in worse[0].items():
            if all(place in other for other in worse[1:]):
                name = self._name(place)
                return f"The baseline does not pass either, but {name} got worse: {differences[0].detail}."
        return ""

    def new_doubt(self) -> str:
        """Find an output that newly misses a golden, though that does not prove it wrong."""
        before, after = self._pair.before, self._pair.after
        for witness in self._witnesses:
            old = _Region(self._misses(before, witness.outputs, self._against_golden))
            for place, differences in self._misses(after, witness.outputs, self._against_golden).items():
                if place[0] < self._finished:
                    is_new = place in self._drift and place not in old
                else:
                    is_new = after.outcome.state != "ok"  # the failure is the verdict, and hides this
                if is_new:
                    return f"{self._name(place)} newly differs from {witness.label}: {differences[0].detail}."
        return ""

    def move_away(self) -> str:
        """Find an output that was wrong already, and has clearly moved, though not towards the golden."""
        if not self._witnesses or not self._moved:
            return ""
        from onnx_matrix.qualification.own_faults import only_moves_away  # it needs numpy

        before, after = self._pair.before.outcome, self._pair.after.outcome
        witness = self._witnesses[0]
        wrong_before = self._faults(self._pair.before, witness.outputs, self._against_golden)
        outputs = [dict(values) for values in before.outputs[: self._finished]]
        for data_set, name in {place[:2] for place in self._moved if place in wrong_before}:
            sides = [side.outputs[data_set].get(name) for side in (after, before, witness)]
            if sides[0] and sides[1] and sides[2]:
                outputs[data_set][name] = only_moves_away(sides[0], sides[1], sides[2], self._blobs)
        moved = replace(self._pair.after, outcome=replace(after, outputs=tuple(outputs)))
        settings = self._against_baseline
        settings = replace(settings, tolerance=_without_limits(settings.tolerance))
        for place, differences in self._faults(moved, before.outputs, settings).items():
            first = differences[0]
            is_clear = first.measure != "relative" or first.error is None or first.error > _SAME_FAULT
            if first.kind == "values" and is_clear:
                return (
                    f"{self._name(place)} was wrong already, and has moved no nearer to the golden. "
                    f"With the baseline as the golden: {first.detail}."
                )
        return ""

    def move_beyond_limit(self, by_default_rule: bool) -> str:
        """Find an output that moved beyond the user's limit, and that the baseline may have had right.

        With `by_default_rule`, a miss of the golden counts only if it also fails the default rule.
        """
        settings = self._against_golden
        limited = {
            port.name for port in self._case.model.outputs if settings.tolerance.rule(port.name).is_stated
        }
        places = [place for place in self._moved if place[1] in limited] if limited else []
        if not places:
            return ""
        wrong = self._baseline_faults(settings)
        if by_default_rule:
            wrong += self._baseline_faults(replace(settings, tolerance=_without_limits(settings.tolerance)))
        for place in places:
            if not wrong or not all(place in faults for faults in wrong):
                return (
                    f"{self._name(place)} moved beyond your limit, and the baseline is not shown to be "
                    f"wrong. With the baseline as the golden: {self._moved[place][0].detail}."
                )
        return ""

    @cached_property
    def _drift(self) -> Misses:
        """Where the candidate differs from the baseline."""
        return self._misses(self._pair.after, self._pair.before.outcome.outputs, self._against_baseline)

    @cached_property
    def _moved(self) -> Misses:
        """The part of the drift that is beyond the noise."""
        return self._beyond_noise(self._drift)

    def _baseline_faults(self, settings: CompareSettings) -> list[_Region]:
        """Return where the baseline is wrong, for each side of the golden."""
        return [_Region(self._faults(self._pair.before, side.outputs, settings)) for side in self._witnesses]

    def _worse_by(self, witness: Witness) -> Misses:
        old = self._faults(self._pair.before, witness.outputs, self._against_golden)
        new = self._faults(self._pair.after, witness.outputs, self._against_golden)
        moved, wrong_before = _Region(self._moved), _Region(old)
        worse: Misses = {}
        both_wrong = []
        for place, differences in new.items():
            if place[0] >= self._finished:
                continue
            if place not in moved:
                # Where the user said what is right, crossing the limit counts however short the step is.
                if not self._pair.bare and place not in wrong_before:
                    worse[place] = differences
            elif place not in old or _is_another_failure(differences, old[place]):
                worse[place] = differences
            else:
                both_wrong.append(place)
        if both_wrong:
            own = self._own_faults(both_wrong, witness)
            worse |= {place: own[place] for place in both_wrong if place in own}
        return worse

    def _own_faults(self, places: Sequence[Place], witness: Witness) -> Misses:
        """Return the candidate's faults that remain once the baseline's are taken out of these places."""
        from onnx_matrix.qualification.own_faults import without_old_faults  # it needs numpy

        before, after = self._pair.before, self._pair.after
        outputs = [dict(values) for values in witness.outputs[: self._finished]]
        for data_set, name in {place[:2] for place in places}:
            new, old = after.outcome.outputs[data_set][name], before.outcome.outputs[data_set][name]
            outputs[data_set][name] = without_old_faults(new, old, outputs[data_set][name], self._blobs)
        mended = replace(after, outcome=replace(after.outcome, outputs=tuple(outputs)))
        return self._faults(mended, witness.outputs, self._against_golden)

    def _misses(self, result: Result, want: Sequence[Values], settings: CompareSettings) -> Misses:
        """Return the differences in the data sets that both sides have."""
        count = min(len(result.outcome.outputs), len(want))
        settings = replace(settings, precision=result.outcome.ran.get("precision", ""), looks=False)
        misses: Misses = {}
        for difference in compare(result.outcome.outputs[:count], want[:count], settings).differences:
            place = difference.data_set, difference.output, difference.member
            misses.setdefault(place, []).append(difference)
        return misses

    def _faults(self, result: Result, want: Sequence[Values], settings: CompareSettings) -> Misses:
        return self._beyond_noise(self._misses(result, want, settings))

    def _beyond_noise(self, misses: Misses) -> Misses:
        faults: Misses = {}
        for place, differences in misses.items():
            if beyond := [each for each in differences if not within_noise(each, self._noise)]:
                faults[place] = beyond
        return faults

    def _name(self, place: Place) -> str:
        data_set, output, member = place
        sets = self._case.data_sets
        return f"{output}{member} in {sets[data_set].name}" if len(sets) > 1 else f"{output}{member}"


def _holders(place: Place) -> list[Place]:
    """Return the sequences and maps that a place lies in."""
    data_set, output, member = place
    return [(data_set, output, member[:end]) for end, sign in enumerate(member) if sign == "["]


def _is_another_failure(new: Sequence[Difference], old: Sequence[Difference]) -> bool:
    """Whether two misses of an output that moved differ in more than single values can show."""
    if any(difference.kind not in _BY_VALUES for difference in (*new, *old)):
        return True
    rows = {difference.kind: difference.count for difference in old}
    return any(each.kind in _BY_ROWS and each.count > FURTHER * rows.get(each.kind, 0) for each in new)


def _without_limits(tolerance: Tolerance) -> Tolerance:
    outputs = {name: Rule(mask=rule.mask) for name, rule in tolerance.outputs.items()}
    return Tolerance(Rule(mask=tolerance.default.mask), outputs)
