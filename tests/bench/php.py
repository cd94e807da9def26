"""PHP 8.5, whose allocator re-keys in every forked child, and the fragmented heap on it."""
import json
import os
import shutil

from measure import OUTPUT, SOURCES, timed

ABSENT = ("PHP 8.5 was not measured: set `PHP85` to its `php`, or run `make bench-php85`, "
          "which installs conda-forge's.")


def find_php85(bench):
    """The path of PHP 8.5; or None, with a note in the results."""
    php = shutil.which(os.environ.get("PHP85") or OUTPUT / "php85/bin/php")
    if not php:
        bench.note(ABSENT)
        return None
    version = timed([php, "-r", "echo PHP_VERSION;"])[1]
    assert version.startswith("8.5."), f"{php} is PHP {version}, not 8.5"
    return php


def fork_children(php, mib, children=3, **environment):
    """Runs fork.php. Returns its seconds, and start_us, faults and private_bytes of each child."""
    seconds, output = timed([php, SOURCES / "fork.php", mib, children],
                            env={**os.environ, **environment})
    return seconds, [json.loads(line) for line in output.splitlines()]
