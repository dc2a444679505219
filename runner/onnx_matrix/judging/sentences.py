"""The sentences of a verdict's `detail`. Nothing here bears on its status."""

from collections.abc import Sequence

from onnx_matrix.cases import Case
from onnx_matrix.judging.verdict import Difference, Witness


def in_data_set(case: Case, data_set: int) -> str:
    """Return "In NAME: " for any of the case's data sets but the first, and otherwise nothing."""
    return f"In {case.data_sets[data_set].name}: " if 0 < data_set < len(case.data_sets) else ""


def on_order_of_runs(case: Case, differences: Sequence[Difference], ends_in_further_run: bool) -> str:
    """Say what a mismatch may owe to the way in which the session was run, if anything."""
    if case.has_steps:
        return ""
    first = min(differences, key=lambda difference: difference.data_set)
    if first.output in case.data_sets[first.data_set].inputs:
        return f"{first.output} is also an input, whose array was overwritten before the outputs were read."
    if ends_in_further_run and 0 < first.data_set == len(case.data_sets) - 1:
        return "The session's first run was right, and this was a later run, which repeated these inputs."
    if first.data_set > 0:
        return f"The session's first run was right, and this was its run {first.data_set + 1}."
    return ""


def describe_differences(case: Case, differences: Sequence[Difference], noise: float | None) -> str:
    """Describe the first difference, beside the noise there, and count the other outputs and data sets."""
    first = differences[0]
    sentences = [f"{_place(case, first)}: {first.detail}."]
    if first.look:
        sentences.append(f"Pattern: {first.look}.")
    if noise is not None and first.error is not None:
        sentences.append(_beside_noise(first, noise))
    other_outputs = len({difference.output for difference in differences}) - 1
    if other_outputs == 1:
        sentences.append("1 more output differs.")
    elif other_outputs > 1:
        sentences.append(f"{other_outputs} more outputs differ.")
    if case.has_steps:
        return " ".join([*sentences, _on_steps(case, differences)])
    data_sets = len({difference.data_set for difference in differences})
    if data_sets > 1:
        sentences.append(f"{data_sets} of {len(case.data_sets)} data sets differ.")
    return " ".join(sentences)


def _on_steps(case: Case, differences: Sequence[Difference]) -> str:
    steps = {difference.data_set for difference in differences}
    count = f"{len(steps):,} of {len(case.data_sets):,} steps"
    first = case.data_sets[min(steps)].name
    return f"The first to differ is {first}." if len(steps) == 1 else f"{count} differ, from {first} on."


def side_taken(case: Case, difference: Difference, agrees_with: Witness, differs_from: Witness) -> str:
    """Say which side of a disputed golden an output takes."""
    values = difference.detail
    if difference.got:
        values = f"{difference.got} against {difference.want} at {list(difference.index)}"
    return (
        f"The golden is disputed. {_place(case, difference)} agrees with {agrees_with.label} "
        f"and not with {differs_from.label}: {values}."
    )


def _place(case: Case, difference: Difference) -> str:
    where = in_data_set(case, difference.data_set)
    if case.has_steps:
        where = f"In {case.data_sets[difference.data_set].name}: "
    return f"{where}{difference.output}{difference.member}"


def _beside_noise(difference: Difference, noise: float) -> str:
    if difference.measure == "share":
        changed = round(noise * difference.total)
        return f"Rounding noise alone changes {changed or 'none'} of them."
    its_noise = "the model's rounding noise"
    if difference.least_noise:
        its_noise += ", with sums in float16 as arm64 may make them,"
    elif difference.coarser > 1:
        its_noise += " at this precision"
    return f"{difference.measure.capitalize()} error {difference.error:.2g}; {its_noise} is {noise:.2g}."
