"""A runtime's legal choice of precision is no fault, and a real fault in the same model is still caught."""

import ml_dtypes
import numpy as np
import onnx
import onnx.parser
import pytest
from onnx import numpy_helper

import onnx_matrix
from onnx_matrix import Options, arrays
from support.verdicts import normal

pytestmark = pytest.mark.usefixtures("own_folder")

EXACT, ROUNDING, NEWEST = "ort@1.18.1", "ort@1.20.1", "ort@1.32.0"
WIDTH = 128


def save(path, graph, weights, opset=17):
    imports = f'["": {opset}, "com.microsoft": 1]'
    model = onnx.parser.parse_model(
        f"<ir_version: {10 if opset > 20 else 8}, opset_import: {imports}> {graph}"
    )
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
    onnx.save(model, path)
    return path


def verdicts(model, *cells, **options):
    return [result.verdict for result in onnx_matrix.run(model, cells, Options(**options)).results]


def statuses(model, *cells, **options):
    return [verdict.status for verdict in verdicts(model, *cells, **options)]


def four_bit(path, level=4, bias=1.0, dequantised=False):
    """Two layers with 4-bit weights. The first one's bias fuses with its Gelu, and the second's does not."""
    random = np.random.default_rng(0)
    weights = {"b1": normal(WIDTH) / 4, "b2": normal(WIDTH, seed=1) * np.float32(bias / 4)}
    products = []
    for layer, operand in ((1, "x"), (2, "h")):
        weights[f"s{layer}"] = random.uniform(0.01, 0.03, (WIDTH // 32, WIDTH)).astype(np.float32)
        if dequantised:
            weights[f"w{layer}"] = random.integers(-8, 8, (WIDTH, WIDTH)).astype(ml_dtypes.int4)
            source = f"d{layer} = DequantizeLinear<axis = 0, block_size = 32>(w{layer}, s{layer})"
            products.append(f"{source} p{layer} = MatMul({operand}, d{layer})")
        else:
            weights[f"s{layer}"] = weights[f"s{layer}"].ravel()
            weights[f"w{layer}"] = random.integers(0, 256, (WIDTH, WIDTH // 32, 16), np.uint8)
            sizes = f"K = {WIDTH}, N = {WIDTH}, bits = 4, block_size = 32, accuracy_level = {level}"
            products.append(f"p{layer} = com.microsoft.MatMulNBits<{sizes}>({operand}, w{layer}, s{layer})")
    gelu = "Gelu" if dequantised else "com.microsoft.Gelu"
    nodes = f"{products[0]} a = Add(p1, b1) h = {gelu}(a) {products[1]} y = Add(p2, b2)"
    graph = f"g (float[1,8,{WIDTH}] x) => (float[1,8,{WIDTH}] y) {{ {nodes} }}"
    return save(path, graph, weights, 21 if dequantised else 17)


def test_a_four_bit_model_passes_whether_its_products_round_or_not():
    exact, rounding = verdicts(four_bit("sound.onnx"), EXACT, ROUNDING)
    assert (exact.status, rounding.status) == ("pass", "pass")
    assert exact.regions and exact.largest > 1e-3


def test_the_reference_vouches_for_a_golden_whose_products_round():
    done = onnx_matrix.run(four_bit("sound.onnx"), NEWEST, Options(atol=1e-4))
    (evidence,) = done.evidence.values()
    assert (done.results[0].status, evidence.golden.origin) == ("pass", "checked")


@pytest.mark.parametrize("cell", [EXACT, NEWEST])
def test_a_bias_that_is_off_in_a_four_bit_model_is_a_mismatch_at_its_node(cell):
    (verdict,) = verdicts(four_bit("off.onnx", bias=0.9), cell, golden=four_bit("sound.onnx"))
    assert verdict.status == "mismatch"
    assert [region.tensor for region in verdict.wrong_regions] == ["y"]


def test_an_exact_copy_is_not_blamed_for_a_golden_that_rounds():
    assert statuses(four_bit("exact.onnx", level=0), NEWEST, golden=four_bit("sound.onnx")) == ["pass"]


def test_weights_that_are_dequantised_in_blocks_may_be_fused_into_a_product_that_rounds():
    assert statuses(four_bit("sound.onnx", dequantised=True), NEWEST) == ["pass"]


def test_against_exact_outputs_in_a_file_the_rounding_counts_as_noise():
    x = {"x": normal(1, 8, WIDTH)}
    np.savez("x.npz", **x)
    done = onnx_matrix.run(four_bit("sound.onnx"), EXACT, Options(inputs="x.npz"))
    np.savez("y.npz", y=arrays.load_tensor(done.results[0].outcome.outputs[0]["y"], done.blobs))
    (verdict,) = verdicts("sound.onnx", NEWEST, inputs="x.npz", golden="y.npz")
    assert verdict.reason == "within-noise" and "atol" not in verdict.detail


@pytest.mark.parametrize(
    ("nodes", "quiet", "louder"),
    [
        ("y = Sigmoid(t)", -18, -13),
        ("u = Tanh(t) y = Add(u, one)", -9, -7),
        ('y = Gelu<approximate = "tanh">(t)', -7, -5),
    ],
)
def test_the_tail_of_a_saturating_function_passes_and_a_slightly_louder_copy_does_not(nodes, quiet, louder):
    graph = f"g (float[256] x) => (float[256] y) <float one = {{1}}> {{ t = Add(x, shift) {nodes} }}"
    np.savez("x.npz", x=normal(256))
    for name, shift in (("quiet.onnx", quiet), ("louder.onnx", louder)):
        save(name, graph, {"shift": np.float32([shift])}, opset=20)
    assert statuses("quiet.onnx", ROUNDING, NEWEST, inputs="x.npz") == ["pass", "pass"]
    assert statuses("louder.onnx", NEWEST, inputs="x.npz", golden="quiet.onnx") == ["mismatch"]


@pytest.mark.slow
def test_float16_sums_on_arm64_are_noise_and_the_bias_that_a_depthwise_conv_loses_is_not():
    """onnxruntime issue 18992, in 1.15.0 to 1.18.1."""
    weights = {
        "wide": normal(32, 256, 3, 3) / 48,
        "depthwise": 1 + normal(32, 1, 1, 1, seed=1) / 8,
        "bias": normal(32, seed=2) / 4,
    }
    nodes = "t = Conv<pads = [1, 1, 1, 1]>(x, wide) y = Conv<group = 32>(t, depthwise, bias)"
    graph = f"g (float16[1,256,4,4] x) => (float16[1,32,4,4] y) {{ {nodes} }}"
    save("block.onnx", graph, {name: array.astype(np.float16) for name, array in weights.items()})
    lost, summed = verdicts("block.onnx", "ort@1.18.1/arm64", "ort@1.21.0/arm64")
    assert (lost.status, summed.reason) == ("mismatch", "within-noise")
