"""What the log says when a PHP job fails without throwing."""
import pytest
from harness import Daemon
from phps import VERSIONS, inline
from pythons import pools

SCRIPT = """return ['twice' => fn(int $n) => 2 * $n, 'date' => fn() => new DateTime(),
                    'leave' => fn() => exit(1), 'hog' => fn() => ini_set('memory_limit', '4M')
                                                                 . str_repeat('x', 8 << 20)];"""


@pytest.mark.parametrize("version", VERSIONS)
def test_each_failure_is_one_line_with_no_c_stack(daemon: Daemon, version: str) -> None:
    wire = daemon.start(inline(daemon, SCRIPT, version) + pools(main="")).wire()
    errors = {job: wire.call(job).removeprefix("ERR ") for job in ("twice", "date", "leave", "hog")}
    daemon.stop()
    for job, error in errors.items():
        line, = (line for line in daemon.log().splitlines() if f"job {job} failed" in line)
        assert line.endswith(f": {error}")
    assert "brood.so" not in daemon.log()
