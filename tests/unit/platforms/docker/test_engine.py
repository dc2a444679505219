import subprocess
import sys

from onnx_matrix.platforms import docker
from onnx_matrix.requirements import Requirements, Target

REQUIREMENTS = Requirements("ort", "onnxruntime", "1.20.1")
ARM64 = Target("arm64")


def test_having_no_engine_costs_no_import_of_the_sdk(tmp_path, monkeypatch):
    for name in ("DOCKER_HOST", "DOCKER_CONTEXT"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    script = (
        "import sys; from onnx_matrix.platforms import docker\n"
        "from onnx_matrix.requirements import Requirements, Target\n"
        "docker.engine.DEFAULT_SOCKET = sys.argv[1]\n"
        "print(docker.obstacle(Requirements('a', 'b', '1'), Target('arm64')).reason, 'docker' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "absent"], text=True)
    assert printed.split() == ["no-engine", "False"]


def test_an_engine_that_does_not_answer_is_named(tmp_path, monkeypatch):
    address = f"unix://{tmp_path}/s"
    monkeypatch.setenv("DOCKER_HOST", address)
    obstacle = docker.obstacle(REQUIREMENTS, ARM64)
    assert obstacle.reason == "no-engine"
    assert f"{address} does not answer" in obstacle.detail
