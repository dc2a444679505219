"""From outcomes to one verdict. Nothing that was not checked is a pass, and noise never makes one."""

from collections.abc import Sequence
from dataclasses import replace

from onnx_matrix.cases import Case
from onnx_matrix.execution import Outcome
from onnx_matrix.judging import blanks
from onnx_matrix.judging.comparison import CompareSettings, Comparison, compare
from onnx_matrix.judging.verdict import (
    FAILING,
    Difference,
    Evidence,
    Golden,
    Noise,
    Status,
    Unchecked,
    Verdict,
)
from onnx_matrix.storage import Blobs
from onnx_matrix.tolerance import Rule, Tolerance
from onnx_matrix.values import is_float

# Honest differences of 1.2 times the measured noise have been seen.
NOISE_FACTOR = 2
_MAX_DIFFERENCES = 20
_MAX_NAMED = 3


def settings_for(
    case: Case, tolerance: Tolerance, blobs: Blobs, golden: Golden | None = None
) -> CompareSettings:
    own = Tolerance(Rule(*case.tolerance)) if case.tolerance else Tolerance()
    settings = CompareSettings(
        blobs,
        tolerance.over(own),
        {port.name: port for port in case.model.outputs},
        [data_set.inputs for data_set in case.data_sets],
    )
    if golden is None:
        return settings
    return replace(
        settings, precisions=golden.precisions, quantised=golden.quantised, other_model=bool(golden.model)
    )


class Judge:
    """Judges one case. Cells that gave the same outputs are compared once."""

    def __init__(self, case: Case, evidence: Evidence, tolerance: Tolerance, blobs: Blobs) -> None:
        self._case = case
        self._evidence = evidence
        self._settings = settings_for(case, tolerance, blobs, evidence.golden)
        self._known: dict[object, Verdict] = {}

    def verdict(self, outcome: Outcome, repeats: Sequence[Outcome] = ()) -> Verdict:
        first = self._one(outcome)
        if all(self._watched(other) == self._watched(outcome) for other in repeats):
            return first
        verdicts = [first, *map(self._one, repeats)]
        statuses = [verdict.status for verdict in verdicts]
        tally = ", ".join(f"{statuses.count(status)} {status}" for status in dict.fromkeys(statuses))
        if set(statuses) == {"pass"}:
            varies = f"Varies within tolerance over {len(verdicts)} runs."
            largest = max(verdict.largest for verdict in verdicts)
            detail = f"{first.detail} {varies}".strip()
            return Verdict("pass", "varies", detail, largest=largest, unchecked=first.unchecked)
        if set(statuses) <= FAILING:
            detail = f"Varies from run to run: {tally}. In the first: {first.detail}"
            others = tuple(status for status in dict.fromkeys(statuses) if status != first.status)
            return replace(first, detail=detail, other_failures=others)
        worst = max(verdicts, key=lambda verdict: (verdict.status in FAILING, verdict.status != "pass"))
        detail = f"Varies from run to run: {tally}. {worst.detail}"
        return Verdict(
            "inconclusive",
            "repeats-disagree",
            detail,
            differences=worst.differences,
            unchecked=worst.unchecked,
        )

    def _watched(self, outcome: Outcome) -> object:
        """What ought to be the same in every run."""
        random = {name for name, port in self._settings.ports.items() if port.random}
        rule = self._settings.tolerance.rule
        outputs = [
            {name: name in random or value for name, value in each.items() if not rule(name).ignore}
            for each in outcome.outputs
        ]
        return outcome.state, outputs

    def _one(self, outcome: Outcome) -> Verdict:
        golden = self._evidence.golden
        if outcome.state in ("error", "crash") and golden.origin == "bad-inputs":
            return Verdict("inconclusive", "bad-inputs", golden.description)
        if outcome.state != "ok":
            return Verdict(outcome.state, outcome.reason, self._in(len(outcome.outputs)) + outcome.detail)
        if golden.witness is None:
            return Verdict("inconclusive", "golden-missing", golden.description)
        precision = outcome.ran.get("precision", "")
        key = (precision, tuple(tuple(outputs.items()) for outputs in outcome.outputs))
        if key not in self._known:
            self._known[key] = self._by_values(outcome, replace(self._settings, precision=precision))
        return self._known[key]

    def _in(self, data_set: int) -> str:
        data_sets = self._case.data_sets
        return f"In {data_sets[data_set].name}: " if 0 < data_set < len(data_sets) else ""

    def _by_values(self, outcome: Outcome, settings: CompareSettings) -> Verdict:
        golden = self._evidence.golden
        assert golden.witness
        sides = [
            compare(outcome.outputs, side.outputs, settings)
            for side in (golden.witness, golden.rival)
            if side
        ]
        ours = sides[0]
        blank = blanks.blank_outputs(self._case, golden.witness.outputs, settings.blobs)
        unchecked = _unchecked(ours, blank)
        if any(side.differences for side in sides):
            return replace(self._differing(sides, outcome), unchecked=unchecked)
        note = unchecked_note(unchecked)
        if not ours.compared - blank.keys():
            if lacks_real_inputs(unchecked):
                note += " Give real inputs with --inputs, or set --range."
            return Verdict(
                "inconclusive", "nothing-compared", note or "There are no outputs.", unchecked=unchecked
            )
        largest = max((error for errors in ours.errors for error in errors.values()), default=0.0)
        identical = outcome.outputs == golden.witness.outputs
        return Verdict("pass", "", note, identical, largest=largest, unchecked=unchecked)

    def _differing(self, sides: list[Comparison], outcome: Outcome) -> Verdict:
        """An output is wrong only if it is beyond the noise against each side of a dispute."""
        noise = self._evidence.noise
        beyond = [[d for d in side.differences if not within_noise(d, noise)] for side in sides]
        places = {(d.data_set, d.output) for d in beyond[-1]}
        if wrong := [d for d in beyond[0] if (d.data_set, d.output) in places]:
            atol = self._atol(sides, outcome, integers=False)
            return self._said("mismatch", wrong[0].kind, wrong, atol and f"{atol} would pass.")
        if any(beyond):
            return self._disputed(beyond)
        differences = sorted(sides[0].differences or sides[-1].differences, key=lambda d: -(d.error or 0))
        atol = self._atol(sides, outcome, integers=True)
        return self._said("inconclusive", "within-noise", differences, atol and f"To accept it, set {atol}.")

    def _disputed(self, beyond: list[list[Difference]]) -> Verdict:
        golden = self._evidence.golden
        assert golden.witness and golden.rival
        friend, foe = (golden.rival, golden.witness) if beyond[0] else (golden.witness, golden.rival)
        differences = tuple(beyond[0] or beyond[1])[:_MAX_DIFFERENCES]
        first = differences[0]
        values = f"{first.got} against {first.want} at {list(first.index)}" if first.got else first.detail
        detail = (
            f"The golden is disputed. {self._in(first.data_set)}{first.output}{first.member} agrees with "
            f"{friend.label} and not with {foe.label}: {values}."
        )
        return Verdict("inconclusive", "golden-disputed", detail, differences=differences)

    def _said(self, status: Status, reason: str, differences: list[Difference], advice: str) -> Verdict:
        first = differences[0]
        measured = _noise_at(first, self._evidence.noise)
        sentences = [f"{self._in(first.data_set)}{first.output}{first.member}: {first.detail}."]
        if first.look:
            sentences.append(f"Pattern: {first.look}.")
        if measured is not None and first.error is not None:
            sentences.append(_beside_noise(first, measured))
        if more := len({d.output for d in differences}) - 1:
            sentences.append(f"{more} more {'outputs differ' if more > 1 else 'output differs'}.")
        if more := len({d.data_set for d in differences}) - 1:
            sentences.append(f"{more + 1} of {len(self._case.data_sets)} data sets differ.")
        detail = " ".join([*sentences, advice]).strip()
        return Verdict(
            status, reason, detail, differences=tuple(differences[:_MAX_DIFFERENCES]), noise=measured
        )

    def _atol(self, sides: list[Comparison], outcome: Outcome, integers: bool) -> str:
        """The setting that would turn this into a pass, if there is one."""
        differences = [difference for side in sides for difference in side.differences]
        if any(difference.atol is None for difference in differences):
            return ""
        names = {name for side in sides for name in side.atols}
        atols = {name: max(side.atols.get(name, 0.0) for side in sides) for name in names}
        failing = {difference.output: atols[difference.output] for difference in differences}
        tensors = (t for outputs in outcome.outputs for name in failing for t in outputs[name].tensors())
        floats = all(is_float(tensor.dtype) for tensor in tensors)
        # One atol for all outputs has no rtol beside it, so it could fail an output that passes now.
        if floats and max(failing.values()) == max(atols.values()):
            return f"atol={max(failing.values()):g}"
        if (floats or integers) and len(failing) <= _MAX_NAMED:
            return " and ".join(f"atol={atol:g} for '{name}'" for name, atol in failing.items())
        return f"atol={max(atols.values()):g}" if floats else ""


