"""A second package source, and a platform for another system, each need one module and one line."""

import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from onnx_matrix import packages, platforms, runtimes
from onnx_matrix.cell import Cell
from onnx_matrix.collector import releases
from onnx_matrix.host import host_system
from onnx_matrix.packages.base import Installation
from onnx_matrix.packages.pypi import wheels
from onnx_matrix.requirements import Requirements, Target
from support.package_index import write_wheel

CELL = Cell("other", "2.0")


@pytest.fixture
def other_source(monkeypatch, empty_cache):
    listed = [SimpleNamespace(version=name, is_regular=lambda system: True) for name in ("1.0", "2.0")]
    source = SimpleNamespace(
        releases=lambda names, refresh: listed,
        install=lambda requirements, target, log: Installation(sys.executable, None, ("other==2.0",), {}),
        worker_command=lambda interpreter, program, site: [interpreter, "-c", "print('other worker')"],
        install_line=lambda package, version: f"get {package}@{version}",
    )
    monkeypatch.setitem(sys.modules, "other_source", source)
    monkeypatch.setitem(packages.SOURCES, "other", "other_source")
    runtime = replace(
        runtimes.RUNTIMES["reference"], name="other", source="other", package=lambda cell: "pkg"
    )
    monkeypatch.setitem(runtimes.RUNTIMES, "other", runtime)


def test_the_runtimes_source_lists_its_releases_and_words_the_install_line(other_source):
    assert releases.catalogue().resolve(CELL.at("latest")) == [CELL]
    assert runtimes.install_line(CELL) == "get pkg@2.0"
    assert runtimes.install_line(Cell("ort", "1.20.1", cuda=True)) == "pip install onnxruntime-gpu==1.20.1"


def test_the_runtimes_source_installs_it_and_starts_its_worker(other_source, tmp_path):
    environment = platforms.prepare(runtimes.requirements_of(CELL), runtimes.target_of(CELL), print)
    assert (environment.packages, environment.target.os) == (("other==2.0",), host_system())
    transport = platforms.platform_named(environment.via).start(environment, tmp_path, 1 << 30)
    printed = transport.reader.read()
    transport.close()
    assert printed.strip() == b"other worker"


def test_a_platform_that_brings_its_own_python_declines_another_source(other_source):
    obstacle = platforms.platform_named("docker").obstacle(runtimes.requirements_of(CELL), Target("arm64"))
    assert obstacle.reason == "needs-native"


def test_wheels_for_windows_install_on_any_host(tmp_path, empty_cache):
    wheel = write_wheel(tmp_path, "demo", "1.0", {"demo.py": "windows"}, tag="cp311-cp311-win_amd64")
    requirements = Requirements("", "demo", None, wheel=str(wheel))
    site = wheels.install(requirements, wheels.Machine("x86_64", "windows"), print)
    assert Path(site.path, "demo.py").read_text() == "windows"
