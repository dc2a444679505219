"""Cells in real containers, built from images/ on bases that are made here."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest

from onnx_matrix import platforms, storage
from onnx_matrix.cell import Cell
from onnx_matrix.errors import Unavailable
from onnx_matrix.execution import Request, connection
from onnx_matrix.execution.connection import WorkerConnection
from onnx_matrix.execution.local import LocalRunner
from onnx_matrix.execution.outcome import Limits
from onnx_matrix.execution.pool import setup_of
from onnx_matrix.host import DOCKER_ARCH
from onnx_matrix.packages import pythons
from onnx_matrix.packages.pypi import wheels
from onnx_matrix.platforms import docker
from onnx_matrix.platforms.docker import archives, images, registry, survey
from onnx_matrix.worker import locales
from support import CASES, ROOT, base_images, command, read_case, text_model, write_case
from support.containers import containers_of, eventually, in_docker, named_engine

pytestmark = pytest.mark.docker
NATIVE = in_docker("1.15.0")
MIB = 1 << 20
ENDLESS = """g (float[1] x, int64 n) => (float[1] y) {
    y = Loop(n, , x) <body = b (int64 i, bool c, float[1] a) => (bool d, float[1] z) {
        d = Identity(c)
        z = Neg(a)
    }>
}"""
GREEDY = """g (float[1] x, int64[1] n) => (float[1] y) {
    wide = Expand(x, n)
    y = ReduceMax(wide)
}"""
# Like NVIDIA's: it prints a banner, prepares the environment and runs its arguments.
ENTRY_POINT = f"""#!/usr/local/bin/python3
import os, sys
print('== WELCOME ==\\n{{"level": "info"}}\\nno newline', end="", flush=True)
os.execvpe(sys.argv[1], sys.argv[1:], dict(os.environ, PYTHONPATH="{archives.SITE}"))
"""


@pytest.fixture(scope="module")
def engine():
    found = named_engine()
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda arch: base_images.base_image(found.api, arch), ["x86_64", "arm64"]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ONNX_MATRIX_BASE_IMAGE", base_images.TEMPLATE)
        patch.setenv("ONNX_MATRIX_PULL", "never")
        yield found


@pytest.fixture(autouse=True)
def no_container_is_left(engine):
    yield
    assert containers_of(engine) == []


@pytest.fixture(scope="module")
def environment(engine):
    return platforms.prepare(*setup_of(NATIVE), print)


@pytest.fixture(scope="module")
def conv():
    return read_case(CASES / "fp16-conv-bias")


@pytest.fixture
def endless(tmp_path):
    return write_case(tmp_path / "endless", text_model(ENDLESS), [np.float32([1]), np.int64(2**60)])


@pytest.fixture
def greedy(tmp_path):
    inputs = [np.float32([1]), np.int64([512 * MIB])]
    return read_case(write_case(tmp_path / "greedy", text_model(GREEDY), inputs))


def run(*requests, **limits):
    with contextlib.closing(LocalRunner(Limits(**limits))) as runner:
        return runner.run_many([replace(request, fresh=True) for request in requests])


def is_right(outcome, case):
    assert outcome.state == "ok", outcome
    return outcome.outputs == tuple(data_set.expected for data_set in case.data_sets)


@contextlib.contextmanager
def started(environment, memory=1024 * MIB):
    with contextlib.closing(WorkerConnection(environment, memory)) as worker:
        worker.greet()
        yield worker


def inside(engine, code):
    """What some Python code prints in this process's one container."""
    (container,) = containers_of(engine)
    return engine.api.exec_start(engine.api.exec_create(container, ["python3", "-c", code])).decode().strip()


def job_is_running(engine, pid=None):
    """The init process, the worker and the job."""
    running = engine.api.containers(filters={"label": f"onnx-matrix={pid or os.getpid()}"})
    with contextlib.suppress(OSError):  # one that only surveys the image ends at any moment
        return any(len(engine.api.top(found["Id"])["Processes"] or ()) == 3 for found in running)
    return False


