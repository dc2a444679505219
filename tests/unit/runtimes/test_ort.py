import pytest

from onnx_matrix import runtimes
from onnx_matrix.cell import Cell


@pytest.mark.parametrize(
    ("version", "cudnn", "tensorrt"),
    [
        ("1.17.1", "nvidia-cudnn-cu11==8.*", ()),
        ("1.18.1", "nvidia-cudnn-cu11==8.*", ("tensorrt-cu11-libs",)),
        ("1.19.0", "nvidia-cudnn-cu12==9.*", ("tensorrt-cu12-libs",)),
        ("1.26.0", "nvidia-cudnn-cu12==9.*", ("tensorrt-cu12-libs",)),
        ("1.27.0", "nvidia-cudnn-cu13==9.*", ("tensorrt-cu13-libs",)),
    ],
)
def test_each_release_gets_the_libraries_that_it_is_linked_against(version, cudnn, tensorrt):
    cell = Cell("ort", version, cuda=True)
    requirements = runtimes.requirements_of(cell)
    assert (requirements.package, requirements.gpu, requirements.recipe, requirements.sdists) == (
        "onnxruntime-gpu",
        True,
        "cuda",
        (),
    )
    assert cudnn in requirements.also
    assert runtimes.requirements_of(cell.with_options(provider="tensorrt")).sdists == tensorrt
    assert runtimes.requirements_of(cell.with_options(tf32="on")) == requirements


@pytest.mark.parametrize(("provider", "allowed"), [("tensorrt", True), ("cuda", False)])
def test_tensorrts_libraries_may_have_an_executable_stack(provider, allowed):
    requirements = runtimes.requirements_of(Cell("ort", "1.20.1", cuda=True).with_options(provider=provider))
    assert (("GLIBC_TUNABLES", "glibc.rtld.execstack=2") in requirements.env) == allowed


def test_a_cpu_cell_gets_nothing_of_the_gpus():
    cell = Cell("ort", "1.20.1")
    assert runtimes.requirements_of(cell).also == ()
    assert runtimes.job_options(cell) == {
        "opt": "all",
        "threads": "1",
        "mem_pattern": "on",
        "arena": "on",
        "execution_mode": "sequential",
    }
