import sys
import threading

import pytest

from onnx_matrix import processes, scope, storage

SLEEPER = [sys.executable, "-c", "import time; time.sleep(60)"]


def test_a_scope_ends_its_own_processes_and_no_others():
    with scope.opened():
        outer = processes.spawn(SLEEPER)
        with scope.opened():
            inner = processes.spawn(SLEEPER)
            processes.stop_all()
            with pytest.raises(processes.Stopped):
                processes.spawn(SLEEPER)
        assert inner.wait(30) != 0
        assert outer.poll() is None
        assert processes.call([sys.executable, "-c", ""])[0] == 0
    assert outer.wait(30) != 0


def test_a_thread_that_outlives_its_scope_can_start_nothing():
    with scope.opened():
        late_spawn = scope.bound(processes.spawn)
    with pytest.raises(processes.Stopped):
        late_spawn(SLEEPER)


def test_the_scratch_folder_is_shared_by_a_scopes_threads_and_goes_with_it(empty_cache):
    seen = []
    with scope.opened():
        thread = threading.Thread(target=scope.bound(lambda: seen.append(storage.scratch())))
        thread.start()
        thread.join()
        assert seen == [storage.scratch()]
        assert seen[0].is_dir()
    assert not seen[0].exists()


def test_an_answer_is_remembered_only_within_a_scope():
    answers = iter(["no GPU", "a GPU", "two GPUs"])
    ask = scope.cached(lambda: next(answers))
    with scope.opened():
        assert [ask(), ask()] == ["no GPU", "no GPU"]
    with scope.opened():
        assert ask() == "a GPU"
        scope.forget()
        assert ask() == "two GPUs"
