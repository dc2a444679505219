"""onnx-matrix beside the floor and the peer, in one run. docs/performance.md has the method.

Usage: python bench.py [matrix] [cold] [large] [scale] [imports] [reduce] [emulated] [windows] [web] [real]
                       [speed] [busy] [hunt]
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import workloads
from hunt_parts import hunt
from measuring import HERE, OURS, Row, medians, run, run_watched
from speed_parts import busy, speed
from tabulate import tabulate
from uv import find_uv_bin

import onnx_matrix
from onnx_matrix import arrays, platforms, runtimes, storage
from onnx_matrix.cell import Cell

SIX = ("1.16.3", "1.18.1", "1.20.1", "1.22.1", "1.26.0", "1.32.0")
TEN = (*SIX, "1.17.3", "1.19.2", "1.21.1", "1.24.4")
THREE = ("1.20.1", "1.23.2", "1.32.0")
# The slowest of the real models: its repository on Hugging Face, and its file there.
REAL_MODEL = ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
REAL_SECONDS = 60
TOOLS = Path(sys.executable).parent


def _on(releases: tuple[str, ...]) -> list[str]:
    return [word for release in releases for word in ("--on", f"ort@{release}")]


def _environment(cell: Cell) -> platforms.Environment:
    return platforms.prepare(runtimes.requirements_of(cell), runtimes.target_of(cell), print)


def _floor(python: str, site: object, cases: list[Path]) -> float:
    return run([python, "-I", "-S", HERE / "floor.py", site, *cases], cases[0])


def _at_most(work: str, ours: float, floor: float, limit: float) -> Row:
    return Row(
        work,
        f"{ours:.2f} s, floor {floor:.2f} s",
        f"{ours / floor:.2f} x floor",
        f"<= {limit}",
        ours <= limit * floor,
    )


def _faster(work: str, ours: float, name: str, theirs: float, least: float) -> Row:
    figures = f"{ours:.2f} s, {name} {theirs:.2f} s"
    return Row(
        work, figures, f"{theirs / ours:.1f} x faster", f">= {least}" if least else "", theirs >= least * ours
    )


def matrix(home: Path) -> Iterator[Row]:
    cases = workloads.small_cases(home / "cases", 20)
    command = [*OURS, "run", "cases", *_on(SIX)]
    run(command, home)
    ready = [_environment(Cell("ort", release)) for release in SIX]
    floor, fresh, stored = medians(
        7,
        lambda: sum(_floor(environment.interpreter, environment.site, cases) for environment in ready),
        lambda: run([*command, "--fresh"], home),
        lambda: run(command, home),
    )
    yield _at_most("6 releases x 20 cases, --fresh", fresh, floor, 1.25)
    yield _at_most("The same, from stored outcomes", stored, floor, 0.5)
    yield _faster("The same, --fresh, against the peer", fresh, "peer", _peer(home, cases), 0)


def _peer(home: Path, cases: list[Path]) -> float:
    from polygraphy.comparator import RunResults
    from polygraphy.json import save_json
    from polygraphy.logger import G_LOGGER

    G_LOGGER.module_severity = G_LOGGER.ERROR
    for case in cases:
        save_json([{"x": np.load(case / "x.npy")}], str(case / "inputs.json"))
        golden = RunResults()
        golden.add([{"y": np.load(case / "y.npy")}], "golden")
        golden.save(str(case / "outputs.json"))
    command = [TOOLS / "nox", "-f", HERE / "peer_noxfile.py", "--envdir", home / "peer"]
    env = {"RELEASES": " ".join(SIX), "CASES": str(home / "cases")}
    run(command, home, env | {"COUNT": "1"})
    return run([*command, "--no-install"], home, env | {"COUNT": str(len(cases))})


def cold(home: Path) -> Iterator[Row]:
    cases = workloads.small_cases(home / "cases", 20)
    ready = [_environment(Cell("ort", release)) for release in SIX]

    def bare() -> float:
        empty, seconds = Path(tempfile.mkdtemp(dir=home)), 0.0
        for number, environment in enumerate(ready):
            needs, site = environment.requirements, empty / str(number)
            install = [
                "pip",
                "install",
                "--compile-bytecode",
                "--python",
                environment.interpreter,
                "--target",
                site,
            ]
            wanted = [f"{needs.package}=={needs.version}", *needs.also]
            seconds += run([find_uv_bin(), *install, *wanted], home, {"UV_CACHE_DIR": str(empty / "uv")})
            seconds += _floor(environment.interpreter, site, cases)
        return seconds

    def ours() -> float:
        empty = tempfile.mkdtemp(dir=home)
        return run(
            [*OURS, "run", "cases", *_on(SIX)],
            home,
            {"ONNX_MATRIX_CACHE": empty, "UV_CACHE_DIR": f"{empty}/uv"},
        )

    yield _at_most("The same, from an empty cache", *medians(1, ours, bare), 1.25)


def _tensors(folder: Path, megabytes: int) -> Path:
    """Two tensors that differ by rounding everywhere."""
    folder.mkdir()
    block = np.random.default_rng(0).normal(size=10_000_000).astype(np.float32)
    for name, values in (("golden", block), ("got", np.nextafter(block, np.float32(9)))):
        with (folder / name).open("wb") as file:
            for _ in range(megabytes // 40):
                values.tofile(file)
    return folder


def large(home: Path) -> Iterator[Row]:
    def judge(who: str, folder: Path) -> tuple[float, float]:
        return run_watched([sys.executable, HERE / "judge_alone.py", who, folder], home)

    small = _tensors(home / "400", 400)
    ours, theirs = medians(3, lambda: judge("ours", small)[0], lambda: judge("numpy", small)[0])
    yield _faster("Judging one 400 MB output", ours, "assert_allclose", theirs, 3)
    flat = judge("ours", small)[1]
    shutil.rmtree(small)
    case = workloads.large_case(home / "large", 10_000)
    memory = run_watched([*OURS, "run", case, "--on", f"ort@{SIX[-1]}"], home)[1]
    yield Row("Host memory in a whole run with it", f"{memory:.0f} MB", "", "< 250 MB", memory < 250)
    huge = _tensors(home / "4000", 4000)
    seconds, peak = min(judge("ours", huge) for _ in range(2))
    ratios = f"{seconds / ours:.1f} x time, {peak / flat:.2f} x memory"
    holds = seconds <= 12.5 * ours and peak <= 1.25 * flat
    yield Row(
        "Judging 4 GB, against 400 MB", f"{seconds:.2f} s, {peak:.0f} MB", ratios, "linear, flat", holds
    )


def scale(home: Path) -> Iterator[Row]:
    cases = workloads.small_cases(home / "cases", 2000)
    run([*OURS, "run", cases[0], *_on(TEN)], home)
    few = run_watched([*OURS, "run", *cases[:200], *_on(TEN), "--fresh"], home)
    many = run_watched([*OURS, "run", *cases, *_on(TEN), "--fresh"], home)
    each = [few[0] / 2000 * 1000, many[0] / 20_000 * 1000]
    work = "2,000 cases x 10 releases, against 200:"
    yield Row(
        f"{work} time",
        f"{each[1]:.1f} and {each[0]:.1f} ms a result",
        f"{each[1] / each[0]:.2f} x",
        "<= 1.5",
        each[1] <= 1.5 * each[0],
    )
    yield Row(
        f"{work} memory",
        f"{many[1]:.0f} and {few[1]:.0f} MB",
        f"{many[1] / few[1]:.2f} x",
        "<= 1.5",
        many[1] <= 1.5 * few[1],
    )


def imports(home: Path) -> Iterator[Row]:
    for words in (["--help"], ["plan", str(HERE.parent / "matrix.yaml")]):
        command = [sys.executable, "-X", "importtime", "-m", "onnx_matrix", *words]
        log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        heavy = {"numpy", "onnx", "docker"} & {line.rpartition("|")[2].strip() for line in log.splitlines()}
        seconds = medians(5, lambda words=words: run([*OURS, *words], home))[0]
        yield Row(
            f"{words[0]}: heavy imports",
            f"{', '.join(heavy) or 'none'}; {seconds:.2f} s",
            "",
            "none",
            not heavy,
        )


def reduce(home: Path) -> Iterator[Row]:
    """The peer gets the files that its reducer needs ready made; only its reduction is timed."""
    import onnx

    case = HERE.parent / "cases/buried-pad-avgpool"
    command = [*OURS, "explain", case, "--on", "ort@1.20.1", "--steps", "reduce"]
    run(command, home, codes=[1])
    packages = ["onnxruntime==1.20.1", "polygraphy", "onnx", "onnx-graphsurgeon", "sympy"]
    run([find_uv_bin(), "venv", "--python", sys.executable, home / "peer"], home)
    run([find_uv_bin(), "pip", "install", "--compile-bytecode", "--python", home / "peer", *packages], home)
    shutil.copy(HERE / "peer_check.py", home)
    python, polygraphy = home / "peer/bin/python", home / "peer/bin/polygraphy"
    peer = [
        polygraphy,
        "debug",
        "reduce",
        case / "model.onnx",
        "-o",
        "reduced.onnx",
        "--check",
        python,
        "peer_check.py",
    ]
    ours, theirs = medians(5, lambda: run(command, home, codes=[1]), lambda: run(peer, home))
    found = [node.op_type for node in onnx.load(home / "reduced.onnx").graph.node]
    yield _faster(f"Reducing 200 nodes to 2 (the peer: to {len(found)})", ours, "debug reduce", theirs, 5)


def emulated(home: Path) -> Iterator[Row]:
    from onnx_matrix.platforms import qemu

    cases = workloads.small_cases(home / "cases", 1)
    cell = Cell("ort", "1.15.0", "arm64", options=(("via", "qemu"),))
    command = [*OURS, "run", "cases", "--on", cell, "--fresh"]
    run(command, home)
    environment = _environment(cell)
    bare = [
        *qemu.wrapper(environment),
        environment.interpreter,
        "-I",
        "-S",
        HERE / "floor.py",
        environment.site,
        *cases,
    ]
    yield _at_most(
        "One warm arm64 cell under QEMU",
        *medians(5, lambda: run(command, home), lambda: run(bare, home)),
        1.5,
    )


def windows(home: Path) -> Iterator[Row]:
    """The floor's Wine is set up as ours is. Both sides start its server, since none may be left running."""
    from onnx_matrix.platforms.wine import installations, prefixes

    cases = workloads.small_cases(home / "cases", 20)
    cell = Cell("ort", SIX[-1], os="windows")
    command = [*OURS, "run", "cases", "--on", cell, "--fresh"]
    run(command, home)
    environment = _environment(cell)
    wine = installations.install(print)
    prefix = prefixes.provide(wine, print)
    floor = [wine.loader, environment.interpreter, "-I", "-S", HERE / "floor.py", environment.site, *cases]

    def bare() -> float:
        began = time.perf_counter()
        with prefixes.private_copy(wine, prefix) as env:
            run(floor, home, env)
            return time.perf_counter() - began

    timed = medians(7, lambda: run(command, home), bare)
    yield _at_most("One warm Windows cell under Wine, 20 cases", *timed, 1.5)


