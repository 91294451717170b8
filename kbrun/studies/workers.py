"""Spread work over this computer's cores or an existing Dask cluster."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any, TypeVar

from kbrun.kb.diagnostics import InputError

CONNECT_SECONDS = 10

Item = TypeVar("Item")
Result = TypeVar("Result")


def parallel_map(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    jobs: int | None = None,
    cluster: str | None = None,
) -> Iterator[Result]:
    """Yield `function(item)` in the items' order, on `jobs` cores (default: all) or a cluster."""
    if jobs == 1 and cluster is None:
        yield from map(function, items)
        return
    from joblib import Parallel, delayed, parallel_config

    with ExitStack() as stack:
        if cluster is None:
            stack.enter_context(parallel_config("loky", inner_max_num_threads=1))
        else:
            client = stack.enter_context(_connect(cluster))
            stack.enter_context(parallel_config("dask", client=client))
        parallel = Parallel(n_jobs=jobs or -1, return_as="generator")
        yield from parallel(delayed(function)(item) for item in items)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--cluster needs Dask", help="pip install 'kbrun[cluster]'") from None
    try:
        return Client(address, timeout=CONNECT_SECONDS)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach this Dask cluster: {error}", address) from None
