"""`brood call --files`, which sends descriptors, and --split and --echo."""
import os
import random
import resource
import socket
import subprocess
import zlib

import pytest
import pythons
from harness import BROOD, encode, wait_for
from plugins import compile_library, error_of, lua_section, pool

MODULE = r"""
#include <brood/module.h>
#include <unistd.h>
static void sum(brood_job *job, void *context) {
    brood_str file = brood_arg(job, 0);
    unsigned char byte = 0;
    int64_t total = file.ptr[file.len];
    for (size_t i = 0; i < file.len; i++)
        total += (unsigned char)file.ptr[i];
    if (file.len && (read(brood_arg_fd(job, 0), &byte, 1) != 1 || byte != (unsigned char)*file.ptr))
        total = -1;
    brood_reply_int(job, total);
}
int brood_module_build(brood_module *module) {
    brood_register(module, "c.sum", sum, NULL);
    return 0;
}
"""
LUA = """
local function sum(text, total)
  for i = 1, #text do total = total + text:byte(i) end
  return total
end
return {
  ["lua.text"] = function(text) return sum(text, 0) end,
  ["lua.file"] = brood.takes_file(function(file)
    local total = 0
    for piece in file:lines(5000) do total = sum(piece, total) end
    return total
  end),
  ["lua.tail"] = brood.takes_file(function(file)
    kept = file
    file:seek("end", -3)
    return file:read("a")
  end),
  ["lua.kept"] = function() return io.type(kept) end,
  words = function(...) return table.concat({...}, "|") end,
}"""
PYTHON = """
import os, time, typing
kept = []
early = []
brood.on_worker_start(lambda: early.extend(open("/dev/null") for _ in range(9)))

@brood.job
def close_early():
    early.pop(5).close()

@brood.job
def as_bytes(data: bytes):
    return sum(data)

@brood.job
def as_file(file: typing.BinaryIO):
    return sum(file.read())

@brood.job
def tail(file: typing.BinaryIO):
    kept.append(file)
    file.seek(-3, os.SEEK_END)
    return file.read()

@brood.job
def is_closed():
    return kept[-1].closed

@brood.job
def gated(text):
    while not os.path.exists("gate"):
        time.sleep(0.005)
    return text
"""
SIZES = [0, 1, 4095, 65535, 65536, 65537, 300_000]


@pytest.fixture(scope="module")
def served():
    with pythons.shared_daemon() as daemon:
        compile_library(daemon.folder, "sum.so", MODULE)
        pythons.start(daemon, "[module:sum]\npath = sum.so\n[program:crc]\ncommand = gzip -c\n"
                      + lua_section(daemon, LUA) + pythons.inline(daemon, PYTHON, "3.11")
                      + pool(sandbox="yes", max_memory="64M")
                      + pythons.pools(free="", files="sandbox = yes\nsandbox_scratch = yes"))
        for size in SIZES:
            (daemon.folder / str(size)).write_bytes(random.Random(size).randbytes(size))
        yield daemon


def call(daemon, lines, *words):
    return daemon.command("call", *words, input="".join(f"{line}\n" for line in lines),
                          cwd=daemon.folder)


def open_files(daemon):
    """Only root may list a broker's descriptors, but since Linux 6.2 anyone can count them."""
    return os.stat(f"/proc/{daemon.process.pid}/fd").st_size


@pytest.mark.parametrize("name", ["main", "files"])
@pytest.mark.parametrize("job", ["c.sum", "lua.text", "lua.file", "as_bytes", "as_file"])
def test_a_sandboxed_job_reads_the_file(served, job, name):
    result = call(served, SIZES, "-p", name, "--files", "--echo", job)
    assert result.stdout == "".join(
        f"{size}\t{sum((served.folder / str(size)).read_bytes())}\n" for size in SIZES), result


def test_a_sandboxed_job_reads_its_file_after_another_has_closed_one(served):
    assert served.wire().call("close_early") is None
    assert call(served, [1], "--files", "as_file").stdout == (
        f"{sum((served.folder / '1').read_bytes())}\n")


def test_a_kept_job_is_replayed_with_its_file(daemon, folder):
    daemon.start(pythons.inline(daemon, PYTHON, "3.11") + pool(keep_failed="kept", timeout="200ms"))
    (folder / "full").write_text("the content")
    (folder / "empty").touch()
    assert call(daemon, ["full", "empty"], "--files", "gated").stderr.count("TIMEOUT") == 2
    wait_for(lambda: daemon.log().count("kept the failed request") == 2)
    (folder / "gate").touch()
    assert sorted(daemon.command("try", "--replay", path).stdout
                  for path in (folder / "kept").iterdir()) == ["\n", "the content\n"]


