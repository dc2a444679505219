"""Further samples for generated inputs, tried on onnx.reference in this process."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from onnx_matrix import arrays, storage
from onnx_matrix.cases import Generation, InputRule
from onnx_matrix.evidence import recorded
from onnx_matrix.execution import Outcome
from onnx_matrix.matrix import GoldenChoice
from support import read_case
from support.hidden_parts import by_rate, choice, forest, parsed, patch_detector, scaled_forest, word_counts
from support.witnesses import golden_of, scripted_cells, settled

THEN = "the then branch of the If that gives 'y'"


def fed(data_set):
    return {name: arrays.load(value, storage.cached_blobs()) for name, value in data_set.inputs.items()}


def evaluate(model, case):
    evaluator = ReferenceEvaluator(model)
    with np.errstate(all="ignore"):
        return [evaluator.run(None, fed(each)) for each in case.data_sets]


class Evaluator:
    """A runner for which every cell is onnx.reference."""

    def __init__(self):
        self.runs = 0

    def run_many(self, requests, on_done=None):
        return [self._run(request.case) for request in requests]

    def _run(self, case):
        self.runs += 1
        names = [port.name for port in case.model.outputs]
        try:
            results = evaluate(case.model.path, case)
        except Exception as error:
            return Outcome("error", detail=str(error))
        stored = [[arrays.store(each, storage.cached_blobs()) for each in result] for result in results]
        return Outcome("ok", tuple(dict(zip(names, values, strict=True)) for values in stored))


@pytest.fixture
def cells():
    return replace(scripted_cells(), runner=Evaluator())


@pytest.fixture
def reach(tmp_path, cells):
    """Return a function that settles a model's inputs, and checks that the first sample stays."""

    def settle(model, golden=None, **asked):
        onnx.save(model, tmp_path / "model.onnx")
        chosen = None
        if golden:
            onnx.save(golden, tmp_path / "other.onnx")
            chosen = GoldenChoice("model", path=str(tmp_path / "other.onnx"))
        generation = Generation(**asked)
        draft = read_case(tmp_path / "model.onnx", generation=generation)
        case = settled(draft, cells, chosen, generation)
        assert case.data_sets[: len(draft.data_sets)] == draft.data_sets
        return case

    return settle


def tells_apart(case, one, other):
    pairs = zip(evaluate(one, case), evaluate(other, case), strict=True)
    return any(not np.array_equal(first[0], second[0]) for first, second in pairs)


def all_of(name, case):
    return np.concatenate([fed(each)[name].ravel() for each in case.data_sets])


CONDITIONS = {
    "a rate": ("int64 p", "k = Constant<value_int=22050>() c = Equal(p, k)"),
    "a switch": ("bool p", "c = Not(p)"),
    "a word": ("string p", 'k = Constant<value=string {"fast"}>() c = Equal(p, k)'),
    "a far mean": (
        "float[5] p",
        "k = Constant<value_float=-7e4>() m = ReduceMean<keepdims=0>(p) c = Less(m, k)",
    ),
    "a scaled value": (
        "float p",
        "k = Constant<value_float=9.0>() s = Constant<value_float=1e-6>() m = Mul(p, s) c = Greater(m, k)",
    ),
    "two inputs at once": (
        "int64 p, int64 q",
        "k = Constant<value_int=70>() l = Constant<value_int=-50>() "
        "u = Equal(p, k) v = Less(q, l) c = And(u, v)",
    ),
    "two elements of one input": (
        "int64[2] p",
        "i = Constant<value_int=0>() j = Constant<value_int=1>() a = Gather(p, i) d = Gather(p, j) "
        "k = Constant<value_int=44>() l = Constant<value_int=55>() u = Equal(a, k) v = Equal(d, l) "
        "c = And(u, v)",
    ),
    "a size": ("float[m] p", "k = Constant<value_int=40>() s = Size(p) c = Greater(s, k)"),
}


