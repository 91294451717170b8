"""Spread work over this computer's cores or an existing Dask cluster."""

import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from kbrun.kb.diagnostics import InputError

CONNECT_SECONDS = 10
SPARE_TASKS = 8  # waiting on a cluster beyond two per thread, so that an adaptive one grows

Item = TypeVar("Item")
Result = TypeVar("Result")


def parallel_map(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    jobs: int | None = None,
    cluster: str | None = None,
) -> Iterator[Result]:
    """Yield `function(item)` in the items' order, on `jobs` cores (default: all) or a cluster."""
    if cluster is not None:
        return _on_cluster(function, items, cluster)
    return map(function, items) if jobs == 1 else _on_cores(function, items, jobs)


def can_fork() -> bool:
    """Whether this process can safely be copied: on Linux, while it has a single thread."""
    threads = Path("/proc/self/task")
    return sys.platform == "linux" and threads.is_dir() and len(list(threads.iterdir())) == 1


def forked_map(
    function: Callable[[Item], Result], items: Sequence[Item], jobs: int | None = None
) -> Iterator[Result]:
    """As `parallel_map`, in copies of this process, which start with all that it has loaded."""
    from concurrent.futures.process import ProcessPoolExecutor
    from multiprocessing import get_context

    count = min(jobs or len(os.sched_getaffinity(0)), len(items))
    pool = ProcessPoolExecutor(count, get_context("fork"), _inherit, (function,))
    try:
        with _telling_of_kills():
            yield from pool.map(_call_inherited, items)
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _telling_of_kills() -> Iterator[None]:
    from concurrent.futures import BrokenExecutor

    try:
        yield
    except BrokenExecutor:
        raise InputError("a worker was killed", help="if memory ran out, lower --jobs") from None


_inherited: Callable[[Any], Any]


def _inherit(function: Callable[[Any], Any]) -> None:
    global _inherited
    _inherited = function
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends a worker without a traceback
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _call_inherited(item: Any) -> Any:
    return _inherited(item)


def _end_with_parent() -> None:
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)


def _on_cores(
    function: Callable[[Item], Result], items: Iterable[Item], jobs: int | None
) -> Iterator[Result]:
    from joblib import Parallel, delayed, parallel_config

    with parallel_config("loky", inner_max_num_threads=1):
        parallel = Parallel(n_jobs=jobs or -1, return_as="generator")
    with _telling_of_kills():
        with _deaf_to_ctrl_c():
            results = parallel(delayed(function)(item) for item in items)
        yield from results


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """Workers that start meanwhile stay so, and print no traceback: joblib ends them."""
    is_main = threading.current_thread() is threading.main_thread()
    usual = signal.signal(signal.SIGINT, signal.SIG_IGN) if is_main else None
    try:
        yield
    finally:
        if usual is not None:
            signal.signal(signal.SIGINT, usual)


def _on_cluster(
    function: Callable[[Item], Result], items: Iterable[Item], address: str
) -> Iterator[Result]:
    # Not through joblib, which silently works here instead when a cluster has a single thread.
    with _connect(address) as client:
        running: deque[Any] = deque()
        for item in items:
            running.append(client.submit(function, item, pure=False))
            if len(running) > 2 * sum(client.nthreads().values()) + SPARE_TASKS:
                yield _outcome(running.popleft(), address)
        while running:
            yield _outcome(running.popleft(), address)


def _outcome(future: Any, address: str) -> Any:
    try:
        return future.result()
    except InputError:
        raise
    except Exception as error:  # a worker died, lacks kbrun, or cannot see the knowledge base
        hint = "the cluster needs this version of kbrun, and the same files under the same paths"
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(f"a task failed on this Dask cluster: {cause}", address, hint) from None


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--cluster needs Dask", help="pip install 'kbrun[cluster]'") from None
    try:
        return Client(address, timeout=CONNECT_SECONDS)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach this Dask cluster: {error}", address) from None
