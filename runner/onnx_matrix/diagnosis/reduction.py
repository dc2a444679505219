"""Finds the smallest submodel that still fails on one cell and passes on another."""

from onnx_matrix.cell import Cell
from onnx_matrix.diagnosis import region_starts
from onnx_matrix.diagnosis.budget import Budget
from onnx_matrix.diagnosis.prober import Prober
from onnx_matrix.diagnosis.reducer import Reduced, Reducer, Sides, earlier_runs_to_try, failing_data_set
from onnx_matrix.diagnosis.submodels import SubmodelRunner
from onnx_matrix.graph import checks
from onnx_matrix.graph.proto import bodies_of


def reduce(prober: Prober, bad: Cell, good: Cell | None, cured: Cell | None) -> Reduced | None:
    """Return the smallest submodel with the fault, or None if not even the whole model shows it.

    `cured` is the bad cell with the guilty optimizers off: a submodel that it fails has some other fault.
    With no `good` cell, the bad one computes the tensors that lead up to its failure.
    """
    fault = prober.seen[bad]
    is_alone = good is None
    good = good or bad
    # One release takes a submodel alike at every level, so both sides can run it at once. Other runtimes
    # may need the output types that the good side's run gives, and a hang needs that run's time.
    beside = None
    if (
        not is_alone
        and bad.with_options(opt=None) == good.with_options(opt=None)
        and fault.status != "timeout"
    ):
        beside = bad
        prober.checker.runner.warm([bad], workers=2)
    case = prober.case_for(bad, good)
    data_set = failing_data_set(fault, case)
    for earlier in earlier_runs_to_try(fault, data_set):
        runner = SubmodelRunner(prober.checker, case, data_set, good, is_alone, earlier)
        # Without a run, an output may be left with no type, which the checker refuses.
        must_be_valid = not is_alone and checks.is_valid(runner.graph.model)
        sides = Sides(prober, bad, good, cured, beside, must_be_valid)
        reducer = Reducer(sides, runner, wrong=[each.output for each in fault.verdict.differences[:1]])
        if reducer.search(region_starts.node_sets(runner.graph, fault.verdict)):
            break
    else:
        return None
    return finish(reducer, prober.budget)


def finish(reducer: Reducer, budget: Budget) -> Reduced:
    """Return what a search found, after going on inside any body or function that is left."""
    model = reducer.best.model
    if model.functions or any(list(bodies_of(node)) for node in model.graph.node):
        from onnx_matrix.diagnosis.inside.descent import reduce_inside  # few reductions end at a wrapper

        return reduce_inside(reducer, budget)
    return reducer.reduced()
