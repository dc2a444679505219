import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from onnx_matrix import arrays, storage
from onnx_matrix.cases import discovery
from onnx_matrix.cases.files import layout, pb_files
from onnx_matrix.errors import InputError, StoredFileError, UsageError
from onnx_matrix.values import DTYPES, byte_size
from support import CASES, read_case, text_model, write_case

MODEL = text_model("g (float[2] a, float[2] b) => (float[2] y) { y = Sub(a, b) }")
A, B = np.float32([1, 2]), np.float32([3, 5])


@pytest.fixture
def blobs(empty_cache):
    return storage.cached_blobs()


@pytest.mark.parametrize("number", DTYPES, ids=DTYPES.values())
def test_pb_files_agree_with_onnx_for_every_type(tmp_path, blobs, number):
    dtype = arrays.numpy_dtype(DTYPES[number])
    array = (
        np.array([*"aé", "", "b", "c"], object)
        if dtype.hasobject
        else np.array([1, 2, -1, 1, 4]).astype(dtype)
    )
    array = np.abs([1, 2, 4, 8, 1]).astype(dtype) if "e8m0" in dtype.name else array
    wanted, path = arrays.store(array, blobs), tmp_path / "t.pb"
    for tensor in (numpy_helper.from_array(array, "t"), helper.make_tensor("t", number, [5], array)):
        onnx.save_tensor(tensor, path)
        assert pb_files.read(path, "tensor", blobs) == ("t", wanted)
    pb_files.write(path, "t", wanted, "tensor", blobs)
    assert arrays.store(numpy_helper.to_array(onnx.load_tensor(path)), blobs) == wanted


@pytest.mark.parametrize(
    ("kind", "item", "writer"),
    [
        ("sequence", [A, B], numpy_helper.from_list),
        ("sequence", [], numpy_helper.from_list),
        ("optional", A, numpy_helper.from_optional),
        ("optional", [A], numpy_helper.from_optional),
        ("optional", None, numpy_helper.from_optional),
        ("map", {np.int64(7): A, np.int64(-1): B}, numpy_helper.from_dict),
    ],
)
def test_containers_are_read_from_onnx_and_written_back(tmp_path, blobs, kind, item, writer):
    path, wanted = tmp_path / "c.pb", arrays.store(item, blobs)
    path.write_bytes(writer(item, "c").SerializeToString())
    assert pb_files.read(path, kind, blobs) == ("c", wanted)
    pb_files.write(path, "c", wanted, kind, blobs)
    assert pb_files.read(path, kind, blobs) == ("c", wanted)


def test_a_cut_tensor_is_refused_and_a_tensor_is_no_sequence(tmp_path, blobs):
    path, whole = tmp_path / "t.pb", numpy_helper.from_array(A, "t").SerializeToString()
    for kind, data in [("sequence", whole), *(("tensor", whole[:size]) for size in range(len(whole)))]:
        path.write_bytes(data)
        with pytest.raises(InputError, match="truncated or is not"):
            pb_files.read(path, kind, blobs)


