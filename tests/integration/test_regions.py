"""Quantised models, judged region by region on real releases of ONNX Runtime."""

import shutil

import numpy as np
import onnx
import pytest

import onnx_matrix
from onnx_matrix import Options
from support import CASES, ask, command, text_model
from support.quantised import FORMS, cnn, save_cnn

pytestmark = pytest.mark.usefixtures("own_folder")

NEWEST = "ort@1.32.0"
RELEASES = ["ort@1.17.3", "ort@1.20.1", NEWEST]
UNOPTIMISED = f"{NEWEST}/opt=disable"


def verdicts(case, on=NEWEST, **options):
    return [result.verdict for result in onnx_matrix.run(case, on, Options(**options)).results]


def withheld(name):
    return shutil.copytree(CASES / name, name, ignore=shutil.ignore_patterns("output_*"))


@pytest.mark.parametrize("form", FORMS)
def test_a_sound_cnn_passes_on_ten_inputs_and_three_releases(form):
    found = verdicts(save_cnn("sound.onnx", form), RELEASES, samples=10)
    assert [verdict.status for verdict in found] == ["pass"] * 3
    if form != "dynamic":  # its pool's ties fall otherwise than the reference's
        assert all("all 7 regions are right" in verdict.detail for verdict in found)


@pytest.mark.parametrize("form", FORMS)
def test_a_bias_that_is_a_tenth_off_is_a_mismatch_at_its_node(form):
    (verdict,) = verdicts(save_cnn("off.onnx", form, bias=0.9), golden=save_cnn("sound.onnx", form))
    assert verdict.status == "mismatch" and "'second'" in verdict.detail
    assert all("'second'" in region.edited[0] for region in verdict.wrong_regions)


def test_a_stated_limit_is_never_overruled():
    (verdict,) = verdicts(save_cnn("sound.onnx", "uint8"), atol=1e-4)
    assert verdict.status != "pass" and not verdict.regions


def test_a_model_that_its_outputs_settle_has_no_regions_checked():
    (verdict,) = verdicts(save_cnn("sound.onnx", "uint8"), "ort@1.20.1", golden=NEWEST)
    assert (verdict.status, verdict.regions) == ("pass", 0)


@pytest.mark.parametrize(
    ("name", "words"),
    [("qdq-avgpool-one-step", "round an exact tie the other way"), ("qdq-conv-float-bias", "Conv 'conv_c'")],
)
def test_a_fault_of_one_step_stays_a_mismatch(name, words):
    (verdict,) = verdicts(withheld(name))
    assert verdict.status == "mismatch" and words in verdict.detail


def test_a_chosen_cell_that_is_wrong_itself_gives_no_pass():
    (verdict,) = verdicts(withheld("qdq-avgpool-one-step"), UNOPTIMISED, golden=NEWEST)
    assert verdict.status == "mismatch" and "the golden's own are not shown to" in verdict.detail


def test_products_that_saturate_are_not_vouched_for_by_the_same_kernel():
    """Whether they saturate depends on the CPU, which the plain case of MatMulInteger tells."""
    (plain,) = verdicts(CASES / "u8s8-matmul-saturation")
    (verdict,) = verdicts(save_cnn("full.onnx", "operators", peak=127))
    assert verdict.status == plain.status


def test_collect_needs_no_model_and_merges_the_regions_of_parts(tmp_path):
    model = save_cnn(tmp_path / "sound.onnx", "int8")
    for number in (1, 2):
        words = ("--on", "ort@1.17.3", "--on", NEWEST, "--shard", f"{number}/2", "--results", f"all/{number}")
        assert command("run", model, *words, cwd=tmp_path).returncode == 0
    model.unlink()
    code, answer = ask("collect", "all", cwd=tmp_path)
    assert (code, [result["regions"] for result in answer["results"]]) == (0, [7, 7])
    assert "7 regions checked" in " ".join(command("collect", "all", cwd=tmp_path).stdout.split())
    assert ask("collect", "all", "--atol", "1e-4", cwd=tmp_path)[0] != 0


def test_qualify_lets_roundings_flip(tmp_path):
    model = save_cnn("sound.onnx", "uint8")
    code, answer = ask("qualify", model, "--from", UNOPTIMISED, "--to", NEWEST, cwd=tmp_path)
    assert (code, answer["candidates"][0]["counts"]) == (0, {"within-tolerance": 1})


def with_a_lone_witness(model):
    """Save the model behind an operator that onnx.reference lacks."""
    for node in model.graph.node:
        node.input[:] = ["upper" if name == "x" else name for name in node.input]
    model.graph.node.insert(0, onnx.helper.make_node("Trilu", ["x"], ["upper"], domain="com.microsoft"))
    model.opset_import.add(domain="com.microsoft", version=1)
    onnx.save(model, "lone.onnx")
    return "lone.onnx"


def test_qualify_checks_regions_against_the_baseline_where_no_golden_can_decide(tmp_path):
    model = with_a_lone_witness(cnn("uint8"))
    code, answer = ask("qualify", model, "--from", "ort@1.20.1/opt=disable", "--to", NEWEST, cwd=tmp_path)
    assert (code, answer["candidates"][0]["counts"]) == (0, {"within-tolerance": 1})


def with_a_float_bias():
    """The CNN with a bias that releases from 1.21 on round to the scale of its sums, which is coarse."""
    model = cnn("uint8")
    conv = next(node for node in model.graph.node if node.name == "second")
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    steps = np.sign(onnx.numpy_helper.to_array(weights["second_w"]))
    changed = {
        "second_w": steps,
        "second_w_scale": np.float32(0.23),
        "plain_bias": np.full(8, 0.003, np.float32),
    }
    for name, value in changed.items():
        tensor = weights.get(name) or model.graph.initializer.add()
        tensor.CopyFrom(onnx.numpy_helper.from_array(value, name))
    conv.input[2] = "plain_bias"
    return model


