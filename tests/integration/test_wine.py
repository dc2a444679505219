"""Real Windows wheels under real Wine."""

import contextlib
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import psutil
import pytest

from onnx_matrix.cell import Cell
from onnx_matrix.execution import Request
from onnx_matrix.execution.local import LocalRunner
from onnx_matrix.host import host_arch
from onnx_matrix.hunts.screen import Screener
from onnx_matrix.platforms import wine
from support import CASES, ask, read_case, text_model, write_case
from support.processes import endless_case, has_ended, quick_case, started, wait_for
from support.screening import assert_each_ends_its_own_way

pytestmark = pytest.mark.skipif(
    (sys.platform, host_arch()) != ("linux", "x86_64") or not wine.installations.obtainable(),
    reason="needs x86_64 Linux, and Wine or apt-get",
)
CELL = Cell("ort", "1.19.2", os="windows")
LINUX = Cell("ort", "1.19.2")


def is_right(outcome, case):
    return outcome.state == "ok" and outcome.outputs == (case.data_sets[0].expected,)


def run_one(runner, case, cell=CELL, **settings):
    return runner.run_many([Request(cell, case, fresh=True, **settings)])[0]


def descendants(parent, name):
    found = []
    for process in parent.children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if process.name().startswith(name) and not has_ended(process):
                found.append(process)
    return found


def wait_for_a_forked_job(run):
    def busy_fork():
        with contextlib.suppress(psutil.Error):
            for python in descendants(run, "python.exe"):
                for fork in descendants(python, "python.exe"):
                    if fork.cpu_times().user > 0.1:
                        return fork
        return None

    return wait_for(busy_fork)


def test_it_is_the_windows_build_that_runs(runner, tmp_path):
    """Only Microsoft's C++ library reads a number that is subnormal as a double."""
    model = text_model("g (string[1] x) => (float[1] y) { y = Cast<to = 1>(x) }")
    case = read_case(write_case(tmp_path, model, [np.array(["1e-310"], object)], [np.float32([0])]))
    outcome = run_one(runner, case)
    assert is_right(outcome, case)
    assert (outcome.ran["system"], outcome.emulation) == ("Windows 10", "under Wine")
    assert run_one(runner, case, LINUX).state == "error"


def test_a_crash_and_a_hang_cost_only_their_own_results(runner, tmp_path):
    sound = read_case(quick_case(tmp_path / "sound"))
    crashed = run_one(runner, read_case(CASES / "transpose-cast-matmul"))
    assert (crashed.state, crashed.detail) == ("crash", "Died of an access violation.")
    assert is_right(run_one(runner, sound), sound)
    assert run_one(runner, read_case(endless_case(tmp_path / "endless")), timeout=0.5).state == "timeout"
    assert is_right(run_one(runner, sound), sound)


def test_a_job_with_threads_and_a_path_that_windows_cannot_spell_runs(runner, tmp_path):
    case = read_case(quick_case(tmp_path / 'wh?t: "é"' / "aux"))
    assert is_right(run_one(runner, case, CELL.with_options(threads="2")), case)