def web(home: Path) -> Iterator[Row]:
    cases = workloads.small_cases(home / "cases", 20)
    cell = Cell("ort-web", "1.31.1")
    command = [*OURS, "run", "cases", "--on", cell, "--fresh"]
    run(command, home)
    environment = _environment(cell)
    bare = [environment.interpreter, HERE / "web_floor.mjs", environment.site, *cases]
    ours, floor = medians(7, lambda: run(command, home), lambda: run(bare, home, codes=[-signal.SIGKILL]))
    yield _at_most("One warm WebAssembly cell, 20 cases", ours, floor, 1.5)


def real(home: Path) -> Iterator[Row]:
    """Time a real model with no options. The floor runs it on the inputs that were generated for it."""
    from huggingface_hub import hf_hub_download

    model = Path(shutil.copy(hf_hub_download(*REAL_MODEL), home))
    command = [*OURS, "run", model, *_on(THREE)]
    inputs = _save_generated_inputs(model, home)
    ready = [_environment(Cell("ort", release)) for release in THREE]

    def bare() -> float:
        seconds = 0.0
        for environment in ready:
            script = [environment.interpreter, "-I", "-S", HERE / "bare_run.py"]
            seconds += run([*script, environment.site, model, *inputs], home)
        return seconds

    floor, fresh, stored = medians(
        3, bare, lambda: run([*command, "--fresh"], home), lambda: run(command, home)
    )
    for work, ours in (
        ("A real model on 3 releases, --fresh", fresh),
        ("The same, from stored outcomes", stored),
    ):
        figures = f"{ours:.2f} s, floor {floor:.2f} s"
        yield Row(work, figures, f"{ours / floor:.2f} x floor", f"< {REAL_SECONDS} s", ours < REAL_SECONDS)


