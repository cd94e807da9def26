"""`brood try`, keep_failed and dumpable: from a failed request to the line that is at fault."""
import hashlib
import os
import pty
import socket
import stat
import subprocess

import pytest

import phps
from harness import BROOD, PATIENCE, wait_for
from plugins import compile_library, error_of, lua_section, pool

MODULE = """#include <brood/module.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>
static void width(brood_job *job, void *context)
{
    char *colon = strchr(brood_arg(job, 0).ptr, ':');
    brood_reply_int(job, colon[1] - '0');
}
static void shout(brood_job *job, void *context)
{
    char *copy = malloc(77);
    brood_reply_text(job, strcpy(copy, "HEY"));
    if (!brood_argc(job))
        free(copy);
}
static void hang(brood_job *job, void *context)
{
    pause();
}
static void who(brood_job *job, void *context)
{
    brood_reply_array(job, 2);
    brood_reply_int(job, getpid());
    brood_reply_int(job, prctl(PR_GET_DUMPABLE));
}
int brood_module_build(brood_module *module)
{
    brood_register(module, "width", width, 0);
    brood_register(module, "shout", shout, 0);
    brood_register(module, "hang", hang, 0);
    brood_register(module, "who", who, 0);
    return 0;
}
"""
CRASH_LINE = "sizes.c:9"
SIZES = "[module:sizes]\npath = sizes.so\n"
OTHERS = """[table:rivers]
file = rivers.csv
key = name
[program:upper]
command = tr a-z A-Z
[python:shop]
script = shop.py
interpreter = /usr/bin/python3
"""
SHOP = """import asyncio, atexit, brood
atexit.register(print, "goodbye")
@brood.job
def total(count: int):
    price = count * 7
    if count == 13:
        breakpoint()
    return {"price": price}
@brood.job
async def later():
    await asyncio.sleep(0)
    return "done"
"""
SITE = """import hashlib, os
def application(environ, start_response):
    body = environ["wsgi.input"].read()
    if os.path.exists("broken"):
        os.abort()
    start_response("200 OK", [("X-Path", environ["PATH_INFO"])])
    return [hashlib.sha256(body).hexdigest().encode()]
"""


def compile_sizes(folder, *options):
    compile_library(folder, "sizes.so", '#line 1 "sizes.c"\n' + MODULE, "-g", *options)
    (folder / "sizes.c").write_text(MODULE)


def kept(daemon, count):
    wait_for(lambda: daemon.log().count("kept the failed request") == count, "the kept requests")
    return sorted((daemon.folder / "failed").iterdir())


def under(tool, daemon, *arguments):
    return subprocess.run([*tool, BROOD, "try", "-c", daemon.ini, *arguments], text=True,
                          stdin=subprocess.DEVNULL, capture_output=True, timeout=2 * PATIENCE)


@pytest.fixture
def shop(daemon, folder):
    (folder / "rivers.csv").write_text("name,km\nElbe,1094\n")
    (folder / "shop.py").write_text(SHOP)
    daemon.configure(OTHERS)
    return daemon


def test_a_crash_is_kept_and_replayed_to_its_line_under_gdb_and_valgrind(daemon, folder):
    compile_sizes(folder)
    wire = daemon.start(SIZES + pool(keep_failed="failed", sandbox="yes"), umask=0).wire()
    assert wire.call("width", "a:4") == 4
    assert error_of(wire.call("width", "a4")).startswith("CRASHED")
    [request] = kept(daemon, 1)
    assert stat.S_IMODE(request.stat().st_mode) == 0o600
    assert stat.S_IMODE(request.parent.stat().st_mode) == 0o700

    gdb = under(["gdb", "-nx", "-batch", "-ex", "run", "--args"], daemon, "--replay", request)
    assert "SIGSEGV" in gdb.stdout and CRASH_LINE in gdb.stdout, gdb
    valgrind = under(["valgrind", "-q"], daemon, "--replay", request)
    assert "Invalid read of size 1" in valgrind.stderr, valgrind
    assert f"width ({CRASH_LINE})" in valgrind.stderr


def test_valgrind_sees_a_modules_blocks_and_no_fault_of_broods(daemon, folder):
    compile_sizes(folder)
    daemon.configure(SIZES + lua_section(daemon, "return {}"))
    report = under(["valgrind", "--leak-check=full"], daemon, "shout", "and leak").stderr
    assert "definitely lost: 77 bytes in 1 blocks" in report and "shout (sizes.c:13)" in report
    assert "ERROR SUMMARY: 1 errors" in report, report


@pytest.mark.parametrize("sanitizer", ["address", "leak"])
def test_leak_sanitizer_finds_a_jobs_leak_and_no_other(daemon, folder, sanitizer):
    compile_sizes(folder, f"-fsanitize={sanitizer}")
    (folder / "rivers.csv").write_text("name,km\nElbe,1094\n")
    daemon.configure(SIZES + OTHERS.partition("[python")[0] + lua_section(daemon, "return {}"))
    clean = daemon.command("try", "shout")
    assert (clean.returncode, clean.stdout) == (0, "HEY\n") and "Sanitizer" not in clean.stderr
    leaky = daemon.command("try", "shout", "and leak")
    assert leaky.returncode and "77 byte(s) leaked in 1 allocation(s)" in leaky.stderr
    assert "sizes.c:13" in leaky.stderr


