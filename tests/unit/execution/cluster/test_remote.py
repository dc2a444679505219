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

    future = SimpleNamespace(add_done_callback=lambda call: call(None), result=result, release=lambda: None)
    client = SimpleNamespace(submit=lambda *arguments, **settings: future)
    assert RemoteWorker(client, "worker", "token", lambda: len(waits) < 10)._call(print) == "arrived"


def test_a_result_is_not_asked_for_before_its_task_has_ended():
    callbacks = []
    polls = []

    def is_wanted():
        polls.append(None)
        if len(polls) == 2:
            callbacks[0](None)
        return True

    future = SimpleNamespace(
        add_done_callback=callbacks.append, result=lambda timeout: len(polls), release=lambda: None
    )
    client = SimpleNamespace(submit=lambda *arguments, **settings: future)
    assert RemoteWorker(client, "worker", "token", is_wanted)._call(print) == 2
