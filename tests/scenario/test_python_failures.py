"""A Python job that goes wrong fails alone, and the log has its file and line."""
import pytest
from harness import wait_for
from plugins import error_of
from pythons import VERSIONS, place, pools, section, shared_daemon, start

LIMITS = {"free": "", "timed": "timeout = 800ms", "small": "max_memory = 32M",
          "watched": "slow_job = 200ms"}


@pytest.fixture(scope="module", params=VERSIONS)
def served(request):
    with shared_daemon() as daemon:
        yield start(daemon, section(daemon, "failures.py", request.param) + pools(**{
            f"{limit}-{sandbox}": f"{line}\nsandbox = {sandbox}"
            for limit, line in LIMITS.items() for sandbox in ("no", "yes")}))


def wait_for_place(daemon, job, since):
    line = place("failures.py", job)
    wait_for(lambda: line.search(daemon.log(), since), f"{line.pattern} in the log")


@pytest.mark.parametrize("sandbox", ["no", "yes"])
@pytest.mark.parametrize("job, limit, errors", [
    ("exception", "free", "ERR ValueError: no such"),
    ("leave", "free", "ERR SystemExit: 3"),
    ("segfault", "free", "CRASHED"),
    ("abort", "free", "CRASHED"),
    ("exit_at_once", "free", "CRASHED"),
    ("exit_in_c", "free", "CRASHED"),
    ("recurse", "free", "ERR RecursionError"),
    ("recurse_far", "free", "ERR RecursionError"),
    # Only newer Pythons guard the C stack.
    ("recurse_in_c", "free", ("ERR RecursionError", "CRASHED")),
    ("ask_too_much", "free", "ERR MemoryError"),
    ("spin", "timed", "TIMEOUT"),
    ("hang", "timed", "TIMEOUT"),
    ("deadlock", "timed", "TIMEOUT"),
    ("await_for_ever", "timed", "TIMEOUT"),
    ("hoard", "small", "CRASHED"),
    ("recurse_for_ever", "small", "CRASHED"),
])
def test_a_job_fails_alone_and_the_log_has_its_line(served, job, limit, errors, sandbox):
    since = len(served.log())
    before, failure, after = served.wire(f"{limit}-{sandbox}").pipeline(
        [("fine",), (job,), ("fine",)])
    assert error_of(failure).startswith(errors) and "sandbox" not in failure
    assert ("max_memory" in failure) == (limit == "small")
    assert before == after == "fine"
    wait_for_place(served, job, since)
    assert served.log()[since:].count("\n") < 500


@pytest.mark.parametrize("sandbox", ["no", "yes"])
@pytest.mark.parametrize("job", ["dawdle", "dawdle_in_async"])
def test_a_slow_job_has_its_line_logged_and_goes_on(served, job, sandbox):
    since = len(served.log())
    assert served.wire(f"watched-{sandbox}").call(job, 1) == 1
    wait_for_place(served, job, since)
