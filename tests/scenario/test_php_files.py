"""A PHP job that takes its argument as a stream, with the attribute Brood\\File."""
import hashlib
import random
from collections.abc import Iterator

import pytest
from harness import Daemon
from phps import VERSIONS, inline
from plugins import build_error, error_of, pool
from pythons import shared_daemon

JOBS = r"""
function digest(#[Brood\File] $file): string {
    $hash = hash_init('md5');
    hash_update_stream($hash, $file);
    return hash_final($hash) . ' ' . fstat($file)['size'];
}
return [
    'digest' => digest(...),
    'rows' => function (string $separator, #[Brood\File] mixed ...$files): array {
        for ($rows = []; $files; fclose(array_shift($files))) {
            while ($row = fgetcsv($files[0], null, $separator, '"', '')) {
                $rows[] = $row;
            }
        }
        return $rows;
    },
    'tail' => function (#[Brood\File] $file): array {
        $GLOBALS['kept'] = $file;
        return [fseek($file, -9, SEEK_END), fseek($file, -3, SEEK_END), fread($file, 9),
                feof($file) || fread($file, 1) === '', @fwrite($file, 'x')];
    },
    'whole' => fn(#[Brood\File] $file) => fgets($file) . fread($file, fstat($file)['size']),
    'kept' => fn() => fread($GLOBALS['kept'], 1),
];
"""


@pytest.fixture(scope="module", params=VERSIONS)
def served(request: pytest.FixtureRequest) -> Iterator[Daemon]:
    with shared_daemon() as daemon:
        (daemon.folder / "php.ini").write_text("memory_limit = 8M\n")
        yield daemon.start(inline(daemon, JOBS, request.param, ini="php.ini") + pool(sandbox="yes"))


@pytest.mark.parametrize("size", [0, 1, 65536, 20_000_001])
def test_a_sandboxed_job_reads_a_file_beyond_its_memory_limit(served: Daemon, size: int) -> None:
    content = random.Random(size).randbytes(size)
    (served.folder / "upload").write_bytes(content)
    result = served.command("call", "--files", "digest", input=f"{served.folder}/upload\n")
    assert result.stdout == f"{hashlib.md5(content).hexdigest()} {size}\n", result.stderr


def test_bytes_become_a_stream_that_ends_with_its_job(served: Daemon) -> None:
    wire = served.wire()
    assert wire.call("rows", ";", 'a;"b;c"\nd', "e\n") == [["a", "b;c"], ["d"], ["e"]]
    assert wire.call("tail", "abcdef") == [-1, 0, "def", 1, 0]
    assert "TypeError: fread()" in error_of(wire.call("kept"))


def test_one_fread_takes_all_that_it_asks_for(served: Daemon) -> None:
    text = "first line\n" + random.Random(1).randbytes(500_000).hex()
    assert served.wire().call("whole", text) == text


def test_a_type_that_no_stream_has_fails_the_build(daemon: Daemon) -> None:
    script = inline(daemon, r"return ['size' => fn(#[Brood\File] string $file) => 1];")
    assert "must have the type mixed, or none" in build_error(daemon, script + pool())
