"""From outcomes to one verdict. Nothing that was not checked is a pass, and noise never makes one."""

from collections.abc import Sequence
from dataclasses import replace

from onnx_matrix.cases import Case
from onnx_matrix.execution import Outcome
from onnx_matrix.judging.comparison import Comparison, Terms, compare
from onnx_matrix.judging.records import FAILING, Difference, Evidence, Golden, Noise, Verdict
from onnx_matrix.storage import Blobs
from onnx_matrix.tolerance import Rule, Tolerance

# The worst honest difference seen was 1.1 times the measured noise.
NOISE_FACTOR = 2
_MOST_DIFFERENCES = 20


def terms_for(case: Case, tolerance: Tolerance, blobs: Blobs, golden: Golden | None = None) -> Terms:
    own = Tolerance(Rule(*case.tolerance)) if case.tolerance else Tolerance()
    return Terms(
        blobs,
        tolerance.over(own),
        {port.name: port for port in case.model.outputs},
        [data_set.inputs for data_set in case.data_sets],
        golden.precisions if golden else {},
    )


class Judge:
    """Judges one case. Cells that gave the same outputs are compared once."""

    def __init__(self, case: Case, evidence: Evidence, tolerance: Tolerance, blobs: Blobs) -> None:
        self._case = case
        self._evidence = evidence
        self._terms = terms_for(case, tolerance, blobs, evidence.golden)
        self._known: dict[object, Verdict] = {}

    def verdict(self, outcome: Outcome, repeats: Sequence[Outcome] = ()) -> Verdict:
        first = self._one(outcome)
        if all((other.state, other.outputs) == (outcome.state, outcome.outputs) for other in repeats):
            return first
        verdicts = [first, *map(self._one, repeats)]
        statuses = [verdict.status for verdict in verdicts]
        tally = ", ".join(f"{statuses.count(status)} {status}" for status in dict.fromkeys(statuses))
        if set(statuses) == {"pass"}:
            varies = f"Varies within tolerance over {len(verdicts)} runs."
            return replace(first, identical=False, reason="varies", detail=f"{first.detail} {varies}".strip())
        if set(statuses) <= FAILING:
            return replace(first, detail=f"{first.detail} It varies from run to run: {tally}.")
        worst = next(verdict for verdict in verdicts if verdict.status != "pass")
        detail = f"Varies from run to run: {tally}. {worst.detail}"
        return Verdict("inconclusive", "repeats-disagree", detail, differences=worst.differences)

    def _one(self, outcome: Outcome) -> Verdict:
        golden = self._evidence.golden
        if outcome.state == "error" and golden.origin == "bad-inputs":
            return Verdict("inconclusive", "bad-inputs", golden.description)
        if outcome.state != "ok":
            return Verdict(outcome.state, outcome.reason, self._in(len(outcome.outputs)) + outcome.detail)
        if golden.witness is None:
            return Verdict("inconclusive", "golden-missing", golden.description)
        precision = outcome.ran.get("precision", "")
        key = (precision, tuple(tuple(outputs.items()) for outputs in outcome.outputs))
        if key not in self._known:
            self._known[key] = self._by_values(outcome, replace(self._terms, precision=precision))
        return self._known[key]

    def _in(self, data_set: int) -> str:
        data_sets = self._case.data_sets
        return f"In {data_sets[data_set].name}: " if 0 < data_set < len(data_sets) else ""

    def _by_values(self, outcome: Outcome, terms: Terms) -> Verdict:
        golden = self._evidence.golden
        assert golden.witness
        ours = compare(outcome.outputs, golden.witness.outputs, terms)
        if golden.rival:
            theirs = compare(outcome.outputs, golden.rival.outputs, terms)
            if disputed := self._disputed(ours, theirs):
                return disputed
            shared = {(d.data_set, d.output) for d in theirs.differences}
            ours.differences = [d for d in ours.differences if (d.data_set, d.output) in shared]
        if ours.differences:
            return self._differing(ours.differences)
        unchecked = ", ".join(
            f"{name} ({why})" for name, why in ours.unchecked.items() if name not in ours.compared
        )
        note = f"Not compared by value: {unchecked}." if unchecked else ""
        if not ours.compared:
            return Verdict("inconclusive", "nothing-compared", note)
        largest = max((error for errors in ours.errors for error in errors.values()), default=0.0)
        return Verdict("pass", "", note, outcome.outputs == golden.witness.outputs, largest=largest)

    def _disputed(self, ours: Comparison, theirs: Comparison) -> Verdict | None:
        """A verdict for outputs that one side of the dispute would pass and the other would fail."""
        golden = self._evidence.golden
        assert golden.witness and golden.rival
        places = [{(d.data_set, d.output) for d in side.differences} for side in (ours, theirs)]
        if places[0] & places[1] or not places[0] | places[1]:
            return None
        sides = (golden.rival, golden.witness) if ours.differences else (golden.witness, golden.rival)
        differences = ours.differences or theirs.differences
        if (quiet := self._differing(differences)).status == "inconclusive":
            return quiet
        first = differences[0]
        values = f"at {list(first.index)}, {first.got} against {first.want}" if first.got else first.detail
        detail = (
            f"The golden is disputed. This cell agrees with {sides[0].label} and not with {sides[1].label}: "
            f"{first.output}{first.member} {values}."
        )
        return Verdict(
            "inconclusive", "golden-disputed", detail, differences=tuple(differences[:_MOST_DIFFERENCES])
        )

    def _differing(self, differences: list[Difference]) -> Verdict:
        noise = self._evidence.noise
        beyond = [difference for difference in differences if not within_noise(difference, noise)]
        shown = beyond or differences
        first = shown[0] if beyond else max(shown, key=lambda difference: difference.atol or 0)
        measured = _noise_at(first, noise)
        sentences = [f"{self._in(first.data_set)}{first.output}{first.member}: {first.detail}."]
        if first.look:
            sentences.append(f"Pattern: {first.look}.")
        if measured is not None and first.error is not None:
            side = "beside" if beyond else "within"
            sentences.append(
                f"Relative error {first.error:.2g}, {side} the model's rounding noise of {measured:.2g}."
            )
        if len(shown) > 1:
            sentences.append(
                f"{len(shown) - 1} more {'outputs differ' if len(shown) > 2 else 'output differs'}."
            )
        if all(difference.atol is not None for difference in differences) and (
            not beyond or self._floats(differences)
        ):
            atol = max(difference.atol or 0 for difference in differences)
            sentences.append(f"atol={atol:g} would pass." if beyond else f"To accept it, set atol={atol:g}.")
        status, reason = ("mismatch", first.kind) if beyond else ("inconclusive", "within-noise")
        ordered = (first, *(d for d in shown if d is not first))[:_MOST_DIFFERENCES]
        return Verdict(status, reason, " ".join(sentences), differences=ordered, noise=measured)  # type: ignore[arg-type]

    def _floats(self, differences: list[Difference]) -> bool:
        ports = self._terms.ports
        return not any(d.output in ports and "int" in ports[d.output].dtype for d in differences)


def _noise_at(difference: Difference, noise: Noise | None) -> float | None:
    return noise[difference.data_set].get(difference.output) if noise else None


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