def test_the_lost_bias_shows_in_the_arm64_container_from_1_15_0(engine, conv):
    cells = [in_docker("1.14.1", "arm64"), in_docker("1.15.0", "arm64"), in_docker("1.15.0", "x86_64")]
    before, after, x86 = outcomes = run(*(Request(cell, conv) for cell in cells))
    assert [is_right(outcome, conv) for outcome in outcomes] == [True, False, True]
    assert [outcome.ran["machine"] for outcome in outcomes] == ["aarch64", "aarch64", "x86_64"]
    assert (before.ran["version"], after.ran["version"], after.ran["via"]) == ("1.14.1", "1.15.0", "docker")
    assert (after.emulated, x86.emulated) == (engine.arch != "arm64", engine.arch != "x86_64")
    assert engine.api.inspect_image(after.ran["image"])["Architecture"] == "arm64"
    assert engine.api.inspect_image(x86.ran["image"])["Architecture"] == "amd64"
    if after.emulated:
        assert (after.ran["cpu"], after.ran["engine_cpu"]) == ("neoverse-n1", x86.ran["cpu"])
        assert after.ran["emulator"].startswith("QEMU ")


@pytest.mark.slow
def test_the_cpu_model_reaches_the_container(conv):
    old_arm, old_x86, unknown = run(
        Request(in_docker("1.15.0", "arm64", cpu="cortex-a72"), conv),
        Request(in_docker("1.15.0", "x86_64", cpu="Nehalem"), conv),
        Request(in_docker("1.15.0", "arm64", cpu="cortex-a7000"), conv),
    )
    assert is_right(old_arm, conv)  # it has no float16 arithmetic, so the faulty kernel is not chosen
    assert is_right(old_x86, conv)
    assert (old_x86.emulated, old_x86.ran["cpu"]) == (True, "Nehalem")
    assert (unknown.state, unknown.reason) == ("unavailable", "no-such-cpu")


def test_an_image_is_built_once(engine, environment):
    logged = []
    assert platforms.prepare(*setup_of(NATIVE), logged.append) == environment
    assert logged == []
    arch = DOCKER_ARCH[engine.arch]
    assert environment.launch["base_image"] == base_images.TEMPLATE.format(arch=arch)
    assert environment.launch["platform"] == f"linux/{arch}"


@pytest.mark.parametrize("recipe", ["cuda", "tensorrt"])
def test_the_gpu_recipes_build_and_start(engine, environment, conv, tmp_path, recipe):
    """On the CPU's image with no further wheels, which is as far as they can be taken with no GPU."""
    base = registry.find(engine, environment.facts["image"], engine.arch)
    found = survey.survey_image(engine, base, environment.target, False, print)
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "extra.py").touch()
    site = wheels.Site("empty", engine.arch, base_images.PYTHON, (), path=str(tmp_path / "site"))
    built = images.build(
        engine, replace(environment.requirements, recipe=recipe), base, found.inside, site, print
    )
    config = engine.api.inspect_image(built.id)["Config"]
    assert "NVIDIA_VISIBLE_DEVICES=all" in config["Env"]
    assert (config["User"], config["Cmd"], config["OpenStdin"]) == ("65534:65534", ["python3"], False)
    assert config["Labels"] == {"onnx-matrix": "onnxruntime 1.15.0"}
    with started(replace(environment, facts={"image": built.id})) as worker:
        assert is_right(worker.run(Request(NATIVE, conv), 60), conv)


def test_a_recipe_extends_the_variables_of_its_base_and_drops_its_entry_point(engine, environment, tmp_path):
    name = own_image(engine, environment, "libraries", 'ENV LD_LIBRARY_PATH=/theirs\nENTRYPOINT ["server"]')
    base = registry.find(engine, name, engine.arch)
    found = survey.survey_image(engine, base, environment.target, False, print)
    (tmp_path / "site").mkdir()
    site = wheels.Site("empty", engine.arch, base_images.PYTHON, (), path=str(tmp_path / "site"))
    requirements = replace(environment.requirements, recipe="tensorrt")
    built = images.build(engine, requirements, base, found.inside, site, print)
    variables = engine.api.inspect_image(built.id)["Config"]["Env"]
    assert f"LD_LIBRARY_PATH={archives.SITE}/tensorrt_libs:/theirs" in variables
    assert built.entry_point == ()


