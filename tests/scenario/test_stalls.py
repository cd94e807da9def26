"""A process that loses its CPU for a while changes nothing that a user can see."""
import os
import signal

from harness import Daemon, process_fields, wait_for
from probe import ini


def test_a_pools_only_worker_keeps_a_job_that_it_is_slow_to_pick_up(daemon: Daemon) -> None:
    daemon.start(ini(workers=1, max_jobs=1))
    late = daemon.workers()[0]["pid"]
    os.kill(late, signal.SIGSTOP)
    try:
        wait_for(lambda: process_fields(late)[0] == "T")
        wire = daemon.wire().send("pid")
        wait_for(lambda: daemon.pool()["queued"] or daemon.workers()[0].get("job_seconds", 0) > 0.2)
    finally:
        os.kill(late, signal.SIGCONT)
    assert wire.read() == late