def test_the_job_runs_in_the_very_process_that_was_started(daemon, folder):
    compile_sizes(folder)
    daemon.configure(SIZES)
    with subprocess.Popen([BROOD, "try", "-c", daemon.ini, "who"], stdout=subprocess.PIPE) as tried:
        assert tried.stdout.read().split() == [b"%d" % tried.pid, b"1"]


@pytest.mark.parametrize("words, output", [
    (["hget", "rivers:Elbe", "km"], "1094\n"), (["--raw", "upper", "abc"], "ABC"),
    (["twice", "ab"], "abab\n"), (["--json", "total", "2"], '{"price":14}\n'),
    (["later"], "done\n")])
def test_every_runtime_can_be_tried(shop, words, output):
    shop.configure(OTHERS + lua_section(shop, "return {twice = function(s) return s .. s end}"))
    result = shop.command("try", *words)
    assert (result.returncode, result.stdout) == (0, output + "goodbye\n"), result


def test_php_jobs_can_be_tried(daemon):
    daemon.configure(phps.inline(daemon, "return ['twice' => fn (string $s) => $s . $s];"))
    result = daemon.command("try", "twice", "ab")
    assert (result.returncode, result.stdout) == (0, "abab\n"), result


def test_a_failed_job_or_build_is_named_and_gives_status_1(shop, folder):
    result = shop.command("try", "totl")
    assert result.returncode == 1 and "unknown command 'totl'" in result.stderr
    (folder / "rivers.csv").unlink()
    result = shop.command("try", "total", "1")
    assert result.returncode == 1 and "rivers.csv" in result.stderr


def test_pdb_talks_to_the_terminal(shop):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"p price + 1000\ncontinue\n")
    result = shop.command("try", "total", "13", stdin=terminal)
    os.close(keyboard)
    os.close(terminal)
    assert result.returncode == 0 and "(Pdb) 1091\n" in result.stdout, result


def test_coverage_records_the_lines_of_a_job(shop, folder):
    (folder / ".coveragerc").write_text("[run]\ninclude = shop.py\n")
    result = shop.command("try", "total", "1", cwd=folder,
                          env={**os.environ, "COVERAGE_PROCESS_START": ".coveragerc"})
    assert result.returncode == 0, result
    report = subprocess.check_output(["/usr/bin/python3", "-m", "coverage", "report", "-m"],
                                     cwd=folder, text=True)
    assert " 7, 11-12\n" in report


@pytest.mark.parametrize("size", [10, 3_000_000])
def test_an_http_request_is_kept_with_its_body(daemon, folder, size):
    (folder / "web.py").write_text(SITE)
    daemon.start("[python:web]\nwsgi = web:application\ninterpreter = /usr/bin/python3\n"
                 + pool(protocol="http", application="web", keep_failed="failed"))
    (folder / "broken").touch()
    body = (bytes(range(251)) * 12_000)[:size]
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(daemon.socket))
        client.sendall(b"PUT /up HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n" % size + body)
        assert client.recv(10) == b"HTTP/1.1 5"
    [request] = kept(daemon, 1)
    (folder / "broken").unlink()
    result = daemon.command("try", "--replay", request)
    assert (result.returncode, result.stdout) == (0, hashlib.sha256(body).hexdigest())
    assert result.stderr.startswith("HTTP/1.1 200 OK\nX-Path: /up\n")
    assert "X-Path: /down\n" in daemon.command("try", "/down?x=1").stderr

    for content, cause in (request.read_bytes()[:-1], "cut short"), (b"GET /\n", "not a request"):
        request.write_bytes(content)
        result = daemon.command("try", "--replay", request)
        assert result.returncode == 1 and cause in result.stderr


def test_time_outs_are_kept_until_the_folder_is_full(daemon, folder):
    compile_sizes(folder)
    (folder / "failed").mkdir()
    for number in range(99):
        (folder / "failed" / f"old{number}.request").touch()
    wire = daemon.start(SIZES + pool(keep_failed="failed", timeout="300ms")).wire()
    assert error_of(wire.call("nothing")).startswith("ERR")
    assert error_of(wire.call("hang", "for ever")).startswith("TIMEOUT")
    request = kept(daemon, 1)[0]
    assert request.name.endswith("-timeout.request") and b"for ever" in request.read_bytes()
    assert error_of(wire.call("width", "")).startswith("CRASHED")
    daemon.wait_for_log("has reached its limit")
    assert len(kept(daemon, 1)) == 100


def test_a_folder_that_cannot_be_made_is_named(daemon, folder):
    compile_sizes(folder)
    (folder / "no").mkdir()
    wire = daemon.start(SIZES + pool(keep_failed="no/such")).wire()
    (folder / "no").rmdir()
    assert error_of(wire.call("width", "")).startswith("CRASHED")
    daemon.wait_for_log("no/such: No such file or directory")


@pytest.mark.parametrize("setting, dumpable", [("", 0), ("dumpable = yes", 1)])
def test_workers_are_dumpable_only_when_asked(daemon, folder, setting, dumpable):
    compile_sizes(folder)
    assert daemon.start(f"[daemon]\n{setting}\n" + SIZES).wire().call("who")[1] == dumpable
