import pytest


@pytest.fixture
def cluster():
    """One Dask worker, in a process of its own on this computer."""
    distributed = pytest.importorskip("distributed")
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    settings["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, scheduler_port=0, **settings) as running:
        yield running