@pytest.mark.slow
def test_a_missing_credential_helper_does_not_stop_a_build(engine, tmp_path):
    bare = base_images.base_image(engine.api, engine.arch)
    base = base_images.derived_image(engine.api, "unseen", f"FROM {bare}\nENV A={os.urandom(8).hex()}", {})
    (tmp_path / "config.json").write_text('{"credsStore": "absent"}')
    env = {"DOCKER_CONFIG": str(tmp_path), "ONNX_MATRIX_BASE_IMAGE": base}
    done = command("run", CASES / "fp16-conv-bias", "--on", NATIVE, cwd=tmp_path, env=env)
    assert done.returncode == 0, done.stderr
    assert "Building the image" in done.stderr


@pytest.mark.slow
def test_a_missing_locale_has_a_stand_in_where_the_image_has_c_utf8(engine, tmp_path, monkeypatch):
    source = next(filter(os.path.isdir, locales.STAND_IN_FOLDERS), None)
    if source is None:
        pytest.skip("needs this machine's C.UTF-8")
    node = 'StringNormalizer<case_change_action="LOWER">'
    model = text_model(f"g (string[1] x) => (string[1] y) {{ y = {node}(x) }}")
    case = read_case(write_case(tmp_path / "case", model, [["ÉCOLE"]], [["école"]]))
    (bare,) = run(Request(NATIVE, case))
    assert (bare.state, bare.reason) == ("unavailable", "no-locale")

    dockerfile = f"FROM {base_images.base_image(engine.api, engine.arch)}\nCOPY c /usr/lib/locale/C.utf8"
    base = base_images.derived_image(engine.api, "slim", dockerfile, {"c": Path(source)})
    monkeypatch.setenv("ONNX_MATRIX_BASE_IMAGE", base)
    (slim,) = run(Request(NATIVE, case))
    assert slim.outputs == (case.data_sets[0].expected,), slim.detail
    assert slim.ran["missing_locale"] == "en_US.UTF-8"


def test_a_container_gets_the_cells_variables_and_none_of_the_shells(engine, monkeypatch):
    for name in ("OPENBLAS_CORETYPE", "ORT_ANY", "OMP_NUM_THREADS", "CUDA_VISIBLE_DEVICES", "HTTPS_PROXY"):
        monkeypatch.setenv(name, "from the shell")
    cell = NATIVE.with_options(**{"env.Own_Name": "a b=c/$d"})
    with started(platforms.prepare(*setup_of(cell), print)):
        variables = json.loads(inside(engine, "import json, os; print(json.dumps(dict(os.environ)))"))
    assert variables["Own_Name"] == "a b=c/$d"
    assert "from the shell" not in variables.values()


def test_imports_use_bytecode_that_was_compiled_outside(engine, environment):
    if not pythons.find(base_images.PYTHON):
        pytest.skip(f"needs Python {base_images.PYTHON} on this machine")
    plan = docker.plan_for(environment, ROOT / "images", 1024 * MIB)
    script = (
        "import sys; sys.addaudithook(lambda event, args: event == 'compile' and print(args[1]))\n"
        "import json, numpy, onnxruntime; print('imported')"
    )
    printed = docker.container.output_of(engine, replace(plan, command=("python3", "-c", script)), 60)[0]
    compiled = [name for name in printed.split() if name.endswith(".py")]
    assert printed.endswith("imported\n")
    assert len(compiled) < 10, compiled  # a few are imported inside functions, out of about two hundred


def test_an_engine_that_refuses_the_gpu_gives_no_gpu_before_anything_is_installed(engine, environment):
    if engine.offers_gpus:
        pytest.skip("this engine has a GPU")
    logged = []
    with pytest.raises(Unavailable) as caught:
        docker.prepare(environment.requirements, replace(environment.target, cuda=True), logged.append)
    assert (caught.value.reason, logged) == ("no-gpu", [])


def test_a_container_is_confined(engine, environment):
    with started(environment, 300 * MIB):
        (container,) = containers_of(engine)
        state = engine.api.inspect_container(container)
        assert inside(engine, "import os; print(os.getuid())") == "65534"
        assert inside(engine, "print(len(open('/proc/net/route').readlines()))") in ("0", "1")
        assert "init" in inside(engine, "print(open('/proc/1/comm').read())")
        assert inside(engine, f"import os; print(os.access({archives.SITE!r}, os.W_OK))") == "False"
    assert (state["Mounts"], state["HostConfig"]["NetworkMode"]) == ([], "none")
    assert state["HostConfig"]["Memory"] == 300 * MIB + docker.WORKER_MEMORY


