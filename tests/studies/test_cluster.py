import os

import pytest
from swing_library import RULES, write_events, write_kb

from kbrun import InputError
from kbrun.studies.workers import parallel_map


def test_a_cluster_gives_what_this_computer_does(cli, tmp_path, cluster, monkeypatch):
    monkeypatch.chdir(tmp_path)  # the worker stays where it started
    write_events(tmp_path / "events", (160, 500, 900))
    write_kb(tmp_path / "old")
    write_kb(tmp_path / "new", RULES.replace("250 deg", "100 deg"))
    (tmp_path / "map.toml").write_text('encoding = "utf-8"')
    for line in ("run events --kb old", "evaluate events --kb old", "diff old new events"):
        words, tasks = [*line.split(), "--json", "--map", "map.toml"], cluster.scheduler.n_tasks
        here = cli(*(tmp_path / word if word == "events" else word for word in words))
        there = cli(*words, "--cluster", cluster.scheduler_address)
        assert there[:2] == here[:2] and "OST" in here.out
        assert cluster.scheduler.n_tasks == tasks + 3


def test_a_task_that_fails_on_a_cluster_is_explained(cluster):
    with pytest.raises(InputError, match="failed on this Dask cluster: No module named 'absent'"):
        list(parallel_map(__import__, ["absent"], cluster=cluster.scheduler_address))


def test_a_worker_that_dies_is_explained():
    with pytest.raises(InputError, match="a worker was killed"):
        list(parallel_map(os._exit, [1, 1], jobs=2))
