"""Threads and progress bars for long work.

Each call makes its own thread pool: a shared pool does not survive a fork, and neither does OpenMP.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from dfconf._checks import check_integer

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(workers: int | None) -> int:
    """``None`` and -1 mean every processor that this process may use."""
    if workers is not None and workers != -1:
        return check_integer("workers", workers, 1, 1024)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def batches(total: int, size: int) -> list[slice]:
    size = max(1, size)
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def on_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


@contextmanager
def progress(total: int | None, label: str) -> Iterator[Callable[[int], object]]:
    """Yield ``advance(steps)``. A bar shows on a terminal, once the work has taken a second."""
    if not label or total == 1 or not on_terminal():
        yield lambda steps: None
        return
    from tqdm import tqdm

    with tqdm(total=total, desc=label, delay=1.0, miniters=0, leave=False) as bar:
        yield bar.update


def interruptible(work: Callable[[threading.Event], Result], label: str) -> Result:
    """Run a library call that releases the GIL on a thread, so that Ctrl-C is answered at once.

    ``work`` gets an event, and must return soon after it is set. Python waits for that before it
    exits: ending a thread inside compiled code would abort the process.
    """
    stop, pool = threading.Event(), ThreadPoolExecutor(1)
    try:
        outcome = pool.submit(work, stop)
        with progress(None, label) as advance:
            while not wait([outcome], timeout=0.2).done:
                advance(1)
        return outcome.result()
    finally:
        stop.set()
        pool.shutdown(wait=False)


@cache
def _blas_controller() -> Any:
    # SciPy brings a second BLAS, which the controller sees only if it is already loaded.
    import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


class _SerialBlas:
    """Holds BLAS to one thread, as its idle threads spin and starve ours.

    The limit is process-wide, so the first user to enter sets it and the last to leave lifts it.
    """

    def __init__(self) -> None:
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._users = 0

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self._limit = _blas_controller().limit(limits=1, user_api="blas")
            self._users += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._limit.restore_original_limits()


serial_blas = _SerialBlas()


def ordered_map(
    function: Callable[[Item], Result], items: Sequence[Item], workers: int | None, label: str = ""
) -> Iterator[Result]:
    """Yield ``function(item)`` in order, computed on threads.

    Only a few items are in flight, which bounds memory and lets Ctrl-C end the work promptly.
    Cut the items by the size of the problem, never by ``workers``: results then do not depend on
    the number of threads, even in their rounding.
    """
    threads = min(thread_count(workers), len(items))
    with serial_blas, progress(len(items), label) as advance:
        if threads <= 1:
            for item in items:
                yield function(item)
                advance(1)
            return
        pool = ThreadPoolExecutor(threads)
        pending: deque[Future[Result]] = deque()
        try:
            for item in items:
                pending.append(pool.submit(function, item))
                if len(pending) > 2 * threads:
                    yield pending.popleft().result()
                    advance(1)
            while pending:
                yield pending.popleft().result()
                advance(1)
        finally:
            pool.shutdown(cancel_futures=True)