def _unchecked(comparison: Comparison, blank: dict[str, str]) -> tuple[Unchecked, ...]:
    reasons = {name: why for name, why in comparison.unchecked.items() if name not in comparison.compared}
    differing = {difference.output for difference in comparison.differences}
    for name, why in blank.items():
        if name in comparison.compared and name not in differing:
            reasons[name] = why
    return tuple(Unchecked(name, why) for name, why in reasons.items())


def unchecked_note(unchecked: Sequence[Unchecked]) -> str:
    """Return the sentence that names these outputs, or nothing if there are none."""
    names = ", ".join(f"{each.output} ({each.why})" for each in unchecked)
    return f"Not compared by value: {names}." if names else ""


def lacks_real_inputs(unchecked: Sequence[Unchecked]) -> bool:
    """Whether generated inputs are why one of these outputs was not compared."""
    return any(each.why in (blanks.EMPTY, blanks.NOT_FINITE) for each in unchecked)


def _beside_noise(difference: Difference, measured: float) -> str:
    if difference.measure == "share":
        return f"Rounding noise alone changes {round(measured * difference.total) or 'none'} of them."
    noise = "the model's rounding noise" + " at this precision" * (difference.coarser > 1)
    return f"{difference.measure.capitalize()} error {difference.error:.2g}; {noise} is {measured:.2g}."


def _noise_at(difference: Difference, noise: Noise | None) -> float | None:
    measured = noise[difference.data_set].get(difference.output) if noise else None
    return measured and measured * difference.coarser


def within_noise(difference: Difference, noise: Noise | None) -> bool:
    measured = _noise_at(difference, noise)
    return (
        measured is not None and difference.error is not None and difference.error <= NOISE_FACTOR * measured
    )


def needs_noise(verdict: Verdict) -> bool:
    """Whether measuring the model's rounding noise could change or inform this verdict."""
    return verdict.status != "pass" and any(
        difference.error is not None for difference in verdict.differences
    )
