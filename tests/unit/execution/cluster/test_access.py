import pytest

from onnx_matrix.errors import UsageError
from onnx_matrix.execution.cluster.access import Access


@pytest.mark.parametrize(
    "address", ["tcp://scheduler.invalid:8786", "scheduler.invalid:8786", "192.0.2.1:8786"]
)
def test_plain_tcp_off_loopback_needs_the_users_word(address):
    with pytest.raises(UsageError, match="--insecure"):
        Access(address).check()
    Access(address, insecure=True).check()


@pytest.mark.parametrize(
    ("access", "message"),
    [
        (Access("tls://127.0.0.1:8786"), "needs certificates"),
        (Access("tcp://127.0.0.1:8786", tls_ca=__file__), "would not use"),
        (Access("127.0.0.1"), "not a scheduler's address"),
    ],
)
def test_an_incomplete_address_is_refused(access, message):
    with pytest.raises(UsageError, match=message):
        access.check()