def test_a_program_has_the_file_as_its_input(served):
    result = call(served, [300_000], "-p", "free", "--files", "--json", "crc")
    packed = bytes.fromhex(result.stdout.split('"')[3])
    assert zlib.decompress(packed, 31) == (served.folder / "300000").read_bytes()


def test_a_file_may_pass_every_limit_and_is_closed_after_its_job(served):
    with open(served.folder / "huge", "wb") as file:
        file.seek(5 << 30)
        file.write(b"end")
    for job in ("tail", "lua.tail"):
        assert call(served, ["huge"], "--files", job).stdout == "end\n"
    assert served.wire().pipeline([("is_closed",), ("lua.kept",)]) == [1, "closed file"]


def test_a_line_that_names_no_file_fails_in_its_turn(served):
    os.mkfifo(served.folder / "fifo")
    (served.folder / "a b").write_text("text")
    lines = ["absent", "a b\r", ".", "fifo", "", "a b\0a b", "x" * 5000, "a b", "absent"]
    result = call(served, lines, "--files", "words", "<", "{}", ">")
    assert result.returncode == 1
    assert result.stdout.splitlines() == ["", "<|text|>", "", "", "", "", "", "<|text|>", ""]
    causes = ["1: absent: ERR cannot open the file: No such", "Is a directory", "not a regular",
              "No such", "NUL", "too long", "line 9"]
    errors = result.stderr.splitlines()
    assert len(errors) == len(causes) and all(map(str.__contains__, errors, causes))


def test_split_and_echo(served):
    lines = ["a,b,c", "short", ",x"]
    result = call(served, lines, "--lines", "--split", ",", "--echo", "words", "{2}:{1}", "{}")
    assert result.stdout == "a,b,c\tb:a|a,b,c\nshort\t\n,x\tx:|,x\n"
    assert result.stderr == "line 2: ERR the line has no field 2\n" and result.returncode == 1
    assert call(served, ["a\tb"], "--lines", "--split", r"\t", "words", "0").stdout == "0|a|b\n"
    assert call(served, ["a"], "--lines", "words", "{1}").stdout == "{1}|a\n"


@pytest.mark.parametrize("words", [
    ["--echo", "words"], ["--split", ",", "words"], ["--lines", "--split", "", "words"],
    ["--files", "--split", ",", "words"], ["--files", "words", "x{}"],
    ["--files", "words", "{}", "{}"],
])
def test_wrong_usage(served, words):
    assert call(served, [], *words).returncode == 2


def test_only_a_read_only_file_reaches_a_job(served):
    wire = served.wire()
    assert wire.call("CLIENT", "FILES") == "OK"
    assert "does not go with" in error_of(wire.call("MULTI"))
    near, far = socket.socketpair()
    with near, far, open(served.folder / "1", "r+b") as writable, \
            open(served.folder / "0", "rb") as good:
        for file, words, cause in [(far, ["{}"], "regular file"), (writable, ["{}"], "reading"),
                                   (good, ["x"], "needs the argument {}")]:
            socket.send_fds(wire.socket, [encode("words", *words)], [file.fileno()])
            assert cause in error_of(wire.read())
        assert "must come with a descriptor" in error_of(wire.call("words", "{}"))
        for byte in (b"w", b"o", b"r"):
            socket.send_fds(wire.socket, [byte], [good.fileno()])
        assert "more descriptors have come than jobs" in error_of(wire.read())


def test_descriptors_are_bounded_and_all_closed(daemon, folder):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

    daemon.start(pythons.inline(daemon, PYTHON, "3.11") + pool(), preexec_fn=limit)
    daemon.wire().call("as_bytes", "")
    before = open_files(daemon)
    for number in range(1000):
        (folder / str(number)).write_text(f"file {number}")
    (folder / "list").write_text("\n".join(map(str, range(1000))))
    clients = []
    for _ in range(3):
        with open(folder / "list") as names:
            clients.append(subprocess.Popen(
                [BROOD, "call", "-s", daemon.socket, "--files", "gated"], stdin=names, cwd=folder,
                stdout=subprocess.PIPE, text=True, preexec_fn=limit))
    wait_for(lambda: open_files(daemon) >= before + 32)
    assert daemon.wire().call("PING") == "PONG" and open_files(daemon) <= before + 48
    clients[2].kill()
    clients[2].communicate()
    (folder / "gate").touch()
    for client in clients[:2]:
        assert client.communicate()[0].splitlines() == [f"file {n}" for n in range(1000)]
    wait_for(lambda: open_files(daemon) <= before)