def test_qualify_names_the_region_of_a_regression_that_flips_would_hide(tmp_path):
    model = with_a_lone_witness(with_a_float_bias())
    code, answer = ask("qualify", model, "--from", "ort@1.20.1", "--to", "ort@1.21.0", cwd=tmp_path)
    (change,) = answer["candidates"][0]["changes"]
    assert (code, change["change"]) == (1, "regressed") and "Conv 'second'" in change["detail"]


def test_explain_starts_from_the_wrong_region(tmp_path):
    """The pool comes first and its ties differ too, but that is no fault."""
    onnx.save(with_a_float_bias(), "model.onnx")
    words = ("--on", "ort@1.21.0", "--good", "ort@1.21.0/opt=disable", "--steps", "reduce")
    code, answer = ask("explain", "model.onnx", *words, cwd=tmp_path)
    names = [node["name"] for node in answer["reduced"]["nodes"]]
    assert code == 1 and "second" in names and "pool" not in names


@pytest.mark.parametrize("form", ["int8", "dynamic"])
def test_explain_finds_the_edited_node_of_a_copy(form, tmp_path):
    words = ("--golden", save_cnn("sound.onnx", form), "--on", NEWEST, "--steps", "reduce")
    code, answer = ask("explain", save_cnn("off.onnx", form, bias=0.9), *words, cwd=tmp_path)
    names = [node["name"] for node in answer["reduced"]["nodes"]]
    assert code == 1 and any(name.startswith("second") for name in names) and len(names) <= 5


def test_qualify_does_not_let_one_wrong_region_excuse_another(tmp_path):
    """Every release rounds the ties of the pool wrongly, and only the candidate rounds the bias."""
    model = with_a_float_bias()
    for tensor in model.graph.initializer:
        if tensor.name in ("first_out_q_out_scale", "pool_out_q_out_scale"):
            tensor.CopyFrom(onnx.numpy_helper.from_array(np.float32(1 / 32), tensor.name))
    onnx.save(model, "model.onnx")
    code, answer = ask("qualify", "model.onnx", "--from", "ort@1.20.1", "--to", "ort@1.21.0", cwd=tmp_path)
    (change,) = answer["candidates"][0]["changes"]
    assert (code, change["before"], change["change"]) == (1, "mismatch", "regressed")
    assert "Conv 'second' got worse" in change["detail"]


def test_a_quantised_softmax_with_the_usual_scale_passes():
    graph = """g (float[64, 10] x) => (float[64, 10] y)
        <float s = {0.03}, uint8 z = {128}, float t = {0.003921569}, uint8 zero = {0}> {
        q = QuantizeLinear(x, s, z)  d = DequantizeLinear(q, s, z)  p = Softmax(d)
        r = QuantizeLinear(p, t, zero)  y = DequantizeLinear(r, t, zero) }"""
    onnx.save(text_model(graph), "softmax.onnx")
    (verdict,) = verdicts("softmax.onnx")
    assert (verdict.status, verdict.regions) == ("pass", 3)


def save_text(name, graph):
    onnx.save(text_model(graph), name)
    return name


@pytest.mark.parametrize(
    "ending",
    [
        "m = MatMul(h, eye)  t = Sub(m, c)  n = RandomNormalLike<scale = 0.01>(t)  y = Add(t, n)",
        "q, s, z = DynamicQuantizeLinear(h)  d = DequantizeLinear(q, s, z)  e = Mul(d, tiny)"
        "  t = Sub(h, c)  y = Add(t, e)",
    ],
    ids=["random", "dynamic"],
)
def test_an_error_that_is_small_in_its_region_and_large_at_the_output_is_no_pass(ending):
    def model(name, offset):
        constants = f"float k = {{{offset}}}, float c = {{1000}}, float tiny = {{0.000001}}"
        head = f"g (float[64, 2] x) => (float[64, 2] y) <{constants}, float[2, 2] eye = {{1, 0, 0, 1}}>"
        return save_text(name, f"{head} {{ h = Add(x, k)  {ending} }}")

    (verdict,) = verdicts(model("off.onnx", 1000.15), golden=model("sound.onnx", 1000))
    assert verdict.status == "mismatch"


def test_a_flip_in_a_final_round_is_no_mismatch():
    graph = """g (float[400, 500] x) => (float[400, 500] y)
        <float s = {0.03}, uint8 z = {128}, float k = {255}> {
        q = QuantizeLinear(x, s, z)  d = DequantizeLinear(q, s, z)  a = Add(d, x)
        p = Sigmoid(a)  m = Mul(p, k)  y = Round(m) }"""
    (verdict,) = verdicts(save_text("image.onnx", graph), samples=3)
    assert verdict.status in ("pass", "inconclusive") and not verdict.identical


def test_dropout_that_was_left_on_is_a_mismatch_against_the_original():
    def model(name, training):
        head = "g (float[4, 64] x) => (float[4, 64] y, float[4, 64] z)"
        constants = f"<float r = {{0.5}}, bool t = {{{training}}}>"
        return save_text(name, f"{head} {constants} {{ y = Dropout(x, r, t)  z = Relu(x) }}")

    (verdict,) = verdicts(model("training.onnx", 1), golden=model("sound.onnx", 0))
    assert verdict.status == "mismatch"
