"""`--scheduler`, against a real scheduler and separate workers."""

import contextlib
import json
import os
import signal
import subprocess

import numpy as np
import onnx
import psutil
import pytest
import trustme

from onnx_matrix import scope
from onnx_matrix.cell import Cell
from onnx_matrix.execution import Limits
from onnx_matrix.execution.cluster.access import Access
from onnx_matrix.execution.cluster.runner import ClusterRunner
from onnx_matrix.hunts.screen import Screener
from support import CASES, COMMAND, ask, stateful, statuses, text_model, write_case
from support.cluster import Cluster, wait_for
from support.screening import CRASHING, assert_each_ends_its_own_way

CELLS = ("--on", "ort@1.20.1", "--on", "ort@1.21.0")
COUNTING = """g (int64 n, float[1] x) => (float[1] y) <bool go = {1}> {
    y = Loop(n, go, x) <body = step (int64 i, bool c, float[1] a) => (bool d, float[1] b) {
        d = Identity(c)
        b = Neg(a)
    }>
}"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with contextlib.closing(Cluster(tmp_path_factory.mktemp("cluster"))) as running:
        running.add_workers("one", "two")
        yield running


def remotely(cluster, tmp_path, *words):
    """The client has an empty cache, so that nothing can have run or been stored on its side."""
    env = {"ONNX_MATRIX_CACHE": str(tmp_path / "client")}
    return ask(*words, "--scheduler", cluster.address, cwd=tmp_path, env=env)


def jobs_of(worker):
    """The forked jobs under a cluster's worker."""
    return [job for cell in psutil.Process(worker.pid).children() for job in cell.children()]


def counting_case(folder, steps):
    one = np.ones(1, np.float32)
    return write_case(folder, text_model(COUNTING), [np.array(steps), one], [one])


def test_a_rollout_runs_on_a_cluster(cluster, tmp_path):
    onnx.save(stateful.decoder(), tmp_path / "sound.onnx")
    words = ("sound.onnx", "--rollout", "4", "--on", "ort@1.21.0", "--golden", "ort@1.20.1")
    code, answer = remotely(cluster, tmp_path, "run", *words)
    assert (code, [result["status"] for result in answer["results"]]) == (0, ["pass"])


def test_a_hunt_runs_on_a_cluster(cluster, tmp_path):
    code, answer = remotely(cluster, tmp_path, "hunt", "--on", "ort@1.21.0", "--seed", 1, "--models", 12)
    assert (answer["problem"], answer["models"] + answer["unsupported"]) == ("", 12)
    assert answer["models"] and code == answer["exit_code"]
    assert not [file for name in ("blobs", "outcomes") for file in tmp_path.glob(f"client/{name}/*")]


def test_a_cluster_gives_the_local_verdicts_and_survives_a_crash(cluster, tmp_path):
    cases = [CASES / name for name in ("pad-avgpool", "transpose-cast-matmul", "split-to-sequence-strings")]
    code, local = ask("run", *cases, *CELLS, cwd=tmp_path)
    remote_code, remote = remotely(cluster, tmp_path, "run", *cases, *CELLS)
    assert (remote_code, statuses(remote)) == (code, statuses(local))
    assert set(statuses(remote).values()) == {"pass", "mismatch", "crash"}
    assert len({cell["ran"]["worker"] for cell in remote["cells"].values()}) == 2
    assert not (tmp_path / "client/environments").exists()
    assert all(process.poll() is None for process in cluster.processes.values())


def test_speed_is_measured_on_the_cluster(cluster, tmp_path):
    move = ("--from", "ort@1.20.1", "--to", "ort@1.21.0", "--speed")
    _, answer = remotely(cluster, tmp_path, "qualify", CASES / "pad-avgpool", *move)
    assert [row["measure"] for row in answer["candidates"][0]["speed"]] == ["latency", "load", "memory"]
    assert not (tmp_path / "client/environments").exists()


