"""What the host knows of TVM, OpenVINO and TensorRT, and the adapters' parts that need no runtime."""

import sys

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper

from onnx_matrix import runtimes
from onnx_matrix.cell import Build, Cell
from onnx_matrix.execution.local import LocalRunner
from onnx_matrix.packages import pypi
from onnx_matrix.packages.pypi import wheels
from onnx_matrix.platforms import gpu
from onnx_matrix.runtimes import RUNTIMES, BugFacts
from onnx_matrix.worker.adapters import model_file, packed_types
from onnx_matrix.worker.codec import Raw
from support import ROOT
from support.runtime_checks import PLAIN, run

CELLS = [
    Cell("tvm", "0.26.0"),
    Cell("tvm", "0.26.0", cuda=True),
    Cell("openvino", "2025.4.1"),
    Cell("tensorrt", "10.8.0.43", cuda=True),
]


def trt(version, build=None, **options):
    return Cell("tensorrt", version, cuda=True, build=build).with_options(**options)


@pytest.mark.parametrize("cell", CELLS, ids=str)
def test_a_bug_report_has_the_facts_under_its_projects_headings(cell):
    ran = {"version": "9.9.9", "system": "Linux 6", "python": "3.11.1"}
    facts = BugFacts(cell, "<what>", "<steps>", "<expected>", "<actual>", ran, (), "<latest>", "<others>")
    text = "\n".join(body for _, body in RUNTIMES[cell.runtime].issue(facts))
    for part in ("<what>", "<steps>", "<expected>", "<actual>", "<latest>", "<others>", "9.9.9", "Linux 6"):
        assert part in text


@pytest.mark.parametrize("cell", CELLS, ids=str)
def test_every_choice_gives_a_script_that_defines_run(cell):
    runtime = RUNTIMES[cell.runtime]
    variants = [{option.name: choice} for option in runtime.options for choice in option.choices]
    for options in [{}, *variants]:
        names = {}
        exec(runtime.script(cell.with_options(**options)), names)
        assert names["run"].__code__.co_varnames[:2] == ("model_path", "feeds")


@pytest.mark.parametrize(
    ("cell", "pins"),
    [
        (Cell("tvm", "0.25.0.post1"), ["apache-tvm-ffi==0.1.12"]),
        (
            Cell("tvm", "w", build=Build("w", wheel="a/apache_tvm-0.25.0-py3-none-any.whl")),
            ["apache-tvm-ffi==0.1.12"],
        ),
        (Cell("tvm", "w", build=Build("w", wheel="a/apache_tvm-0.25.dev9-py3-none-any.whl")), []),
        (Cell("tvm", "0.99.0"), []),
    ],
)
def test_ffi_is_pinned_only_for_known_tvm_releases(cell, pins):
    assert [name for name in runtimes.requirements_of(cell).also if "ffi" in name] == pins


def test_openvino_opts_out_of_telemetry_in_someones_own_interpreter():
    requirements = runtimes.requirements_of(
        Cell("openvino", "own", build=Build("own", python=sys.executable))
    )
    assert dict(requirements.env) == {"CI": "true", "OPENVINO_TELEMETRY_OPTOUT": "1"}


@pytest.mark.parametrize(
    ("cell", "package", "libraries", "from_nvidia"),
    [
        (trt("8.6.1"), "tensorrt-bindings", ["tensorrt-libs==8.6.1"], True),
        (trt("10.8.0.43"), "tensorrt-cu12-bindings", ["tensorrt-cu12-libs==10.8.0.43"], False),
        (
            trt("11.4.0.106", toolkit="13"),
            "tensorrt-cu13-bindings",
            ["tensorrt-cu13-libs==11.4.0.106"],
            False,
        ),
        (
            trt("w", Build("w", wheel="tensorrt-10.9.0.34-cp311-none-any.whl")),
            "tensorrt-cu12-bindings",
            [],
            False,
        ),
    ],
)
def test_tensorrt_names_its_bindings_and_matching_libraries(cell, package, libraries, from_nvidia):
    requirements = runtimes.requirements_of(cell)
    assert requirements.package == package and package in runtimes.listed_packages(cell.at("latest"))
    assert [name for name in requirements.also if "-libs" in name] == libraries
    assert bool(requirements.extra_index) == from_nvidia


@pytest.mark.parametrize("cell", [trt("8.6.1"), trt("10.8.0.43", via="docker"), CELLS[1]], ids=str)
def test_without_a_gpu_nothing_is_fetched(cell, monkeypatch, empty_cache, tmp_path):
    fetched = []
    monkeypatch.setattr(gpu, "_ask_the_driver", lambda: {"error": None})
    monkeypatch.setattr(wheels, "install", lambda *what: fetched.append(what))
    monkeypatch.setattr(pypi, "releases", lambda *what, **how: fetched.append(what))
    runner = LocalRunner()
    outcome = run(runner, cell, PLAIN.case(tmp_path))
    runner.close()
    assert (outcome.state, outcome.reason, fetched) == ("unavailable", "no-gpu", [])


@given(st.dictionaries(st.text(min_size=1, max_size=200), st.integers(1, 24), max_size=4))
def test_output_types_are_read_as_onnx_wrote_them(tmp_path_factory, types):
    outputs = [helper.make_tensor_value_info(name, kind, [2, "N"]) for name, kind in types.items()]
    inputs = [helper.make_tensor_value_info("in", TensorProto.BOOL, [])]
    weights = [numpy_helper.from_array(np.ones(300), "w")]
    path = tmp_path_factory.getbasetemp() / "types.onnx"
    path.write_bytes(
        helper.make_model(helper.make_graph([], "g", inputs, outputs, weights)).SerializeToString()
    )
    assert model_file.output_types(str(path)) == types


@given(st.lists(st.integers(0, 15), max_size=9))
def test_narrow_types_are_packed_as_onnx_packs_them(values):
    bits = np.array(values, np.uint8)
    data = packed_types.packed(Raw("uint4", bits)).tobytes()
    assert data == numpy_helper.from_array(bits.astype(ml_dtypes.uint4)).raw_data
    assert packed_types.unpacked("uint4", bits.shape, data).bits.tolist() == values


def test_the_manual_has_every_option():
    manual = (ROOT / "docs" / "runtimes.md").read_text()
    for runtime in RUNTIMES.values():
        section = manual.partition(f"\n## {runtime.title}\n")[2].partition("\n## ")[0]
        assert section, runtime.title
        assert [option.name for option in runtime.options if f"`{option.name}=`" not in section] == []
