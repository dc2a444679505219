"""Runs that a test interrupts, and cases that misbehave."""

import contextlib
import os
import signal
import subprocess
import time

import numpy as np
import psutil
from onnx import numpy_helper

from support import COMMAND, text_model, write_case

# ONNX Runtime warns that it removes an initializer that nothing uses, which serves as its last words.
LAST_WORDS = "famous_last_words"


def talkative(model):
    model.graph.initializer.append(numpy_helper.from_array(np.zeros(1, np.float32), LAST_WORDS))
    return model


def quick_case(folder, error=0.0):
    """Its input is new each time, so that no earlier test has left its outcome in the cache."""
    x = np.float32([1, *os.urandom(7)])
    model = text_model("g (float[8] x) => (float[8] y) { y = Neg(x) }")
    return write_case(folder, model, [x], [-(x - np.float32(error))])  # -0.0 + 0.0 would lose the sign


def endless_case(folder):
    model = text_model("""g (int64 n, bool go, float x) => (float y) {
        y = Loop(n, go, x) <body = b (int64 i, bool c, float v) => (bool d, float w) {
            d = Identity(c) w = Neg(v)
        }>
    }""")
    return write_case(folder, talkative(model), [np.int64(1 << 62), True, np.float32(1)], [np.float32(1)])


def greedy_case(folder, count):
    """Fills `count` float32 values, and gives their largest."""
    model = text_model("""g (float[1] x, int64[1] s) => (float[1] y) {
        a = Expand(x, s) b = Neg(a) c = Sub(a, b) y = ReduceMax(c)
    }""")
    return write_case(folder, talkative(model), [np.float32([1]), np.int64([count])], [np.float32([2])])


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextlib.contextmanager
def started(*words, cwd, env=None):
    run = psutil.Popen(
        [*COMMAND, *map(str, words)],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A shell leaves Ctrl-C ignored for what it starts in the background.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        yield run
    finally:
        if run.poll() is None:
            run.kill()
            run.communicate()
