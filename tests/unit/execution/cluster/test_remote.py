"""A result that takes longer to arrive than the client's polling interval must still arrive."""

from types import SimpleNamespace

from onnx_matrix.execution.cluster.remote import RemoteWorker


def test_a_slow_transfer_is_given_the_time_that_it_needs():
    waits = []

    def result(timeout):
        waits.append(timeout)
        if timeout < 60:
            raise TimeoutError
        return "arrived"

    future = SimpleNamespace(done=lambda: True, result=result, release=lambda: None)
    client = SimpleNamespace(submit=lambda *arguments, **settings: future)
    assert RemoteWorker(client, "worker", "token", lambda: len(waits) < 10)._call(print) == "arrived"
