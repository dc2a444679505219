"""Each test has an empty cache of its own, and an index on loopback."""

import contextlib
import json
import resource
import signal
import subprocess

import numpy as np
import pytest

from support import COMMAND, ask, command, statuses, text_model, write_case
from support.package_index import NO_SETTINGS, VERSION, real_environment, runtime_wheel, served, write_wheel
from support.processes import has_ended, quick_case, started, wait_for

CELL = f"ort@{VERSION}"
RUN = ("run", "case", "--on", CELL)
BALLAST = 4 << 20


@pytest.fixture(scope="module")
def real():
    return real_environment()


@pytest.fixture
def index(tmp_path, real, empty_cache, monkeypatch):
    quick_case(tmp_path / "case")
    runtime_wheel(tmp_path / "wheels", real, requires=["ballast"])
    write_wheel(tmp_path / "wheels", "ballast", "1.0", {"ballast.bin": bytes(BALLAST)})
    with served(tmp_path / "wheels", login="me:s3cret") as server:
        for name in (
            "UV_INDEX_URL",
            "PIP_INDEX_URL",
            "UV_INDEX",
            "UV_EXTRA_INDEX_URL",
            "PIP_EXTRA_INDEX_URL",
        ):
            monkeypatch.delenv(name, raising=False)
        for name, value in {**NO_SETTINGS, "UV_DEFAULT_INDEX": server.url}.items():
            monkeypatch.setenv(name, value)
        yield server


def environments(cache):
    return list(cache.glob("environments/*"))


def test_the_users_index_is_used_and_a_prepared_matrix_runs_without_it(
    tmp_path, index, empty_cache, monkeypatch
):
    (tmp_path / "pip.conf").write_text(f"[global]\nindex-url = {index.url}\n")
    monkeypatch.delenv("UV_DEFAULT_INDEX")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    (tmp_path / "matrix.yaml").write_text("cases: case\nruntimes: ort@latest")
    code, answer = ask("run", cwd=tmp_path)
    assert code == 0
    assert answer["cells"][CELL]["packages"] == ["ballast==1.0", f"onnxruntime=={VERSION}"]
    index.stop()
    (listing,) = empty_cache.glob("index/*")
    expired = json.loads(listing.read_text())
    expired["record"]["fetched"] = 0
    listing.write_text(json.dumps(expired))
    code, answer = ask("run", "--fresh", cwd=tmp_path)
    assert (code, answer["results"][0]["cached"]) == (0, False)
    listing.unlink()
    done = command("run", "--json", cwd=tmp_path)
    assert (done.returncode, json.loads(done.stdout)["error"]["code"]) == (2, "no-index")
    assert "s3cret" not in done.stdout + done.stderr


@pytest.mark.parametrize("sign", [signal.SIGKILL, signal.SIGINT])
def test_a_run_that_ends_in_mid_install_leaves_nothing_half_made(tmp_path, index, empty_cache, sign):
    index.held = "ballast"
    with started(*RUN, cwd=tmp_path) as run:
        wait_for(index.waiting.is_set)
        (installer,) = run.children()
        run.send_signal(sign)
        run.communicate()
    if sign == signal.SIGKILL:
        installer.kill()
    else:
        assert run.returncode == 130 and has_ended(installer)
    assert environments(empty_cache) == []
    index.open.set()
    assert ask(*RUN, cwd=tmp_path)[0] == 0


def test_two_runs_at_once_install_once(tmp_path, index, empty_cache):
    index.held = "ballast"
    with started(*RUN, cwd=tmp_path) as one, started(*RUN, cwd=tmp_path) as other:
        wait_for(lambda: index.waiting.is_set() and len(list(tmp_path.glob("results/*/outcomes.jsonl"))) == 2)
        index.open.set()
        said = "".join(run.communicate()[1] for run in (one, other))
    assert (one.returncode, other.returncode) == (0, 0)
    assert said.count("Installing") == len(environments(empty_cache)) == 1
    assert [ask("collect", folder, cwd=tmp_path)[0] for folder in tmp_path.glob("results/*")] == [0, 0]