def test_a_large_tensor_is_read_and_written_in_pieces(tmp_path, blobs):
    array = np.arange(4_000_000, dtype=np.float32)
    onnx.save_tensor(numpy_helper.from_array(array, "y"), tmp_path / "in.pb")
    tracemalloc.start()
    _, value = pb_files.read(tmp_path / "in.pb", "tensor", blobs)
    pb_files.write(tmp_path / "out.pb", "y", value, "tensor", blobs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < array.nbytes / 4 and byte_size({"y": value}) == array.nbytes
    assert (tmp_path / "out.pb").read_bytes() == (tmp_path / "in.pb").read_bytes()


def test_chunks_cover_a_tensor_and_notice_a_short_blob(blobs):
    value = arrays.store(np.arange(10), blobs)
    assert [chunk.tolist() for chunk in arrays.chunks(value, blobs, 6)] == [[0, 1, 2, 3, 4, 5], [6, 7, 8, 9]]
    blobs.path(value.blob).write_bytes(b"short")
    for read in (lambda: list(arrays.chunks(value, blobs, 6)), lambda: arrays.load(value, blobs)):
        with pytest.raises(StoredFileError):
            read()


def test_small_case_folders_load_without_the_heavy_imports(empty_cache):
    program = f"""
import pathlib, sys
from onnx_matrix import storage
from onnx_matrix.graph import onnx_modules
onnx_modules.allow_shortcut()
from onnx_matrix.cases import CaseSource, loader
for path in filter(pathlib.Path.is_dir, pathlib.Path({str(CASES)!r}).iterdir()):
    loader.load(CaseSource("case", str(path)), storage.cached_blobs())
print(sorted(sys.modules.keys() & {{"numpy", "onnx", "ml_dtypes", "json"}}))"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "['json']"


def test_a_case_survives_being_written(tmp_path, blobs):
    for number in (10, 2):
        folder = write_case(tmp_path / "case", MODEL, [A * number, B], [A - B], number)
    (folder / "data.json").write_text('{"ATOL": "1e-3", "model_name": "x"}', encoding="utf-16")
    case = read_case(folder)
    assert [data.name[14:] for data in case.data_sets] == ["2", "10"] and case.tolerance == (1e-3, 0)
    layout.write_case(case, tmp_path / "copy", blobs)
    copy = read_case(tmp_path / "copy")
    assert (copy.model.digest, copy.tolerance) == (case.model.digest, case.tolerance)
    assert [(d.inputs, d.expected) for d in copy.data_sets] == [
        (d.inputs, d.expected) for d in case.data_sets
    ]


def save_inputs(folder, *named):
    for number, (name, array) in enumerate(named):
        onnx.save_tensor(numpy_helper.from_array(array, name), folder / f"test_data_set_0/input_{number}.pb")


def test_names_in_files_are_believed_over_numbers(tmp_path, blobs):
    save_inputs(write_case(tmp_path, MODEL, []), ("b", B), ("a", A))
    assert read_case(tmp_path).data_sets[0].inputs["a"] == arrays.store(A, blobs)


@pytest.mark.parametrize(
    ("named", "said"),
    [
        ([("a", A)], r"input_1.pb for b: float32\[2\]"),
        ([("a", A), ("c", B)], "'c', which is not an input"),
        ([("b", A), ("", B)], "two files for 'b'"),
        ([("a", A[:1]), ("b", B)], r"expects a: float32\[2\]"),
        ([("a", np.array([0.1, 1])), ("b", B)], "Save it as float32"),
    ],
)
def test_inputs_that_do_not_fit_are_refused(tmp_path, blobs, named, said):
    save_inputs(write_case(tmp_path, MODEL, []), *named)
    with pytest.raises(InputError, match=said):
        read_case(tmp_path)


def test_outputs_in_only_some_data_sets_are_refused(tmp_path, blobs):
    write_case(tmp_path, MODEL, [A, B], [A])
    with pytest.raises(InputError, match="test_data_set_1 has no output files"):
        read_case(write_case(tmp_path, MODEL, [A, B], data_set=1))


@pytest.mark.parametrize(
    "text", ['{"atol": 1, "atol": 2}', '{"atol": -1}', '{"rtol": NaN}', '{"atol": true}', "[]", "{"]
)
def test_a_bad_tolerance_is_refused(tmp_path, text):
    (tmp_path / "data.json").write_text(text)
    with pytest.raises(InputError, match=r"data\.json"):
        layout.read_tolerance(tmp_path)


def test_paths_and_patterns_find_cases(tmp_path):
    for name in ("all/one", "all/two [v2]"):
        write_case(tmp_path / name, MODEL, [A, B])
    (tmp_path / "all/notes.txt").touch()
    both = [tmp_path / "all/one", tmp_path / "all/two [v2]"]
    assert discovery.expand("all", tmp_path) == discovery.expand("all/*", tmp_path) == both
    assert discovery.expand("all/two [v2]", tmp_path) == both[1:]
    with pytest.raises(UsageError, match="Did you mean 'one'"):
        discovery.expand("all/onee", tmp_path)
    with pytest.raises(UsageError, match="names no case"):
        discovery.expand("*.onnx", tmp_path)


def test_names_take_as_much_path_as_tells_them_apart():
    paths = [Path(text) for text in ("/m/a/model.onnx", "/m/b/model.onnx", "/m/net.onnx", "/m/net.onnx")]
    assert discovery.unique_names(paths) == ["a/model", "b/model", "net", "net#2"]
