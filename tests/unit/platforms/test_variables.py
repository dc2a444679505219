import os

import pytest

from onnx_matrix.execution import store
from onnx_matrix.platforms import Environment, variables
from onnx_matrix.requirements import Requirements, Target

SHELL = {
    "PATH": "/bin",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_ENABLE_CPU_FEATURES": "AVX2",
    "ALLOW_RELEASED_ONNX_OPSET_ONLY": "0",
    "NVIDIA_API_KEY": "private",
    "QEMU_SET_ENV": "A=1",
    "GITHUB_RUN_ID": "1",
    "ONNX_MATRIX_TRACEBACK": "1",
}
TUNING = {"OPENBLAS_CORETYPE", "NPY_ENABLE_CPU_FEATURES"}


@pytest.fixture(autouse=True)
def shell(monkeypatch):
    monkeypatch.setattr(os, "environ", dict(SHELL))


def environment(via="native", named=(), **requirements):
    requirements = Requirements("ort", "onnxruntime", "1.20.1", **requirements)
    target = Target("x86_64", variables=named)
    return variables.apply(
        Environment(requirements, target, via, "python", None, (), {}, emulated=via == "qemu")
    )


def passed(environment):
    return SHELL.keys() & variables.for_process(environment).keys()


def test_a_native_worker_gets_what_tunes_this_machine_and_it_is_recorded():
    native = environment()
    assert passed(native) == {"PATH", "ALLOW_RELEASED_ONNX_OPSET_ONLY", *TUNING}
    assert native.facts == {f"env.{name}": SHELL[name] for name in passed(native) - {"PATH"}}


def test_an_emulated_cpu_and_a_container_get_nothing_that_describes_this_machine():
    assert passed(environment("qemu")) == {"PATH", "ALLOW_RELEASED_ONNX_OPSET_ONLY"}
    assert not passed(environment("qemu", interpreter="python")) & {"QEMU_SET_ENV", *TUNING}
    assert environment("docker").requirements.env == ()


@pytest.mark.parametrize("via", ["native", "qemu", "docker"])
def test_what_the_cell_names_wins_everywhere(via):
    named = environment(via, named=(("OPENBLAS_CORETYPE", "Nehalem"),))
    assert (
        dict(named.requirements.env)["OPENBLAS_CORETYPE"] == named.facts["env.OPENBLAS_CORETYPE"] == "Nehalem"
    )


def test_the_users_own_interpreter_gets_the_whole_shell_and_no_secret_is_recorded():
    own = environment(interpreter="python")
    assert passed(own) == SHELL.keys()
    assert "private" not in own.facts.values()


def test_the_users_tunables_join_those_that_the_runtime_needs():
    os.environ["GLIBC_TUNABLES"] = "glibc.cpu.hwcaps=-FMA"
    old = environment(env=(("GLIBC_TUNABLES", "glibc.rtld.execstack=2"),))
    assert variables.for_process(old)["GLIBC_TUNABLES"] == "glibc.rtld.execstack=2:glibc.cpu.hwcaps=-FMA"


@pytest.mark.parametrize("name", sorted(SHELL.keys() - {"PATH"}))
def test_a_variable_is_in_the_key_exactly_when_the_worker_gets_it(name):
    before = environment()
    os.environ[name] = "other \udcff"
    changed = store.environment_key(environment()) != store.environment_key(before)
    assert changed == (name in passed(before))