@contextlib.contextmanager
def small_disk(folder):
    """Gives a function that runs the command with 1 MiB to write in, and one that makes room."""
    folder.mkdir()
    limits = [1 << 20]
    mounted = not subprocess.run(
        f"mount -t tmpfs -o size={limits[0]} tmpfs {folder.name}", shell=True, cwd=folder.parent, check=False
    ).returncode

    def limit():
        if limits and not mounted:
            resource.setrlimit(resource.RLIMIT_FSIZE, (limits[0], limits[0]))

    def run(*words):
        done = subprocess.run(
            [*COMMAND, *words, "--json"],
            cwd=folder.parent,
            capture_output=True,
            preexec_fn=limit,
            check=False,
        )
        return done.returncode, json.loads(done.stdout)

    def resize(size):
        limits[0] = size
        if mounted:
            subprocess.run(["mount", "-o", f"remount,size={size}", folder], check=True)

    try:
        yield run, resize, mounted
    finally:
        if mounted:
            subprocess.run(["umount", folder], check=True)


def large_output_case(folder):
    """Gives 32 MiB, and has no expected output to fill the disk beforehand."""
    model = text_model("g (float[1] x, int64[1] s) => (float[N] y) { y = Expand(x, s) }")
    write_case(folder, model, [np.float32([1]), np.int64([8 << 20])])


def test_a_full_cache_disk_costs_results_and_corrupts_nothing(tmp_path, index, empty_cache):
    large_output_case(tmp_path / "large")
    words = ("run", "large", "case", "--on", f"{CELL}/opt=basic", "--golden", CELL)
    with small_disk(empty_cache) as (run, resize, mounted):
        code, answer = run(*words)
        assert (code, environments(empty_cache)) == (3, [])
        # Past a limit on file size, the system ends the installer before it can say why.
        assert {r["reason"] for r in answer["results"]} == {"disk-full" if mounted else "install-failed"}
        resize(4 * BALLAST)
        code, answer = run(*words)
        assert (code, [r["reason"] for r in answer["results"]]) == (3, ["disk-full", ""])
        assert not list(empty_cache.glob("blobs/.*"))
        resize(64 * BALLAST)
        assert run(*words)[0] == 0


def test_a_full_results_disk_is_said_to_be_so(tmp_path, index):
    large_output_case(tmp_path / "large")
    words = ("run", "large", "--on", f"{CELL}/opt=basic", "--golden", CELL)
    assert ask(*words, "--results", "roomy", cwd=tmp_path)[0] == 0
    with small_disk(tmp_path / "results") as (run, _, mounted):
        if not mounted:
            pytest.skip("cannot mount a small disk")
        code, answer = run(*words)
        assert code == 2 and "--results" in answer["error"]["remedy"]
        assert statuses(run("collect")[1]) == {("large", f"{CELL}/opt=basic"): "unavailable"}


def test_an_environment_that_imports_and_cannot_run_a_model_is_unavailable(tmp_path, index, real):
    broken = f"__version__ = '{VERSION}'"
    runtime_wheel(tmp_path / "wheels", real, {"onnxruntime.py": broken})
    code, answer = ask(*RUN, cwd=tmp_path)
    assert (code, answer["results"][0]["reason"]) == (3, "broken-environment")


def test_a_wheel_an_index_and_an_interpreter_run_as_named_builds(tmp_path, index, real, monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", (tmp_path / "an empty index").as_uri())
    (tmp_path / "an empty index").mkdir()
    wheel = runtime_wheel(tmp_path / "dist", real)
    subprocess.run([real.interpreter, "-m", "venv", "--without-pip", tmp_path / "own"], check=True)
    (next((tmp_path / "own").glob("lib/*/site-packages")) / "real.pth").write_text(real.site)
    (tmp_path / "matrix.yaml").write_text(f"""
        cases: case
        builds:
          built: {{wheel: dist/{wheel.name}}}
          nightly: {{index: "{index.url}"}}
          mine: {{python: own}}
        runtimes: {{name: ort, versions: [built, nightly, mine]}}
    """)

    def cached():
        code, answer = ask("run", tmp_path / "matrix.yaml", cwd=tmp_path / "dist")
        assert code == 0 and {cell["ran"]["version"] for cell in answer["cells"].values()} == {VERSION}
        return {result["cell"]: result["cached"] for result in answer["results"]}

    assert cached() == {"ort@built": False, "ort@nightly": False, "ort@mine": False}
    runtime_wheel(tmp_path / "dist", real, {"rebuilt.txt": ""})
    assert cached() == {"ort@built": False, "ort@nightly": True, "ort@mine": False}
    code, answer = ask("run", "case", "--build", f"n={index.url}", "--on", "ort@n", cwd=tmp_path)
    assert (code, answer["results"][0]["cached"]) == (0, True)
    stored = [file for file in tmp_path.glob("**/results/*/*") if file.is_file()]
    assert stored and not any(b"s3cret" in file.read_bytes() for file in stored)
