import itertools

from onnx_matrix.collector.plan import CaseSpec
from onnx_matrix.diagnosis.failure import Failure
from onnx_matrix.diagnosis.prober import Prober
from onnx_matrix.diagnosis.session_axes import find_cures
from onnx_matrix.matrix.syntax import parse
from support import CASES, read_case
from support.scripted import ruled_checker


def cures_for(text, rule, is_flaky=False):
    prober = Prober(ruled_checker(rule), CaseSpec(read_case(CASES / "pad-avgpool")), Failure())
    prober.result(parse(text))
    return find_cures(prober, parse(text), is_flaky)


def test_one_thread_is_offered_where_it_cures():
    summary, (cure,) = cures_for(
        "ort@1.20.1/threads=0", lambda request: "ok" if request.cell.option("threads") == "1" else "crash"
    )
    assert summary == "threads=1 cures it, in 3 runs. It also fails with mem_pattern=off."
    assert "intra_op_num_threads = 1" in cure.code


def test_a_few_lucky_passes_are_no_cure_for_a_flaky_fault():
    states = itertools.cycle(["crash", "ok", "ok", "ok", "ok", "ok"])
    assert cures_for("ort@1.20.1/threads=0", lambda request: next(states), is_flaky=True)[1] == ()


def test_a_runtime_without_threads_has_nothing_to_try():
    assert cures_for("reference@1.22.0", lambda request: "crash") == ("", ())
