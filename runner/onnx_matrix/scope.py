"""What one call of the API owns: its child processes, its scratch folder and its memory of failures.

Calls in several threads of one program thus leave each other alone, and leave nothing behind. Code that runs
outside any call belongs to a scope that lasts as long as the process.
"""

import atexit
import contextlib
import contextvars
import functools
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class _Scope:
    def __init__(self) -> None:
        self.pid = os.getpid()
        self.is_closed = False
        self.lock = threading.RLock()
        self.resources: dict[object, Any] = {}
        self.releases = contextlib.ExitStack()
        self.caches: dict[object, tuple[threading.RLock, Callable[..., Any]]] = {}

    def close(self) -> None:
        with self.lock:
            self.is_closed = True
        if os.getpid() == self.pid:  # a forked child must not release what is its parent's
            self.releases.close()


_of_process = _Scope()
atexit.register(_of_process.close)
_current = contextvars.ContextVar("onnx_matrix.scope", default=_of_process)


@contextlib.contextmanager
def opened() -> Iterator[None]:
    """Run a block, or a decorated function, in a scope of its own, and release what it owned."""
    scope = _Scope()
    token = _current.set(scope)
    try:
        yield
    finally:
        _current.reset(token)
        scope.close()


def resource(key: object, make: Callable[[], T], release: Callable[[T], None]) -> T:
    """Return the current scope's resource for `key`. It is made once, and released when the scope ends."""
    scope = _current.get()
    with scope.lock:
        if key not in scope.resources:
            scope.resources[key] = make()
            if scope.is_closed:  # a thread has outlived its call, and gets nothing that it could use
                release(scope.resources[key])
            scope.releases.callback(release, scope.resources[key])
        made: T = scope.resources[key]
    return made


def cached(function: Callable[P, T]) -> Callable[P, T]:
    """Like `functools.cache`, for an answer that may have changed by the next call of the API."""

    @functools.wraps(function)
    def remembering(*arguments: P.args, **named: P.kwargs) -> T:
        scope = _current.get()
        with scope.lock:
            if function not in scope.caches:
                scope.caches[function] = (threading.RLock(), functools.cache(function))
            lock, remembered = scope.caches[function]
        with lock:
            answer: T = remembered(*arguments, **named)
        return answer

    return remembering


def forget() -> None:
    """Drop every answer that `cached` holds for the current scope."""
    scope = _current.get()
    with scope.lock:
        scope.caches.clear()


def bound(function: Callable[P, T]) -> Callable[P, T]:
    """Wrap a function so that it runs in the current scope, whichever thread calls it."""
    scope = _current.get()

    def in_scope(*arguments: P.args, **named: P.kwargs) -> T:
        token = _current.set(scope)
        try:
            return function(*arguments, **named)
        finally:
            _current.reset(token)

    return in_scope
