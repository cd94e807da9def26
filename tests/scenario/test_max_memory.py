"""max_memory counts each private page of a worker and its family once, and nothing else."""
import os

import pytest
from appetite import hungry_ini
from harness import MODULES, is_alive, wait_for
from probe import is_error

LIMITED = {"workers": 1, "max_memory": "64M", "timeout": "20s"}


def test_pages_that_forks_share_count_once(daemon):
    daemon.start(hungry_ini(**LIMITED))
    wire = daemon.wire()
    assert wire.call("fork", 24, 6, 0) == wire.call("pid")


@pytest.mark.parametrize("job, pool", [
    (("fork", 24, 3, 24), {}),
    (("orphan", 100), {}),
    (("shared", 100), {}),
    (("shared", 100), {"sandbox": "yes"}),
], ids=["written by forks", "orphan in another session", "shared mapping", "in the sandbox"])
def test_memory_outside_the_workers_heap_counts(daemon, job, pool):
    daemon.start(hungry_ini(**LIMITED, **pool))
    assert is_error(daemon.wire().call(*job), "CRASHED", "max_memory")


def test_what_a_thread_takes_in_an_idle_worker_counts(daemon):
    daemon.start(hungry_ini(**LIMITED))
    wire = daemon.wire()
    pid = wire.call("background", 100)
    wait_for(lambda: not is_alive(pid), "the worker to be replaced")
    assert isinstance(wire.call("pid"), int)


@pytest.mark.parametrize("heap", ["hardened", "system"])
def test_the_dataset_counts_where_it_is_written_and_not_where_it_is_read(daemon, heap):
    daemon.start(hungry_ini({"dataset": 100, "shared_dataset": 100}, {"heap": heap}, **LIMITED))
    wire = daemon.wire()
    assert wire.call("read") == wire.call("fork", 1, 2, 0) == wire.call("pid")
    assert is_error(wire.call("write"), "CRASHED", "max_memory")


def test_a_daemon_that_cannot_see_its_workers_refuses_to_start_with_a_limit(daemon):
    hidden = {**os.environ, "LD_PRELOAD": str(MODULES / "hidden_processes.so")}
    daemon.start(hungry_ini(), wait=False, env=hidden)
    wait_for(lambda: daemon.process.poll() or " is serving" in daemon.log())
    assert "max_memory of [pool:main] cannot be enforced" in daemon.log()
    daemon.start(hungry_ini(max_memory="off"), env=hidden)
    assert daemon.wire().call("say", "unlimited") == "unlimited"