@pytest.mark.parametrize(("inputs", "condition"), CONDITIONS.values(), ids=CONDITIONS)
def test_both_branches_are_taken_with_at_most_one_more_sample(reach, inputs, condition):
    case = reach(choice(inputs, condition))
    assert len(case.data_sets) <= 3 and case.not_reached == ()
    assert tells_apart(case, choice(inputs, condition), choice(inputs, condition, bias=0.0))


def test_ifs_are_followed_into_branches_loops_and_functions(reach):
    model = parsed("""g (float[2] x, int64 p, int64 q) => (float[2] y) <int64 k = {300}, int64 two = {2}> {
        c = Equal(p, k)
        y = If(c) <else_branch = a () => (float[2] e) { e = Neg(x) }, then_branch = b () => (float[2] t) {
            go = Constant<value=bool {1}>()
            t = Loop(two, go, x) <body = l (int64 i, bool on, float[2] v) => (bool more, float[2] w) {
                more = Identity(on)
                w = local.pick(v, q)
            }>
        }>
    }
    <domain: "local", opset_import: ["": 20]>
    pick (v, q) => (w) {
        k2 = Constant<value_int=-77>()
        c2 = Equal(q, k2)
        w = If(c2) <then_branch = c () => (float[2] t2) { t2 = Abs(v) },
                    else_branch = d () => (float[2] e2) { e2 = Sin(v) }>
    }""")
    case = reach(model)
    assert case.not_reached == ()
    assert (300, -77) in zip(all_of("p", case), all_of("q", case), strict=True)


def test_a_branch_that_no_input_takes_is_named(reach):
    case = reach(choice("float p", "k = Constant<value_float=2.0>() s = Sin(p) c = Greater(s, k)"))
    assert (len(case.data_sets), case.not_reached) == (2, (THEN,))


def test_a_constant_condition_is_no_gap(reach):
    assert reach(choice("float p", "c = Constant<value=bool {0}>()")).not_reached == ()


@pytest.mark.parametrize(
    "asked",
    [{"samples": 1, "is_count_given": True}, {"inputs": {"rate": InputRule(range=(8000, 16000))}}],
    ids=["samples", "range"],
)
def test_what_the_user_asked_for_stands_and_the_gap_is_named(reach, asked):
    case = reach(by_rate(), **asked)
    assert (len(case.data_sets), case.not_reached) == (asked.get("samples", 2), (THEN,))


def test_a_sample_that_the_golden_refuses_is_dropped(reach):
    model = by_rate()
    adding = model.graph.node[-1].attribute[0].g
    adding.node[0].CopyFrom(helper.make_node("Constant", [], ["b"], value_floats=[1.0, 2.0, 3.0]))
    case = reach(model)
    assert (len(case.data_sets), case.not_reached) == (2, (THEN,))
    assert 22050 in all_of("rate", reach(model, golden=by_rate()))


def test_a_branch_that_only_the_golden_has_counts(reach):
    plain = parsed("g (float[n, 4] x, int64 rate) => (float[n, 4] y) { y = Neg(x) }")
    assert tells_apart(reach(plain, golden=by_rate()), plain, by_rate())
    assert reach(plain, golden=by_rate(), is_count_given=True).not_reached == (f"{THEN} in other.onnx",)


def test_a_model_with_nothing_to_hide_costs_no_run(reach, cells):
    case = reach(parsed("g (float[2, 4] x) => (float[2, 4] y) { r = Relu(x) y = Add(r, x) }"))
    assert (len(case.data_sets), cells.runner.runs) == (2, 0)


def test_a_trial_that_cannot_run_is_not_taken_for_full_reach(tmp_path):
    onnx.save(by_rate(), tmp_path / "model.onnx")
    (gap,) = settled(read_case(tmp_path / "model.onnx"), scripted_cells()).not_reached
    assert "unavailable on ort@1.32.0" in gap


def columns_forest(**options):
    steps = """wide = Cast<to=1>(age)
        middle = Constant<value_floats=[1000.0]>()
        centred = Sub(pay, middle)
        code = ai.onnx.ml.LabelEncoder<keys_strings=["a", "b", "c"], values_floats=[1.0, 2.0, 3.0]>(town)
        f = Concat<axis=1>(wide, centred, code)"""
    return forest("int64[n, 1] age, float[n, 1] pay, string[n, 1] town", steps, (400, 70), 300, **options)


