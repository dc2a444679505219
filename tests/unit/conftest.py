import pytest

from onnx_matrix import scope


@pytest.fixture(autouse=True)
def nothing_remembered():
    """Tests run outside any call of the API, where one would get the answers that another has cached."""
    scope.forget()
    yield
    scope.forget()
