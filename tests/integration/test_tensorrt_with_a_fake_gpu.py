"""The TensorRT adapter in a real worker, against each release's real bindings and a fake device."""

import platform
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from onnx_matrix.execution import Request
from onnx_matrix.execution.pool import setup_of
from onnx_matrix.platforms import gpu
from support import read_case, text_model, write_case
from support.fake_tensorrt import RELEASES, TOOLS, fake_gpu
from support.runtime_checks import (
    PLAIN,
    SAMPLES,
    UNKNOWN_OPERATOR,
    Sample,
    assert_exact,
    floats,
    ints,
    run,
    run_script,
)

pytestmark = pytest.mark.skipif(
    (platform.system(), platform.machine()) != ("Linux", "x86_64") or not all(map(shutil.which, TOOLS)),
    reason="the stand-in libraries need x86-64 Linux, gcc and binutils",
)


@pytest.fixture(scope="module", params=RELEASES)
def installed(request, tmp_path_factory):
    return fake_gpu(request.param, tmp_path_factory.mktemp("tensorrt"))


@pytest.fixture
def fake(installed, monkeypatch):
    monkeypatch.setattr(gpu, "probe", lambda: {"gpu": "fake", "driver": "none"})
    installed.reset()
    yield installed
    assert len(installed.events("take")) == len(installed.events("give")), "device memory or a stream leaked"


@pytest.mark.parametrize("name", [name for name in SAMPLES if name != "bfloat16"])
def test_outputs_are_exact(fake, runner, tmp_path, name):
    case = SAMPLES[name].case(tmp_path)
    outcome = run(runner, fake.cell(), case)
    assert_exact(outcome, case)
    assert (outcome.ran["version"], outcome.ran["precision"]) == (fake.version, "float32")
    assert fake.events("take")


@pytest.mark.parametrize("installed", RELEASES[1:], indirect=True)
def test_bfloat16_travels_as_bits(fake, runner, tmp_path):
    case = SAMPLES["bfloat16"].case(tmp_path)
    assert_exact(run(runner, fake.cell(), case), case)


def test_an_engine_is_built_for_each_change_of_shape_and_for_each_repeat(fake, runner, tmp_path):
    case = SAMPLES["changing shapes"].case(tmp_path)
    run(runner, fake.cell(), case)
    assert fake.events("build") == [{"flags": [], "pools": {}, "level": 3, "threads": 1}] * 2
    run(runner, fake.cell(), case)
    assert len(fake.events("build")) == 4


def test_the_runs_of_one_engine_share_its_context(fake, runner, tmp_path):
    case = PLAIN.case(tmp_path)
    case = replace(case, data_sets=case.data_sets[:1] * 3)
    assert_exact(run(runner, fake.cell(), case), case)
    assert len(fake.events("context")) == 1


def test_a_timed_job_builds_once_and_takes_no_more_device_memory_than_one_run(fake, runner, tmp_path):
    case = PLAIN.case(tmp_path)
    worker = runner.workers.take(runner.workers.prepare(setup_of(fake.cell())), fake.cell())
    fake.reset()
    worker.start_timed(Request(fake.cell(), case, kind="timed"), 60)
    taken = len(fake.events("take"))
    assert worker.steer({"kind": "turn", "data_set": 0, "seconds": 0}, 60)["seconds"]
    assert (len(fake.events("build")), len(fake.events("take"))) == (1, taken)
    assert worker.steer({"kind": "stop"}, 60).state == "ok"
    worker.close()


def test_options_reach_the_builder(fake, runner, tmp_path):
    case = PLAIN.case(tmp_path)
    run(runner, fake.cell(), case)  # a new worker's smoke test builds an engine too
    fake.reset()
    cell = fake.cell(opt="0", workspace="64", threads="2", precision="tf32")
    assert run(runner, cell, case).ran["precision"] == "tf32"
    assert fake.events("build") == [
        {"flags": ["TF32"], "pools": {"WORKSPACE": 64 << 20}, "level": 0, "threads": 2}
    ]


@pytest.mark.parametrize(
    ("asked", "used", "majors"), [("fp16", "float16", ("8", "10")), ("bf16", "bfloat16", ("10",))]
)
def test_a_lower_precision_is_used_or_refused_with_a_remedy(fake, runner, tmp_path, asked, used, majors):
    outcome = run(runner, fake.cell(precision=asked), PLAIN.case(tmp_path))
    major = fake.version.partition(".")[0]
    if major in majors:
        assert outcome.ran["precision"] == used
        assert fake.events("build")[0]["flags"] == [asked.upper()]
    else:
        assert (outcome.state, outcome.reason) == ("unavailable", "no-such-option")
        assert ("convert the model" if major == "11" else "needs TensorRT 10") in outcome.detail


