import json
import pickle
import shutil
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st
from polygraphy.comparator import IterationResult, RunResults
from polygraphy.json import save_json

from onnx_matrix import arrays, storage
from onnx_matrix.cases.files.reader import read_outputs
from onnx_matrix.errors import InputError
from support import read_case, text_model, write_case

MODEL = text_model("g (float[b, 3] x, int64[1] n) => (float[b, 3] y) { y = Relu(x) }")
X, N = np.float32([[5, 6, 7], [9, 10, 11]]), np.int64([7])
SAMPLE = {"x": X, "n": N}
PLAIN = {"x": X.tolist(), "n": [7]}


@pytest.fixture(autouse=True)
def _in_a_folder_with_the_model(tmp_path, monkeypatch, empty_cache):
    monkeypatch.chdir(tmp_path)
    onnx.save(MODEL, "m.onnx")


def stored(**named):
    return {name: arrays.store(item, storage.cached_blobs()) for name, item in named.items()}


def read(*specs, **source):
    return [data_set.inputs for data_set in read_case("m.onnx", inputs=specs, **source).data_sets]


def written(name, text, encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return name


WRITERS = {
    "a.npz": lambda name: np.savez(name, **SAMPLE),
    "packed.npz": lambda name: np.savez_compressed(name, n=N.astype(">i8"), x=np.asfortranarray(X)),
    "unnamed.npz": lambda name: np.savez(name, X, N),
    "a.safetensors": lambda name: safetensors.numpy.save_file(SAMPLE, name),
    "polygraphy.json": lambda name: save_json([SAMPLE], name),
    "plain.json": lambda name: written(name, json.dumps(PLAIN)),
    "a=b данные.JSON": lambda name: written(
        name, json.dumps(PLAIN, indent=1).replace("\n", "\r\n"), "utf-16"
    ),
    "typed.json": lambda name: written(name, json.dumps({"X": X.tolist(), "n": "7"}), "utf-8-sig"),
    "folder": lambda name: write_case(name, MODEL, [X, N]),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_inputs(name):
    WRITERS[name](name)
    assert read(name) == [stored(**SAMPLE)]


@pytest.mark.parametrize("name", [name for name in WRITERS if name != "folder"])
def test_a_cut_file_is_an_input_error(name):
    WRITERS[name](name)
    whole = Path(name).read_bytes().rstrip()
    for size in range(0, len(whole) - 2, 11):
        Path(name).write_bytes(whole[:size])
        with pytest.raises(InputError):
            read(name)


def test_single_values_are_put_together_into_samples():
    np.save("x.npy", X)
    np.save("other.npy", X + 1)
    onnx.save_tensor(onnx.numpy_helper.from_array(N, "n"), "count.pb")
    assert read("x.npy", "x=other.npy", "count.pb", "count.pb") == [stored(x=X, n=N), stored(x=X + 1, n=N)]
    with pytest.raises(InputError, match="2 for 'x', 1 for 'n'"):
        read("x.npy", "x=other.npy", "count.pb")
    with pytest.raises(InputError, match=r"Write NAME=other\.npy"):
        read("other.npy")


def test_several_samples_in_one_file_and_in_many():
    save_json([SAMPLE, {"x": X[:1], "n": N}], "two.json")
    np.savez("one.npz", **SAMPLE)
    assert read("two.json", "one.npz") == [stored(**SAMPLE), stored(x=X[:1], n=N), stored(**SAMPLE)]


@pytest.mark.parametrize("name", ["a.pkl", "objects.npy", "torch.json"])
def test_pickles_need_permission(name):
    Path("a.pkl").write_bytes(pickle.dumps(SAMPLE))
    np.save("objects.npy", SAMPLE)
    # Written by Polygraphy's save_json from a slice of a torch 2.13 tensor.
    shutil.copy(Path(__file__).parent / "data" / "polygraphy_torch_inputs.json", "torch.json")
    with pytest.raises(InputError, match="--allow-pickle"):
        read(name)
    assert read(name, allow_pickle=True) == [stored(**SAMPLE)]


def test_a_cast_that_changes_nothing_is_done_and_mentioned():
    np.savez("a.npz", x=X.astype(float), n=N.astype(np.int32))
    case = read_case("m.onnx", inputs=("a.npz",))
    assert case.data_sets[0].inputs == stored(**SAMPLE)
    assert case.notes[0] == "'x' was cast from float64 to float32; no value changed." and len(case.notes) == 2


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        ({"xs": X, "n": N}, r"Did you mean 'x'\? The model expects x: float32\[b, 3\]; n: int64\[1\]"),
        ({"x": X}, "no value for 'n'"),
        ({"x": X.T, "n": N}, r"'x' is float32\[3, 2\]. The model expects x: float32\[b, 3\]"),
        ({"x": X[0], "n": N}, "Add the leading axis"),
        ({"x": X + np.float64(0.1), "n": N}, "float32 cannot hold its value 5.1"),
        ({"x": X, "n": np.array(["7"])}, "not int64"),
    ],
)
def test_a_misfit_says_what_the_model_expects(sample, message):
    np.savez("a.npz", **sample)
    with pytest.raises(InputError, match=message):
        read("a.npz")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"n": [1], "n": [1]}', "'n' twice"),
        ('{"n": [1], "N": [2]}', "'n' twice"),
        ('{"n": [1.5]}', "1.5, which int64 cannot"),
        ('{"n": [9007199254740993.0]}', "int64 cannot"),
        ('{"n": [9223372036854775808]}', "int64 cannot"),
        ('{"x": [[1e39, 0, 0]]}', "float32 cannot"),
        ('{"x": [[1e999, 0, 0]]}', "no float type"),
        ('{"x": [[1, 2, 3], [1]]}', "different lengths"),
        ('{"x": [[null, 2, 3]]}', "null, which is not a number"),
        ('{"x": [[1, 2, 3]],\n}', "line"),
        ("[" * 100_000, "nested too deeply"),
        ("[]", "does not say which input"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_json_is_explained(text, message):
    with pytest.raises(InputError, match=message):
        read(written("a.json", text))


def test_decimal_text_rounds_and_integers_stay_exact():
    text = '{"x": [[0.1, NaN, "-Infinity"]], "n": [9007199254740993]}'
    assert read(written("a.json", text)) == [
        stored(x=np.float32([[0.1, np.nan, -np.inf]]), n=np.int64([2**53 + 1]))
    ]


def test_json_has_strings_sequences_maps_and_optionals():
    ports = "string[2] t, seq(int32[k]) s, map(int64, float[]) m, optional(float[1]) o"
    onnx.save(text_model(f"g ({ports}) => (string[2] y) {{ y = Identity(t) }}"), "m.onnx")
    text = '{"t": ["é", ""], "s": [[1], [2, 3]], "m": {"10": 0.5, "2": 1}, "o": null}'
    members = [np.int32([1]), np.int32([2, 3])]
    wanted = stored(t=np.array(["é", ""]), s=members, m={2: np.float32(1), 10: np.float32(0.5)}, o=None)
    assert read(written("a.json", text)) == [wanted]


def test_bfloat16_is_read_from_numpy_and_safetensors():
    onnx.save(text_model("g (bfloat16[2, 3] x) => (bfloat16[2, 3] y) { y = Identity(x) }"), "m.onnx")
    x = X.astype(ml_dtypes.bfloat16)
    np.save("a.npy", x)
    safetensors.numpy.save_file({"x": x}, "a.safetensors")
    assert read("a.npy", "a.safetensors") == [stored(x=x)] * 2


LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3)
KEYS = st.sampled_from(["x", "n", "polygraphy_class", "lst", "array", "arr_0"])