@pytest.mark.parametrize("path", ["mod\u00e8le: 1/model.onnx", "plain/wh?t.onnx"])
def test_external_data_is_found_under_a_path_that_windows_cannot_spell(tmp_path, path):
    """Newer releases refuse external data that a link leads to."""
    model = text_model("g (float[2] x) => (float[2] y) { y = Mul(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32([2, 3]), "w"))
    file = tmp_path / path
    file.parent.mkdir()
    onnx.save(model, file, save_as_external_data=True, location="w.bin", size_threshold=0)
    _, answer = ask("run", file, "--on", CELL.at("1.32.0"), "--fresh", cwd=tmp_path)
    assert [result["status"] for result in answer["results"]] == ["pass"]


def test_the_loss_of_the_server_is_not_blamed_on_the_runtime(tmp_path):
    endless_case(tmp_path / "endless")
    with started("run", "endless", "--on", CELL, "--timeout", 5, "--json", cwd=tmp_path) as run:
        wait_for_a_forked_job(run)
        (server,) = descendants(run, "wineserver")
        server.kill()
        assert '"reason":"emulator-failed"' in run.communicate(timeout=120)[0]
        assert run.returncode == 3


@pytest.mark.parametrize(
    ("cause", "verdict"), [(signal.SIGTERM, '"status":"pass"'), (signal.SIGSEGV, "not in one of its own")]
)
def test_a_forks_failure_is_not_believed_without_a_process_of_its_own(tmp_path, cause, verdict):
    counting = endless_case(tmp_path / "long") / "test_data_set_0/input_0.pb"
    onnx.save_tensor(onnx.numpy_helper.from_array(np.array(200_000, np.int64), "n"), counting)
    # Unlike a real fault, a signal from outside comes at any point, and now and then the job hangs on it.
    for _ in range(3):
        with started("run", "long", "--on", CELL, "--fresh", "--timeout", 15, "--json", cwd=tmp_path) as run:
            wait_for_a_forked_job(run).send_signal(cause)
            answer = run.communicate(timeout=120)[0]
        if verdict in answer:
            break
    assert verdict in answer


@pytest.mark.parametrize("ending", [signal.SIGINT, getattr(signal, "SIGKILL", None)])
def test_an_ended_run_leaves_no_process_and_another_run_unharmed(runner, tmp_path, ending):
    sound = read_case(quick_case(tmp_path / "sound"))
    assert is_right(run_one(runner, sound), sound)
    own_servers = descendants(psutil.Process(), "wineserver")
    endless_case(tmp_path / "endless")
    with started("run", "endless", "--on", CELL, cwd=tmp_path) as run:
        wait_for_a_forked_job(run)
        its_processes = run.children(recursive=True)
        run.send_signal(ending)
        run.communicate(timeout=60)
    wait_for(lambda: all(map(has_ended, its_processes)))
    assert own_servers and not any(map(has_ended, own_servers))
    assert is_right(run_one(runner, sound), sound)


def test_a_program_that_left_the_workers_group_ends_with_it(tmp_path):
    earlier = set(descendants(psutil.Process(), "wineserver"))
    with contextlib.closing(LocalRunner()) as own:
        run_one(own, read_case(quick_case(tmp_path)))
        (server,) = set(descendants(psutil.Process(), "wineserver")) - earlier
        stray = subprocess.Popen(["sleep", "20"], env=server.environ(), start_new_session=True)
    assert stray.wait() == -signal.SIGKILL


def test_a_job_that_no_fork_takes_gets_a_python_that_has_served_none(tmp_path):
    case = read_case(quick_case(tmp_path / "quick"))
    with contextlib.closing(LocalRunner()) as runner:
        others = set(descendants(psutil.Process(), "python.exe"))
        assert is_right(run_one(runner, case), case)
        pythons = set(descendants(psutil.Process(), "python.exe")) - others
        used = min(pythons, key=psutil.Process.create_time)
        script = Path(case.model.path).with_name("look.py")
        script.write_text(f"import os, sys; sys.exit(int(os.path.exists('/proc/{used.pid}')))")
        outcome = run_one(runner, case, kind="script", arguments=(script.name,), store=False)
    assert outcome.answer == {"exit": ["0"]}


def test_explain_names_the_optimizer_tries_linux_and_runs_its_script(tmp_path):
    shutil.copytree(CASES / "pad-avgpool", tmp_path / "case")
    code, answer = ask("explain", "case", "--on", CELL, "--steps", "platforms,optimizer,reduce", cwd=tmp_path)
    assert (code, answer["optimizers"], answer["reproduces"]) == (1, ["Pad_Fusion"], True)
    assert "Fails on windows/x86_64, linux/x86_64" in answer["platforms"]["summary"]
    for name in ("issue.md", "repro.py"):
        text = Path(tmp_path, answer["bundle"], name).read_text()
        assert "on Windows:" in text and "wine python/python.exe repro.py" in text


def test_a_windows_python_is_ready_for_any_command():
    with wine.windows_python("3.11", print) as python:
        command = [*python.command, "-c", "import sys; print(sys.platform)"]
        done = subprocess.run(command, env=python.env, stdin=subprocess.DEVNULL, capture_output=True)
    assert done.stdout.strip() == b"win32"


def test_a_batch_gives_each_model_its_own_result(runner):
    assert_each_ends_its_own_way(Screener(runner), CELL)


def test_a_quantised_product_runs_though_it_takes_amx_where_the_cpu_has_it(runner, tmp_path):
    graph = "g (uint8[32, 64] a, int8[64, 32] b) => (int32[32, 32] y) { y = MatMulInteger(a, b) }"
    inputs = [np.ones((32, 64), np.uint8), np.ones((64, 32), np.int8)]
    case = read_case(write_case(tmp_path, text_model(graph), inputs, [np.full((32, 32), 64, np.int32)]))
    assert is_right(run_one(runner, case), case)
