import pytest

from support import read_case, text_model, write_case
from support.witnesses import X


@pytest.fixture
def case(tmp_path, empty_cache):
    model = text_model("g (float[50] x) => (float[50] y) { y = Identity(x) }")
    return read_case(write_case(tmp_path / "case", model, [X]))