def test_external_data_and_large_tensors_travel_and_do_not_pile_up(
    engine, environment, conv, tmp_path, monkeypatch
):
    x, weights = np.random.default_rng(0).random((2, 3 * MIB), np.float32)
    model = text_model("g (float[N] x) => (float[N] y, float[N] same) { y = Add(x, w) same = Identity(x) }")
    folder = write_case(tmp_path / "large", model, [x], [x + weights, x])
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    (folder / "data").mkdir()
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="data/weights.bin")
    large = read_case(folder)
    storage.cached_blobs().path(large.data_sets[0].expected["y"].blob).unlink()
    monkeypatch.setattr(connection, "KEPT_BYTES", MIB)
    used = (
        f"import pathlib; print(sum(p.stat().st_size for p in pathlib.Path({archives.SCRATCH!r}).rglob('*')))"
    )
    with started(environment) as worker:
        for case in (large, large, conv, large, conv):
            assert is_right(worker.run(Request(NATIVE, case), 60), case)
        assert int(inside(engine, used)) < MIB
    came_back = storage.cached_blobs().path(large.data_sets[0].expected["y"].blob).read_bytes()
    assert came_back == (x + weights).tobytes()


def test_a_job_with_no_room_in_its_container_is_unavailable(environment, tmp_path, monkeypatch):
    plain_request = docker.container.request

    def with_a_small_disk(*arguments):
        config = plain_request(*arguments)
        config["HostConfig"]["Tmpfs"] = {archives.SCRATCH: "size=6m,mode=1777"}
        return config

    monkeypatch.setattr(docker.container, "request", with_a_small_disk)
    model = text_model("g (float[1] x) => (float[1] y) { all = Mul(x, w) y = ReduceMax(all) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(MIB, np.float32), "w"))
    case = read_case(write_case(tmp_path / "heavy", model, [np.float32([2])], [np.float32([2])]))
    with started(environment) as worker:
        outcome = worker.run(Request(NATIVE.with_options(opt="offline"), case), 60)
        assert (outcome.state, outcome.reason) == ("unavailable", "disk-full")
        assert is_right(worker.run(Request(NATIVE, case), 60), case)


def test_a_hung_job_times_out_and_the_next_one_runs(endless, conv):
    hung, following = run(Request(NATIVE, read_case(endless), timeout=0.5), Request(NATIVE, conv), jobs=1)
    assert hung.state == "timeout"
    assert is_right(following, conv)


def test_the_memory_limit_ends_the_job_and_the_next_one_runs(greedy, conv):
    starved, following = run(Request(NATIVE, greedy), Request(NATIVE, conv), jobs=1, memory=200 * MIB)
    assert (starved.state, starved.reason) == ("crash", "out-of-memory")
    assert is_right(following, conv)


def test_a_job_that_the_kernel_kills_for_memory_is_out_of_memory(engine, environment, greedy):
    with started(environment, 8192 * MIB) as worker:
        (container,) = containers_of(engine)
        engine.api.update_container(container, mem_limit=150 * MIB, memswap_limit=150 * MIB)
        outcome = worker.run(Request(NATIVE, greedy), 60)
    assert (outcome.state, outcome.reason) == ("crash", "out-of-memory")


def test_a_container_that_the_kernel_kills_for_memory_says_so(engine, environment):
    hog = ("python3", "-c", "b'x' * (1 << 30)")
    plan = replace(docker.plan_for(environment, ROOT / "images", 0), command=hog)
    assert docker.container.output_of(engine, plan, 60)[1].out_of_memory


def test_a_container_that_someone_kills_is_not_the_runtimes_crash(engine, environment, endless):
    with started(environment) as worker, ThreadPoolExecutor() as pool:
        running = pool.submit(worker.run, Request(NATIVE, read_case(endless)), 60)
        eventually(lambda: job_is_running(engine))
        engine.api.kill(containers_of(engine)[0])
        outcome = running.result()
    assert (outcome.state, outcome.reason) == ("unavailable", "worker-died")
    assert "code 137" in outcome.detail


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_no_container_outlives_its_host(engine, environment, endless, name):
    script = (
        "import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from onnx_matrix.execution import Request\n"
        "from onnx_matrix.execution.local import LocalRunner\n"
        "from support import containers, read_case\n"
        "LocalRunner().run_many([Request(containers.in_docker('1.15.0'), read_case(sys.argv[1]))])"
    )
    with subprocess.Popen([sys.executable, "-c", script, endless], cwd=ROOT / "tests") as host:
        try:
            eventually(lambda: job_is_running(engine, host.pid))
            host.send_signal(getattr(signal, name))
            assert host.wait(60) == -getattr(signal, name)
        finally:
            host.kill()
    eventually(lambda: not containers_of(engine, host.pid))


def own_image(engine, environment, name, lines):
    dockerfile = f"FROM {environment.facts['image']}\nUSER root\nCOPY start /opt/entrypoint.py\n{lines}"
    return base_images.derived_image(engine.api, name, dockerfile, {"start": ENTRY_POINT})


def test_an_own_image_runs_through_its_entry_point(engine, environment, conv):
    image = own_image(engine, environment, "banner", 'ENV PYTHONPATH=\nENTRYPOINT ["/opt/entrypoint.py"]')
    cell = in_docker("mine", image=image).with_options(via=None)
    (outcome,) = run(Request(cell, conv))
    assert is_right(outcome, conv)
    assert (outcome.ran["version"], outcome.ran["image"]) == ("1.15.0", engine.api.inspect_image(image)["Id"])
    assert "onnxruntime==1.15.0" in outcome.packages


def test_an_own_images_application_is_not_started_and_root_is_not_used(engine, environment, conv):
    image = own_image(engine, environment, "server", 'ENTRYPOINT ["python3", "-c", "input()"]\nCMD ["x"]')
    cell = in_docker("mine", image=image)
    with started(platforms.prepare(*setup_of(cell), print)) as worker:
        assert is_right(worker.run(Request(cell, conv), 60), conv)
        assert inside(engine, "import os; print(os.getuid())") == "65534"


def test_own_images_that_cannot_serve_say_why(engine, conv):
    native, foreign = sorted(["x86_64", "arm64"], key=lambda arch: arch != engine.arch)
    bare = base_images.base_image(engine.api, native)
    pathless = base_images.derived_image(engine.api, "pathless", f"FROM {bare}\nENV PATH=/nowhere", {})
    cells = [
        in_docker("mine", image=bare),
        in_docker("mine", foreign, image=bare),
        in_docker("mine", image=base_images.base_image(engine.api, foreign)),
        in_docker("mine", image=pathless),
        in_docker("mine", image=f"{base_images.REPOSITORY}:absent"),
    ]
    outcomes = run(*(Request(cell, conv) for cell in cells))
    assert {outcome.state for outcome in outcomes} == {"unavailable"}
    reasons = ["import-failed", "wrong-architecture", "wrong-architecture", "no-python", "no-image"]
    assert [outcome.reason for outcome in outcomes] == reasons, outcomes
    assert "onnxruntime" in outcomes[0].detail


@pytest.mark.slow
def test_the_architecture_inside_counts_and_not_the_label(engine, environment, monkeypatch):
    mislabelled = base_images.base_image(engine.api, "arm64", label="x86_64")
    monkeypatch.setenv("ONNX_MATRIX_BASE_IMAGE", mislabelled)
    requirements, arm64 = setup_of(in_docker("1.15.0", "arm64"))
    with pytest.raises(Unavailable, match=r"not for x86_64|for arm64, not x86_64"):
        docker.prepare(requirements, replace(arm64, arch="x86_64"), print)
    image = next(registry.candidates(engine, mislabelled, "arm64", print))
    # Taken as another machine's, an engine is asked for its real CPU too, which QEMU must not hide.
    found = survey.survey_image(replace(engine, local=False), image, arm64, False, print)
    assert (found.inside.machine, found.inside.minor) == ("aarch64", base_images.PYTHON)
    assert found.inside.cpu["cpu"] == environment.facts["cpu"]


@pytest.mark.skipif(sys.platform != "linux", reason="plain QEMU needs Linux")
def test_with_no_base_image_plain_qemu_takes_over(monkeypatch):
    monkeypatch.setenv("ONNX_MATRIX_BASE_IMAGE", f"{base_images.REPOSITORY}:absent")
    cell = Cell("ort", "1.15.0", "arm64").with_options(cpu="neoverse-n1", python=base_images.PYTHON)
    assert platforms.prepare(*setup_of(cell), print).via == "qemu"
