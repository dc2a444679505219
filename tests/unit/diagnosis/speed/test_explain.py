"""`explain --speed` on models whose nodes cost what a test says."""

import sys
from pathlib import Path

import pytest

from onnx_matrix.cell import Cell
from onnx_matrix.diagnosis.speed.explain import explain
from onnx_matrix.execution import Outcome
from onnx_matrix.execution.speed.records import nothing_measured
from onnx_matrix.reasons import Reason
from onnx_matrix.tolerance import SPEED_LIMITS
from support.slow_releases import CELLS, costed
from support.timings import comparison

pytestmark = pytest.mark.usefixtures("empty_cache")
OLD, NEW = CELLS[0], CELLS[-1]
GRAPH = "g (float[2] x) => (float[2] y) { a = Neg(x) b = Exp(a) c = Abs(b) d = Exp(c) y = Abs(d) }"
UNIT = {"latency": 1e-3, "load": 0.1, "memory": 1e8}


def explained(folder, cost, graph=GRAPH, good=OLD, optimizers=(), **settings):
    checker, spec = costed(folder, graph, cost, optimizers)
    (first,) = checker.check([spec], [NEW])
    return explain(checker, spec, first, limits=SPEED_LIMITS, good=good, folder=folder, **settings)


def by_node(slow_measure, old, new):
    """`old` and `new` have the units that the node with each output costs; any other costs one."""

    def cost(cell, measure, nodes):
        costs = new if cell.version >= "1.25.1" and measure == slow_measure else old
        return UNIT[measure] * sum(costs.get(node.output[0], 1) for node in nodes)

    return cost


@pytest.mark.parametrize("measure", SPEED_LIMITS)
def test_the_node_that_holds_the_loss_is_named_and_not_one_with_a_larger_ratio(tmp_path, measure):
    cost = by_node(measure, {"a": 0.01, "b": 0.01}, {"a": 0.5, "b": 0.5, "d": 9})
    found = explained(tmp_path, cost, steps=["reduce"])
    assert (found.exit_code, found.measure, found.account.operators) == (1, measure, {"Exp": 2})
    assert [node.outputs for node in found.reduction.nodes] == [("d",)]
    assert found.reduction.speed.ratio == pytest.approx(9) and found.reproduces and not found.doubts
    page = Path(found.bundle, "issue.md").read_text()
    assert page.startswith("# [Performance] Exp ") and "### Is this a quantized model?\n\nNo" in page
    python = r"\Scripts\python" if sys.platform == "win32" else "/bin/python"
    assert f"bad{python} repro.py good{python}" in page
    compile(Path(found.bundle, "repro.py").read_text(), "repro.py", "exec")


def test_without_good_an_older_release_is_found_and_offered(tmp_path):
    found = explained(tmp_path, by_node("load", {}, {"d": 9}), good=None, steps=["releases"])
    (window,) = found.bisection.windows
    assert (window.measure, window.last_good, window.first_bad) == ("load", "1.25.0", "1.25.1")
    assert [each.title for each in found.workarounds] == ["Go back to 1.25.0"]


def is_off(cell: Cell, name):
    return cell.option("opt") == "disable" or name in (cell.option("disable") or "")


def test_an_optimizer_that_became_costly_is_named_and_switched_off(tmp_path):
    def cost(cell, measure, nodes):
        is_costly = measure == "load" and cell.version == NEW.version and not is_off(cell, "Guilty")
        is_unfused = measure == "latency" and is_off(cell, "Guilty")
        return UNIT[measure] * (3 if is_costly or is_unfused else 1)

    found = explained(
        tmp_path, cost, optimizers=["Innocent", "Guilty"], steps=["optimizer"], measures=["load"]
    )
    (workaround,) = found.workarounds
    assert workaround.title == "Switch off Guilty"
    assert [ratio.change for ratio in workaround.speed] == ["worse", "same", "same"]


def test_a_fusion_that_was_lost_is_named_and_switching_it_off_is_no_workaround(tmp_path):
    def cost(cell, measure, nodes):
        is_fused = cell.version != NEW.version and not is_off(cell, "Fusion")
        return UNIT[measure] * (2 if measure == "latency" and not is_fused else 1)

    found = explained(tmp_path, cost, optimizers=["Innocent", "Fusion"], steps=["optimizer"])
    assert (found.optimisation.optimizers, found.workarounds) == (("Fusion",), ())


def test_an_optimizer_whose_absence_only_dilutes_the_loss_is_not_blamed(tmp_path):
    def cost(cell, measure, nodes):
        kernel = 2 if measure == "latency" and cell.version == NEW.version else 1
        return UNIT[measure] * (kernel + (20 if is_off(cell, "Folding") else 0))

    assert (
        explained(tmp_path, cost, optimizers=["Folding"], steps=["optimizer"]).optimisation.optimizers == ()
    )


def test_a_loss_that_is_spread_is_cut_to_well_over_a_slight_one_in_few_probes(tmp_path):
    chain = " ".join(f"t{number + 1} = Exp(t{number})" for number in range(38))
    graph = f"g (float[2] x) => (float[2] y) {{ t0 = Exp(x) {chain} y = Exp(t38) }}"

    def cost(cell, measure, nodes):
        return len(nodes) * (0.0023 if cell == NEW and measure == "load" else 0.001)

    reduction = explained(tmp_path, cost, graph, steps=["reduce"]).reduction
    assert (len(reduction.nodes), reduction.minimal) == (16, False) and reduction.probes < 30


@pytest.mark.parametrize(("measured", "code"), [(comparison(), 0), (comparison(load=(1.4, 1.6)), 3)])
def test_only_settled_measures_show_that_there_is_no_loss(tmp_path, measured, code):
    checker, spec = costed(tmp_path, GRAPH, None)
    checker.runner.compare_speed = lambda request: measured
    (first,) = checker.check([spec], [NEW])
    assert explain(checker, spec, first, limits=SPEED_LIMITS, folder=tmp_path).exit_code == code


def test_a_loss_against_the_oldest_is_found_past_releases_that_fail_while_timed(tmp_path):
    def compare_speed(request):
        if request.before.cell == OLD:
            return comparison(latency=5)
        return nothing_measured(request, "It crashed.", "crash")

    checker, spec = costed(tmp_path, GRAPH, None)
    checker.runner.compare_speed = compare_speed
    (first,) = checker.check([spec], [NEW])
    found = explain(checker, spec, first, limits=SPEED_LIMITS, steps=[], folder=tmp_path)
    assert (found.exit_code, found.good) == (1, str(OLD))


@pytest.mark.parametrize(("reason", "code"), [(Reason.NO_INDEX, 3), (Reason.NO_WHEEL, 0)])
def test_an_oldest_release_that_could_not_be_fetched_clears_nothing(tmp_path, reason, code):
    checker, spec = costed(tmp_path, GRAPH, by_node("load", {}, {}))
    rule = checker.runner.rule
    absent = Outcome("unavailable", reason=reason)
    checker.runner.rule = lambda request: absent if request.cell == OLD else rule(request)
    (first,) = checker.check([spec], [NEW])
    assert explain(checker, spec, first, limits=SPEED_LIMITS, folder=tmp_path).exit_code == code