def test_a_quantised_model_builds(fake, runner, tmp_path):
    graph = "g (float[2] x) => (int8[2] y) <float s = {0.5}, int8 z = {0}> { y = QuantizeLinear(x, s, z) }"
    case = Sample(graph, [([floats(1, -2)], [np.array([2, -4], np.int8)])]).case(tmp_path)
    assert_exact(run(runner, fake.cell(), case), case)


@pytest.mark.parametrize("installed", RELEASES[1:], indirect=True)
def test_an_fp8_model_gets_a_strongly_typed_network_and_no_precision_flag(fake, runner, tmp_path):
    graph = """g (float[2] x) => (float[2] y) <float s = {0.5}, float8e4m3fn z = {0}> {
        q = QuantizeLinear(x, s, z) y = DequantizeLinear(q, s, z) }"""
    case = read_case(
        write_case(tmp_path / "case", text_model(graph, 19, 9), [floats(1.01, -2)], [floats(1, -2)])
    )
    assert_exact(run(runner, fake.cell(), case), case)
    assert run(runner, fake.cell(precision="fp16"), case).reason == "no-such-option"
    assert [build["flags"] for build in fake.events("build")] == [[]]
    fake.reset("script")
    assert run_script([fake.python], fake.cell(), case, tmp_path) == case.data_sets[0].expected


def test_int64_beyond_int32_is_refused_only_where_it_would_be_cut(fake, runner, tmp_path):
    case = Sample(SAMPLES["int64"].graph, [([ints(2**40, 1)], [ints(2**41, 2)])]).case(tmp_path)
    outcome = run(runner, fake.cell(), case)
    if fake.version == "8.6.1":
        assert outcome.state == "unsupported" and "does not fit int32" in outcome.detail
    else:
        assert_exact(outcome, case)


@pytest.mark.parametrize(
    ("sample", "words"),
    [
        (UNKNOWN_OPERATOR, "Plugin not found"),
        (
            Sample("g (double[1] x) => (float[1] y) { y = Cast<to=1>(x) }", [([np.ones(1)], [])]),
            "float64 input",
        ),
        (Sample("g (float[1] x) => (double[1] y) { y = Cast<to=11>(x) }", [([floats(1)], [])]), "no float64"),
    ],
)
def test_what_it_lacks_is_unsupported(fake, runner, tmp_path, sample, words):
    outcome = run(runner, fake.cell(), sample.case(tmp_path))
    assert outcome.state == "unsupported" and words in outcome.detail


@pytest.mark.parametrize(
    ("fault", "state", "words"),
    [
        ("driver", "unavailable", "driver too old"),
        ("turing", "unavailable", "Ampere"),
        ("parser", "error", "INTERNAL_ERROR at node 0: lost its place in the model"),
        ("builder", "error", "Could not find any implementation"),
        ("half", "unsupported", "without precision=fp16"),
        ("full", "crash", "too little memory on the GPU"),
        ("enqueue", "error", "Cask convolution"),
        ("kernel", "error", "cudaErrorIllegalAddress"),
    ],
)
def test_each_failure_is_named_and_frees_the_device(fake, runner, tmp_path, fault, state, words):
    case = SAMPLES["scalar"].case(tmp_path)
    assert_exact(run(runner, fake.cell(), case), case)
    fake.reset(fault)
    outcome = run(runner, fake.cell(precision="tf32"), case)
    assert (outcome.state, outcome.outputs) == (state, ())
    assert words in outcome.detail


def test_the_repro_script_gives_the_same_outputs(fake, tmp_path):
    graph = """g (float[N] x, int64[2] s) => (float[A, B] y, int64[1] size, float[N] x) {
        y = Reshape(x, s) size = Shape(x) }"""
    x = floats(1, 2)
    case = Sample(graph, [([x, ints(2, 1)], [x.reshape(2, 1), ints(2), x])]).case(tmp_path)
    fake.reset("script")
    cell = fake.cell(opt="1", workspace="8")
    assert run_script([fake.python], cell, case, tmp_path) == case.data_sets[0].expected
    assert fake.events("build") == [{"flags": [], "pools": {"WORKSPACE": 8 << 20}, "level": 1, "threads": 64}]


def test_the_fake_refuses_what_the_bindings_would(fake):
    script = """
import tensorrt as trt
builder = trt.Builder(trt.Logger())
config, profile = builder.create_builder_config(), builder.create_optimization_profile()
type(builder).invented = lambda self: None
for wrong in (
    lambda: builder.invented(),
    lambda: trt.Builder("logger"),
    lambda: config.set_flag(trt.DataType.HALF),
    lambda: profile.set_shape("x", (1,), (1,)),
    lambda: profile.set_shape_input("x", [1.5], [1], [1]),
    lambda: setattr(config, "builder_optimization_level", "3"),
):
    try:
        wrong()
    except (AttributeError, TypeError):
        print("refused")
"""
    done = subprocess.run([fake.python, "-c", script], capture_output=True, text=True, check=False)
    assert done.stdout.split() == ["refused"] * 6, done.stderr