@settings(max_examples=25)
@given(st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner)))
def check_any_json(content):
    try:
        samples = read(written("a.json", json.dumps(content)))
    except InputError as error:
        assert "a.json" in error.message
    else:
        assert samples and all(sample["x"].shape[1] == 3 for sample in samples)


def test_any_json_fits_or_is_an_input_error():
    check_any_json()


def outputs_in(path):
    np.savez("in.npz", **SAMPLE)
    return read_outputs(
        Path(path), read_case("m.onnx", inputs=("in.npz",)).model, storage.cached_blobs(), False
    )


def test_polygraphys_results_are_a_golden_if_its_runners_agree():
    def save(*firsts):
        runs = [[IterationResult({"y": first}), IterationResult({"y": X[:1]})] for first in firsts]
        RunResults([(f"runner{number}", run) for number, run in enumerate(runs)]).save("out.json")

    save(X, X)
    assert outputs_in("out.json") == (stored(y=X), stored(y=X[:1]))
    save(X, X + 1)
    with pytest.raises(InputError, match="runner0, runner1"):
        outputs_in("out.json")


def test_outputs_are_never_cast_and_must_be_the_models():
    np.savez("wide.npz", y=X.astype(float))
    assert outputs_in("wide.npz") == (stored(y=X.astype(float)),)
    assert outputs_in(write_case("case", MODEL, [X, N], [X.astype(np.float16)]))[0]["y"].dtype == "float16"
    assert outputs_in(written("plain.json", json.dumps({"y": X.tolist()}))) == (stored(y=X),)
    with pytest.raises(InputError, match="no value for 'y'"):
        outputs_in(written("none.json", "{}"))
    with pytest.raises(InputError, match="not an output"):
        outputs_in(written("more.json", '{"y": [[1, 2, 3]], "z": 1}'))
