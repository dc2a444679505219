import pytest

from onnx_matrix import storage
from onnx_matrix.collector.plan import CaseSpec
from support import CASES, read_case


@pytest.fixture
def spec(empty_cache):
    storage.cache_folder("blobs")
    return CaseSpec(read_case(CASES / "pad-avgpool"))
