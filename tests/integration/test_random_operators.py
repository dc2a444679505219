"""Models with random operators, in every command."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import onnx_matrix
from onnx_matrix import Options
from support import ask, text_model, write_case
from support.verdicts import normal

pytestmark = pytest.mark.usefixtures("own_folder")

NEWEST, OLDER = "ort@1.32.0", "ort@1.20.1"
X = normal(8, 16)
NOISY = "r = RandomNormalLike(x) s = Sqrt(w) n = Mul(r, s) y = Add(x, n)"
# ONNX Runtime 1.19.0 to 1.20.1 fuse these two wrongly.
POOLED = """pads = Constant<value_ints = [0, 0, 1, 1, 0, 0, 1, 1]>() padded = Pad(noisy, pads)
    y = AveragePool<kernel_shape = [3, 3], pads = [0, 0, 0, 0]>(padded)"""


def model(nodes, outputs="float[8,16] y", **weights):
    made = text_model(f"g (float[8,16] x) => ({outputs}) {{ {nodes} }}")
    for name, values in weights.items():
        made.graph.initializer.append(numpy_helper.from_array(np.float32(values), name))
    return made


def saved(name, made):
    onnx.save(made, f"{name}.onnx")
    return f"{name}.onnx"


def pooled_case(expected=None):
    graph = (
        "g (float[1,2,6,6] x) => (float[1,2,6,6] y, float[1,2,6,6] z) "
        f"{{ z = Neg(x) r = RandomUniformLike(x) noisy = Add(x, r) {POOLED} }}"
    )
    x = normal(1, 2, 6, 6)
    return write_case("pooled", text_model(graph), [x], [expected, -x] if expected is not None else None)


def verdicts(cases, on=NEWEST, **options):
    return [result.verdict for result in onnx_matrix.run(cases, on, Options(**options)).results]


KINDS = {
    "two nodes": "a = RandomNormalLike(x) b = RandomNormal<shape = [8, 16]>() y = Div(a, b)",
    "coins": "p = Sigmoid(x) y = Bernoulli(p)",
    "samples": "m = Multinomial<sample_size = 16>(x) y = Cast<to = 1>(m)",
    "dropout": "h = Constant<value = float {0.5}>() t = Constant<value = bool {1}>() y = Dropout(x, h, t)",
    "seeded": "y = RandomUniformLike<seed = 7.0>(x)",
    "loop": """n = Constant<value = int64 {3}>() t = Constant<value = bool {1}>() y = Loop(n, t, x) <body =
        b (int64 i, bool go, float[8,16] v) => (bool on, float[8,16] u)
        { on = Identity(go) r = RandomNormalLike(v) u = Add(v, r) }>""",
}


def test_releases_draw_alike_in_every_data_set():
    for name, nodes in KINDS.items():
        write_case(name, model(nodes), [X])
        write_case(name, model(nodes), [-X], data_set=1)
    judged = verdicts(list(KINDS), [OLDER, f"{NEWEST}/opt=offline"])
    assert {(each.status, each.seeded) for each in judged} == {("pass", ("y",))}


def test_a_copy_is_compared_on_the_same_draws_wherever_its_node_stands():
    original = saved("original", model(NOISY, w=0.5))
    longer = "a = Neg(x) b = Neg(a) noise = RandomNormalLike(b) s = Sqrt(w) n = Mul(noise, s) y = Add(x, n)"
    copies = [saved("same", model(longer, w=0.5)), saved("louder", model(longer, w=0.51))]
    assert [each.status for each in verdicts(copies, golden=original)] == ["pass", "mismatch"]


def test_another_generator_is_no_false_alarm_and_hides_no_nan_or_constant():
    original = saved("original", model(NOISY, w=0.5))
    copies = [
        saved("same", model(NOISY, w=0.5)),
        saved("nan", model(NOISY, w=-0.5)),
        saved("silent", model("r = RandomNormalLike(x) y = Mul(r, w)", w=0)),
    ]
    judged = verdicts(copies, "reference@1.22", golden=original)
    assert [each.reason for each in judged] == ["nothing-compared", "non-finite", "constant"]


def test_another_seed_is_no_fault():
    original = saved("original", model("y = RandomNormalLike<seed = 1.0>(x)"))
    (judged,) = verdicts(saved("copy", model("y = RandomNormalLike<seed = 2.0>(x)")), golden=original)
    assert judged.reason == "nothing-compared"


def test_the_cell_that_drew_for_the_golden_is_not_passed_on_its_own_draws():
    case = write_case(
        "both", model("y = Relu(x) r = RandomNormalLike(x)", "float[8,16] y, float[8,16] r"), [X]
    )
    drawer, other = verdicts(case, [f"{NEWEST}/opt=disable", OLDER], repeat=2)
    assert (drawer.status, drawer.seeded, drawer.unchecked[0].output) == ("pass", (), "r")
    assert (other.status, other.seeded, other.reason) == ("pass", ("r",), "runtime-alone")


def test_a_recorded_golden_keeps_its_draws_and_one_without_them_is_no_fault():
    case = pooled_case()
    assert ask("golden", case, "--into", "kept", cwd=".")[0] == 0
    assert [each.status for each in verdicts(case, [OLDER, NEWEST], golden="kept")] == ["mismatch", "pass"]
    (path,) = Path("kept").glob("*/golden.json")
    path.write_text(path.read_text().replace('generator"', 'unknown"'))
    run = onnx_matrix.run(case, OLDER, Options(golden="kept"))
    judged = run.results[0].verdict
    (evidence,) = run.evidence.values()
    assert (judged.status, judged.unchecked[0].output) == ("pass", "y")
    assert "recorded without seeds" in evidence.golden.warnings[0]


def test_collect_needs_no_model():
    case = pooled_case()
    ask("run", case, "--on", OLDER, "--on", NEWEST, "--results", "results", cwd=".")
    (case / "model.onnx").unlink()
    _, answer = ask("collect", "results", cwd=".")
    assert [result["status"] for result in answer["results"]] == ["mismatch", "pass"]


def test_a_model_that_amplifies_rounding_is_checked_region_by_region():
    layers = "".join(f"m{n} = MatMul(h{n}, w) h{n + 1} = Sin(m{n}) " for n in range(8))
    nodes = f"r = RandomNormalLike(x) h0 = Add(x, r) {layers} y = Identity(h8)"
    original = saved("original", model(nodes, w=normal(16, 16) * 2))
    nearly = saved("nearly", model(nodes, w=np.nextafter(normal(16, 16) * 2, np.float32(0))))
    wrong = saved("wrong", model(nodes, w=normal(16, 16) * 2.02))
    sound, damaged = verdicts([nearly, wrong], golden=original)
    assert (sound.status, sound.regions, sound.seeded) == ("pass", 9, ("y",))
    assert "one set of random draws" in sound.detail
    assert damaged.status != "pass"


@pytest.mark.parametrize("expected", [None, normal(1, 2, 6, 6, seed=5)], ids=["checked", "other draws"])
def test_qualify_holds_a_candidate_to_the_baselines_draws(expected):
    words = ("qualify", pooled_case(expected), "--from", "ort@1.18.1", "--to", OLDER, "--to", NEWEST)
    _, answer = ask(*words, cwd=".")
    assert [candidate["decision"] for candidate in answer["candidates"]] == ["no-go", "go"]


def test_explain_finds_a_fault_behind_a_random_node():
    _, answer = ask("explain", pooled_case(), "--on", OLDER, "--steps", "optimizer,reduce", cwd=".")
    assert (answer["optimizers"], answer["reduced"]["ops"]) == (["Pad_Fusion"], ["Pad", "AveragePool"])


def test_a_bundle_that_holds_the_random_node_shows_the_fault():
    original = saved("original", model("r = RandomNormalLike(x) y = Add(x, r)"))
    copy = saved("copy", model("r = RandomNormalLike<scale = 1.1>(x) y = Add(x, r)"))
    _, answer = ask("explain", copy, "--golden", original, "--on", NEWEST, cwd=".")
    assert (answer["reduced"]["ops"], answer["reproduces"]) == (["RandomNormalLike"], True)
    assert verdicts(answer["bundle"])[0].status == "mismatch"


def test_a_bundle_on_other_draws_shows_a_constant():
    original = saved("original", model("y = RandomUniformLike(x)"))
    copy = saved("copy", model("y = RandomUniformLike<high = 0.0>(x)"))
    _, answer = ask("explain", copy, "--golden", original, "--on", "reference@1.22", cwd=".")
    assert answer["reproduces"]
    assert "other random draws" in Path(answer["bundle"], "repro.py").read_text()


def test_bisect_finds_the_releases_behind_a_random_node():
    _, answer = ask("bisect", pooled_case(), "--on", "ort@1.20.1..1.21.0", cwd=".")
    assert [(window["last_bad"], window["first_fixed"]) for window in answer["windows"]] == [
        ("1.20.1", "1.21.0")
    ]