def _save_generated_inputs(model: Path, home: Path) -> list[Path]:
    """Run the model once, which also prepares its cells, and save each of its data sets as .npz."""
    options = onnx_matrix.Options(results=home / "results")
    finished = onnx_matrix.run(model, [f"ort@{release}" for release in THREE], options)
    files = []
    for number, data_set in enumerate(finished.plan.subjects[0].case.data_sets):
        feeds = {name: arrays.load(value, storage.cached_blobs()) for name, value in data_set.inputs.items()}
        files.append(home / f"{number}.npz")
        np.savez(files[-1], **feeds)
    return files


PARTS = {
    part.__name__: part
    for part in (matrix, cold, large, scale, imports, reduce, emulated, windows, web, real, speed, busy, hunt)
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"There is no benchmark {unknown.pop()}. Choose from: {', '.join(PARTS)}.")
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    # An installed package has its bytecode; a checkout gets it on first use, unless this forbids it.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    rows = []
    with tempfile.TemporaryDirectory() as root:
        os.environ["ONNX_MATRIX_CACHE"] = f"{root}/cache"
        for name in sys.argv[1:] or PARTS:
            print(f"Measuring {name}", file=sys.stderr)
            with tempfile.TemporaryDirectory(dir=root) as folder:
                rows += PARTS[name](Path(folder))
    table = [(row.work, row.figures, row.ratio, row.target, "yes" if row.holds else "NO") for row in rows]
    print(tabulate(table, ["Work", "Figures", "Ratio", "Target", "Holds"], "github"))
    sys.exit(not all(row.holds for row in rows))
