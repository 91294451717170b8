"""Spread work over this computer's cores or an existing Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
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


def _on_cores(
    function: Callable[[Item], Result], items: Iterable[Item], jobs: int | None
) -> Iterator[Result]:
    from joblib import Parallel, delayed, parallel_config

    with parallel_config("loky", inner_max_num_threads=1):
        parallel = Parallel(n_jobs=jobs or -1, return_as="generator")
    yield from parallel(delayed(function)(item) for item in items)


def _on_cluster(
    function: Callable[[Item], Result], items: Iterable[Item], address: str
) -> Iterator[Result]:
    # Not through joblib, which silently works here instead when a cluster has a single thread.
    with _connect(address) as client:
        running: deque[Any] = deque()
        for item in items:
            running.append(client.submit(function, item, pure=False))
            if len(running) > 2 * sum(client.nthreads().values()) + SPARE_TASKS:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--cluster needs Dask", help="pip install 'kbrun[cluster]'") from None
    try:
        return Client(address, timeout=CONNECT_SECONDS)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach this Dask cluster: {error}", address) from None
