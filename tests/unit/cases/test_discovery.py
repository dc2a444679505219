from pathlib import Path

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from onnx_matrix.cases import discovery
from onnx_matrix.errors import UsageError
from support import text_model, write_case

MODEL = text_model("g (float[2] x) => (float[2] y) { y = Relu(x) }")
X = np.float32([1, 2])
LITTER = ["._net.onnx", ".DS_Store", "README.md", "LICENSE", "Thumbs.db", "net.onnx~"]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def put(*names, content=b"\0\5\x16\7"):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)


def put_models(*names):
    put(*names, content=MODEL.SerializeToString())


def as_the_shell_lists(folder):
    return sorted(map(str, Path(folder).iterdir()))


def test_litter_is_passed_over_in_a_folder_a_glob_and_a_shells_list():
    put_models("all/net.onnx")
    put(*(f"all/{name}" for name in LITTER), "all/__MACOSX/test_data_set_0/._input_0.pb")
    alone = ([Path("all/net.onnx")], [])
    assert discovery.search_words(as_the_shell_lists("all")) == alone
    put_models("all/.ipynb_checkpoints/model.onnx")
    assert discovery.search("all", Path()) == discovery.search("all/*", Path()) == alone


def test_a_case_can_be_called_as_prose_is():
    put_models("all/license.onnx", "all/notice/model.onnx")
    assert discovery.expand("all", Path()) == [Path("all/license.onnx"), Path("all/notice")]


def test_what_else_a_shells_list_holds_is_handed_on_to_be_named():
    put_models("all/net.onnx", "all/odd.bin")
    put("all/batch.npz", "all/docs/plot.png")
    cases, others = discovery.search_words(as_the_shell_lists("all"))
    assert [path.name for path in cases] == ["net.onnx", "odd.bin"]
    assert [path.name for path in others] == ["batch.npz", "docs"]


def test_a_file_that_was_picked_out_is_never_passed_over():
    put_models("a.onnx", "b.onnx")
    put("batch.npz", "README.md")
    assert discovery.search_words(["a.onnx", "batch.npz"])[0] == [Path("a.onnx"), Path("batch.npz")]
    assert discovery.search_words(["README.md"])[0] == [Path("README.md")]
    with pytest.raises(UsageError, match="does not exist"):
        discovery.search_words(["a.onnx", "gone.md"])


def test_a_case_folder_is_found_in_any_letter_case_and_beside_litter():
    folder = write_case(Path("all/case"), MODEL, [X])
    (folder / "model.onnx").rename(folder / "Net.ONNX")
    (folder / "test_data_set_0").rename(folder / "Test_Data_Set_0")
    put("all/case/._Net.ONNX")
    assert discovery.expand("all", Path()) == [folder] and discovery.model_in(folder) == folder / "Net.ONNX"


def test_data_sets_beside_several_models_are_refused():
    folder = write_case(Path("all/case"), MODEL, [X])
    (folder / "model.onnx").rename(folder / "a.onnx")
    put_models("all/case/b.onnx")
    with pytest.raises(UsageError, match="several models"):
        discovery.expand("all", Path())


def test_models_as_text_are_found_among_other_text():
    put("all/config.json", "all/config.pbtxt", content=b"{}")
    for name in ("a.onnx", "a.json", "b.textproto"):
        onnx.save(MODEL, f"all/{name}")
    onnx.save_tensor(onnx.numpy_helper.from_array(X, "x"), "all/x.pb")
    assert [path.name for path in discovery.expand("all", Path())] == ["a.onnx", "b.textproto"]


def test_a_folder_with_only_an_archive_says_so():
    put("all/case.tar.gz")
    with pytest.raises(UsageError, match="unpack"):
        discovery.expand("all", Path())


@pytest.mark.parametrize("name", ["all/caf\udce9.onnx", "all/caf\udce9/model.onnx"])
def test_a_case_whose_name_is_not_text_is_refused(name):
    try:
        put_models(name)
    except OSError:
        pytest.skip("this file system takes only names that are text")
    with pytest.raises(UsageError, match="not valid text"):
        discovery.expand("all", Path())


NAMES = st.sampled_from(["net", "net#2", "net#3", "a/net", "a/net#2", "b/net", "Net"])


@given(st.lists(NAMES, max_size=6), st.sets(NAMES))
def test_no_two_cases_share_a_name(stems, taken):
    names = discovery.unique_names([Path(f"/m/{stem}.onnx") for stem in stems], taken)
    assert len({*names, *taken}) == len(stems) + len(taken)


def test_paths_and_patterns_find_cases(tmp_path):
    for name in ("all/one", "all/two [v2]"):
        write_case(tmp_path / name, MODEL, [X])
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


def test_a_conversion_beside_its_original_is_a_case_that_keeps_its_suffix():
    put_models("all/net.onnx")
    put("all/net.ort", "all/model.ort")
    assert discovery.unique_names(discovery.expand("all", Path())) == ["model", "net", "net.ort"]


def test_a_conversion_is_a_case_folders_model_only_where_there_is_no_other():
    folder = write_case("case", MODEL, [X])
    put("case/model.ort")
    (folder / "model.onnx").rename(folder / "net.onnx")
    assert discovery.model_in(folder).name == "net.onnx"
    (folder / "net.onnx").unlink()
    assert discovery.model_in(folder).name == "model.ort"