def test_large_files_travel_in_pieces_and_once(cluster, tmp_path):
    weights = np.random.default_rng(0).normal(size=5_000_000).astype(np.float32)
    model = text_model("g (float[1] x) => (float[5000000] y) { y = Add(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    case = write_case(tmp_path / "large", model, [np.ones(1, np.float32)], [weights + 1])
    onnx.save(model, case / "model.onnx", save_as_external_data=True, location="weights")

    def large_blobs():
        files = (file for name in ("one", "two") for file in (cluster.home / name).glob("blobs/*"))
        return {file: file.stat().st_mtime_ns for file in files if file.stat().st_size == weights.nbytes}

    _, answer = remotely(cluster, tmp_path, "run", case, *CELLS[:2])
    assert [(r["status"], r["identical"]) for r in answer["results"]] == [("pass", True)]
    arrived = large_blobs()
    assert len(arrived) == 2  # the weights and the output
    assert remotely(cluster, tmp_path, "run", case, *CELLS[:2], "--fresh")[0] == 0
    assert large_blobs() == arrived


def test_a_cell_that_no_worker_can_run_is_unavailable(cluster, tmp_path):
    cells = ("--on", "ort@1.21.0/cpu=Nehalem", "--on", "ort@1.21.0/cuda")
    code, answer = remotely(cluster, tmp_path, "run", CASES / "pad-avgpool", *cells)
    assert (code, [result["reason"] for result in answer["results"]]) == (3, ["no-worker", "no-gpu"])


@pytest.mark.slow
def test_the_searches_use_it_unchanged(cluster, tmp_path):
    case = CASES / "buried-pad-avgpool"
    _, answer = remotely(cluster, tmp_path, "explain", case, *CELLS[:2], "--steps", "optimizer,reduce")
    assert (answer["optimizers"], answer["reduced"]["ops"]) == (["Pad_Fusion"], ["Pad", "AveragePool"])
    assert answer["reproduces"]
    assert remotely(cluster, tmp_path, "bisect", case, *CELLS)[1]["windows"][0]["first_fixed"] == "1.21.0"
    _, answer = remotely(cluster, tmp_path, "qualify", case, "--from", "ort@1.21.0", "--to", "ort@1.20.1")
    assert answer["candidates"][0]["decision"] == "no-go"


def test_a_batch_gives_each_model_its_own_result(cluster):
    with (
        scope.opened(),
        contextlib.closing(ClusterRunner(Access(cluster.address), Limits(), print)) as runner,
    ):
        assert_each_ends_its_own_way(Screener(runner), Cell("ort", "1.21.0"), crash=CRASHING)


def start_client(cluster, case, tmp_path):
    words = [*COMMAND, "run", str(case), *CELLS[:2], "--json", "--scheduler", cluster.address]
    client = subprocess.Popen(words, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    def is_long(job):
        with contextlib.suppress(psutil.Error):
            return job.cpu_times().user > 0.2

    def busy():
        workers = [worker for name, worker in cluster.processes.items() if name != "scheduler"]
        with contextlib.suppress(psutil.Error):
            return next((worker for worker in workers if any(map(is_long, jobs_of(worker)))), None)

    return client, wait_for(busy)


def test_ctrl_c_stops_the_job_on_the_worker(cluster, tmp_path):
    client, worker = start_client(cluster, counting_case(tmp_path / "endless", 10**15), tmp_path)
    client.send_signal(signal.SIGINT)
    client.communicate(timeout=60)
    assert client.returncode == 130
    wait_for(lambda: not psutil.Process(worker.pid).children(), seconds=30)
    assert remotely(cluster, tmp_path, "run", CASES / "pad-avgpool", *CELLS)[0] == 1


def test_a_worker_that_dies_in_mid_run_costs_a_retry(cluster, tmp_path):
    client, worker = start_client(cluster, counting_case(tmp_path / "slow", 1_000_000), tmp_path)
    os.kill(worker.pid, signal.SIGKILL)
    output, progress = client.communicate(timeout=300)
    assert (client.returncode, list(statuses(json.loads(output)).values())) == (0, ["pass"])
    assert "Lost the worker" in progress


@pytest.mark.slow
def test_over_tls(tmp_path):
    authority = trustme.CA()
    ca, cert = tmp_path / "ca.pem", tmp_path / "cert.pem"
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(cert)
    flags = ("--tls-ca", ca, "--tls-cert", cert)
    with contextlib.closing(
        Cluster(tmp_path, ("--tls-ca-file", ca, "--tls-cert", cert, "--protocol", "tls"))
    ) as secure:
        secure.add_workers("one", flags=flags)
        assert secure.address.startswith("tls://127.0.0.1")
        assert remotely(secure, tmp_path, "run", CASES / "pad-avgpool", *CELLS[2:], *flags)[0] == 0
        code, answer = remotely(secure, tmp_path, "run", CASES / "pad-avgpool", *CELLS[2:])
        assert (code, answer["error"]["message"]) == (2, "TLS needs certificates.")
