"""An interpreter with TensorRT's real bindings, empty stand-ins for its libraries, and the fake GPU."""

import json
import re
import shlex
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

from onnx_matrix import runtimes
from onnx_matrix.cell import Build, Cell
from onnx_matrix.host import host_arch
from onnx_matrix.packages import pythons
from onnx_matrix.packages.pypi import wheels

RELEASES = ("8.6.1", "10.8.0.43", "10.16.1.11", "11.4.0.106")
TOOLS = ("gcc", "nm", "readelf")


@dataclass(frozen=True)
class FakeGpu:
    version: str
    python: Path
    state: Path

    def cell(self, **options):
        build = Build("fake", python=str(self.python))
        return Cell("tensorrt", "fake", cuda=True, build=build).with_options(**options)

    def reset(self, *faults):
        for path in self.state.iterdir():
            path.unlink()
        for name in ("journal", *faults):
            (self.state / name).touch()

    def events(self, name):
        events = map(json.loads, (self.state / "journal").read_text().splitlines())
        return [event for event in events if event.pop("event") == name]


def _output(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def _stand_ins(module, folder):
    undefined = re.findall(r" U (\S+)", _output("nm", "-D", "-u", module))
    symbols = [name for name in undefined if "@" not in name and not re.match(r"_?Py|dl", name)]
    source = folder / "empty.c"
    source.write_text("".join(f"long {name}(void) {{ return 0; }}\n" for name in symbols))
    for library in re.findall(r"\[(libnv[^\]]+)\]", _output("readelf", "-d", module)):
        _output("gcc", "-shared", "-fPIC", "-o", folder / library, source)


def fake_gpu(version, folder):
    # What the cell would install, less the libraries, which are gigabytes and on NVIDIA's own index.
    requirements = runtimes.requirements_of(Cell("tensorrt", version, cuda=True))
    also = [name for name in requirements.also if "-libs" not in name and "cudnn" not in name]
    requirements = replace(requirements, also=(*also, "onnx"), sdists=(), extra_index=None)
    site = wheels.install(requirements, wheels.Machine(host_arch()), print)
    _stand_ins(Path(site.path, "tensorrt_bindings", "tensorrt.so"), folder)
    fake = FakeGpu(version, folder / "python", folder / "state")
    fake.state.mkdir()
    variables = {
        "PYTHONPATH": f"{Path(__file__).with_name('fake_gpu')}:{site.path}",
        "PYTHONDONTWRITEBYTECODE": "",
        "LD_LIBRARY_PATH": folder,
        "FAKE_GPU": fake.state,
        "CUDA_VISIBLE_DEVICES": "",  # on a machine with a GPU, the fake's addresses must not reach it
    }
    words = ["env", *(f"{name}={value}" for name, value in variables.items())]
    words += [str(pythons.install(site.python, print)), "-S"]
    fake.python.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
    fake.python.chmod(0o755)
    return fake