FORESTS = {
    "far thresholds": forest,
    "a scaler": scaled_forest,
    "one row at a time": lambda **options: forest("float[1, 3] x", **options),
    "columns": columns_forest,
}


@pytest.mark.parametrize("make", FORESTS.values(), ids=FORESTS)
def test_a_change_to_any_leaf_shows(reach, make):
    case = reach(make())
    assert case.not_reached == ()
    assert all(tells_apart(case, make(), make(changed_leaf=leaf)) for leaf in range(24))


def test_a_forest_gets_the_same_rows_every_time_and_others_for_another_seed(reach):
    assert reach(forest()).data_sets == reach(forest()).data_sets
    assert reach(forest()).data_sets[1] != reach(forest(), seed=1).data_sets[1]


def test_rows_keep_to_the_given_shape_and_range(reach):
    case = reach(forest(), inputs={"x": InputRule((3, 3), (-100, 600))})
    assert {each.inputs["x"].shape for each in case.data_sets} == {(3, 3)}
    assert -100 <= all_of("x", case).min() < all_of("x", case).max() <= 600
    assert "of the 24 leaves" in case.not_reached[0]


def test_exactly_the_leaves_that_do_not_show_are_counted(reach):
    def make(**options):
        return forest(steps="f = Sin(x)", centres=(0, 0, 0), spread=3, **options)

    case = reach(make())
    hidden = sum(not tells_apart(case, make(), make(changed_leaf=leaf)) for leaf in range(24))
    assert case.not_reached[0].startswith(f"{hidden} of the 24 leaves")


def test_categories_and_sets_in_the_newer_ensemble_are_reached(reach):
    model = parsed("g (float[n, 1] x) => (float[n, 1] y) { f = Identity(x) }", ml=5)
    node = helper.make_node(
        "TreeEnsemble",
        ["f"],
        ["y"],
        domain="ai.onnx.ml",
        n_targets=1,
        tree_roots=[0],
        nodes_modes=numpy_helper.from_array(np.array([6, 4], np.uint8)),
        nodes_featureids=[0, 0],
        nodes_splits=numpy_helper.from_array(np.array([0, 55], np.float32)),
        membership_values=numpy_helper.from_array(np.array([17, 23, np.nan], np.float32)),
        nodes_truenodeids=[0, 1],
        nodes_trueleafs=[1, 1],
        nodes_falsenodeids=[1, 2],
        nodes_falseleafs=[0, 1],
        leaf_targetids=[0, 0, 0],
        leaf_weights=numpy_helper.from_array(np.array([1, 2, 3], np.float32)),
    )
    model.graph.node.append(node)
    case = reach(model)
    assert case.not_reached == ()
    assert set(np.concatenate(evaluate(model, case), axis=1).ravel()) == {1, 2, 3}


def test_sentences_hold_every_n_gram_and_repeat_a_word(reach):
    splitter = "t, lengths = StringSplit(x)"
    model = word_counts(splitter=splitter)
    case = reach(model)
    assert case.not_reached == ()
    assert tells_apart(case, model, word_counts("IDF", splitter))


def test_every_key_is_fed_and_an_unknown_one(reach):
    keys = list(range(1000, 1300, 10))
    model = parsed(f"""g (int64[n] x) => (int64[n] y) {{
        y = ai.onnx.ml.LabelEncoder<keys_int64s={keys}, values_int64s={keys}>(x)
    }}""")
    case = reach(model)
    assert case.not_reached == ()
    assert set(all_of("x", case)) > set(keys)


def test_a_picture_moves_a_detector_off_zero(reach):
    case = reach(patch_detector())
    noise, _, picture = (outputs[0].max() for outputs in evaluate(patch_detector(), case))
    assert noise < 1e-3 < 0.1 < picture


