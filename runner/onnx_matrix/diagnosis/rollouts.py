"""Reduces a fault in a rollout: to one step where that shows it, and else to the steps that build it up."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from onnx_matrix.cases import Case, Rollout, models
from onnx_matrix.cases.rollouts import wholes
from onnx_matrix.cell import Cell
from onnx_matrix.collector.plan import CaseSpec
from onnx_matrix.collector.results import Result
from onnx_matrix.diagnosis.failure import stated_bounds
from onnx_matrix.diagnosis.prober import Prober
from onnx_matrix.diagnosis.reducer import Reduced, failing_data_set
from onnx_matrix.diagnosis.submodels import SubmodelRunner
from onnx_matrix.evidence.goldens import with_model_file
from onnx_matrix.judging import FAILING

Reduce = Callable[[Prober], Reduced | None]


def reduce(
    prober: Prober, bad: Cell, good: Cell | None, reduce_case: Reduce, is_pair: bool
) -> Reduced | None:
    """Return the smallest case found. `reduce_case` reduces an ordinary case on which `bad` fails."""
    step = failing_data_set(prober.seen[bad], prober.spec.case)
    first = step
    while prober.spec.case.data_sets[first].is_later_step:
        first -= 1
    # The step alone; then after the runs whose traces a session is the likeliest to keep.
    for numbers in dict.fromkeys([(step,), tuple(sorted({first, max(first, step - 1), step}))]):
        inner = _prober_of_steps(prober, prober.seen[bad], numbers)
        on_bad, *_ = inner.results([bad, good or bad])
        if on_bad.status in FAILING and (reduced := reduce_case(inner)):
            return reduced
    if good is None or first == step:
        return None
    return _shortened(prober, bad, good, range(first, step + 1), is_pair)


def _prober_of_steps(prober: Prober, fault: Result, numbers: tuple[int, ...]) -> Prober:
    """Return a prober of these steps as ordinary data sets, each with the golden's state if there is one."""
    blobs = prober.checker.blobs
    golden = prober.golden
    outputs = golden.witness.outputs if golden.witness else fault.outcome.outputs
    case = wholes.on_their_own(prober.spec.case, numbers, outputs, blobs)
    if golden.witness:
        expected = tuple(wholes.whole_values(outputs, step, blobs) for step in numbers)
        golden = replace(golden, witness=replace(golden.witness, outputs=expected), rival=None)
    inner = Prober(prober.checker, replace(prober.spec, case=case), prober.criterion, golden=golden)
    inner.budget = prober.budget
    return inner


def _shortened(prober: Prober, bad: Cell, good: Cell, steps: range, is_pair: bool) -> Reduced | None:
    """Return these steps as a rollout, on only the nodes behind the wrong output if those show the fault."""
    checker = prober.checker
    fault = prober.seen[bad]
    case = prober.case_for(bad, good)
    assert case.rollout
    data_sets = []
    inputs = case.all_inputs
    for step in steps:
        whole_inputs = wholes.whole_values(inputs, step, checker.blobs)
        data_sets.append(replace(case.data_sets[step], inputs=whole_inputs, expected=None))
    case = replace(
        case,
        data_sets=tuple(data_sets),
        rollout=replace(case.rollout, steps=len(steps)),
        tolerance=stated_bounds(prober.spec, fault, checker.blobs),
        generated=False,
    )
    wrong = [difference.output for difference in fault.verdict.differences[:1]]
    candidates = [_behind(case, wrong, prober, good), case] if wrong and not is_pair else [case]
    for probes, candidate in enumerate(candidates, 1):
        source = with_model_file(candidate, Path(prober.spec.golden.path)) if is_pair else candidate
        runner = SubmodelRunner(checker, candidate, 0, good)
        outcome = runner.run_case(good, source)
        if outcome.state != "ok":
            continue
        # A pair's golden is in the types of the model under test, which its own model may not be.
        witness = prober.golden.witness
        outputs = witness.outputs[steps.start :] if is_pair and witness else outcome.outputs
        with_expected = []
        for step, data_set in enumerate(candidate.data_sets):
            expected = wholes.whole_values(outputs, step, checker.blobs)
            with_expected.append(replace(data_set, expected=expected))
        found = replace(candidate, data_sets=tuple(with_expected), generator=outcome.generator)
        (result,) = checker.check([CaseSpec(found)], [bad])
        if result.status in FAILING:
            nodes = runner.describe(range(len(runner.graph.nodes)))
            return Reduced(found, nodes, probes, minimal=False, golden=source if is_pair else None)
    return None


def _behind(case: Case, wrong: list[str], prober: Prober, good: Cell) -> Case:
    """Return the rollout with only the nodes that the wrong outputs need, in this step or an earlier one."""
    assert case.rollout
    graph = SubmodelRunner(prober.checker, case, 0, good).graph
    outputs = set(wrong)
    while True:
        nodes = graph.ancestors(outputs)
        read = outputs.union(*(graph.reads[number] for number in nodes))
        feed = {output: name for output, name in case.rollout.feed.items() if name in read}
        if outputs.issuperset(feed):
            break
        outputs.update(feed)
    if not feed:
        return case
    model = models.parse(Path(case.model.path))
    del model.graph.node[:]
    model.graph.node.extend(graph.nodes[number] for number in sorted(nodes))
    del model.graph.value_info[:]
    for entries, kept in (
        (model.graph.output, outputs),
        (model.graph.input, read),
        (model.graph.initializer, read),
    ):
        for position in reversed(range(len(entries))):
            if entries[position].name not in kept:
                del entries[position]
    data_sets = []
    for data_set in case.data_sets:
        inputs = {name: value for name, value in data_set.inputs.items() if name in read}
        data_sets.append(replace(data_set, inputs=inputs))
    rollout = Rollout(case.rollout.steps, feed)
    return replace(case, model=models.write(model, case.model), data_sets=tuple(data_sets), rollout=rollout)