def test_an_output_that_stays_flat_is_named(reach):
    model = parsed("g (float[8] x) => (float[8] y) { a = Abs(x) n = Neg(a) y = Relu(n) }")
    assert reach(model).not_reached == ("the working range of 'y', which its Relu holds flat",)


def test_a_length_is_whole_and_a_stretch_is_positive_whatever_their_names(reach):
    model = parsed("""g (float[2, t] x, int64[2] used, float[4] knobs) => (bool[2, t] m, float[?] y)
        <int64 zero = {0}, int64 one = {1}, int64[1] last = {1}, float none = {0}, float step = {0.01}> {
        shape = Shape(x)
        t = Gather(shape, one)
        positions = Range(zero, t, one)
        column = Unsqueeze(used, last)
        m = Less(positions, column)
        stretch = ReduceMin<keepdims=0>(knobs)
        y = Range(none, stretch, step)
    }""")
    mask, stretched = evaluate(model, reach(model))[-1]
    assert mask[0].all()
    assert len(stretched) >= 50


def test_a_recorded_golden_keeps_what_was_not_reached(reach, cells, tmp_path):
    case = reach(by_rate(), is_count_given=True)
    folder = recorded.write(tmp_path / "golden", case, golden_of(case, cells))
    choice = GoldenChoice("recorded", path=str(folder))
    assert settled(read_case(tmp_path / "model.onnx"), cells, choice).not_reached == (THEN,)


def test_no_row_is_left_on_which_the_vote_is_tied(reach):
    model = parsed("""g (float[n, 2] x) => (int64[n] label, float[n, 2] scores) {
        label, scores = ai.onnx.ml.TreeEnsembleClassifier<classlabels_int64s=[0, 1, 2],
            nodes_treeids=[0, 0, 0, 1, 1, 1], nodes_nodeids=[0, 1, 2, 0, 1, 2],
            nodes_featureids=[0, 0, 0, 1, 0, 0], nodes_values=[50.0, 0.0, 0.0, -50.0, 0.0, 0.0],
            nodes_modes=["BRANCH_LEQ", "LEAF", "LEAF", "BRANCH_LEQ", "LEAF", "LEAF"],
            nodes_truenodeids=[1, 0, 0, 1, 0, 0], nodes_falsenodeids=[2, 0, 0, 2, 0, 0],
            nodes_missing_value_tracks_true=[0, 0, 0, 0, 0, 0],
            class_treeids=[0, 0, 1, 1], class_nodeids=[1, 2, 1, 2], class_ids=[0, 1, 2, 0],
            class_weights=[0.4, 0.5, 0.5, 0.3]>(x)
    }""")
    case = reach(model)
    scores = np.sort(np.concatenate([outputs[1] for outputs in evaluate(model, case)]))
    assert (scores[:, -1] > scores[:, -2]).all()
    assert case.not_reached == ()


def test_a_where_that_a_switch_decides_gets_both_sides(reach):
    model = parsed("""g (float[4] x, int64 rate) => (float[4] y) <int64 k = {22050}> {
        c = Equal(rate, k)
        n = Neg(x)
        y = Where(c, n, x)
    }""")
    assert 22050 in all_of("rate", reach(model))
    assert reach(model, is_count_given=True).not_reached == ("the true side of the Where that gives 'y'",)


def test_a_branch_behind_an_input_that_is_left_to_its_default_is_named(reach):
    model = by_rate()
    model.graph.initializer.append(numpy_helper.from_array(np.array(8000), "rate"))
    assert reach(model).not_reached == (THEN,)


def test_a_condition_on_what_a_scan_walks_over_is_turned(reach):
    model = parsed("""g (float[5] x) => (float y) <float start = {0}, float k = {4e5}> {
        y = Scan<num_scan_inputs=1, body = b (float s, float r) => (float next) {
            c = Greater(r, k)
            next = If(c) <then_branch = t () => (float u) { u = Sub(s, r) },
                          else_branch = e () => (float v) { v = Add(s, r) }>
        }>(start, x)
    }""")
    case = reach(model)
    assert case.not_reached == ()
    assert all_of("x", case).max() > 4e5
