"""What the log and the client get when a job says much, or fails at a bad moment."""
import re
import socket

import phps
import pytest
import pythons
from harness import Daemon, Wire, encode, wait_for
from plugins import compile_library, error_of, lua_section, pool

SECTIONS = {
    "lua": lambda daemon: lua_section(daemon, """return {
        say = function(text) print(text) end, fail = function(text) error(text) end }"""),
    "standard output": lambda daemon: lua_section(daemon, """return {
        say = function(text) io.write(text, "\\n") end, fail = error }"""),
    "python": lambda daemon: pythons.inline(daemon, """
brood.job("say")(lambda text: print(text))
@brood.job
def fail(text):
    raise ValueError(text)
""", "3.11"),
    "php": lambda daemon: phps.inline(daemon, """return [
        'say' => function ($text) { echo $text, "\\n"; }, 'count' => fn(int $number) => $number,
        'fail' => fn($text) => throw new Exception($text)];"""),
}


def strict_log(daemon: Daemon) -> str:
    """Raises an error if a character is broken. The last line may be on its way still."""
    return (daemon.folder / "log").read_bytes().rpartition(b"\n")[0].decode()


@pytest.mark.parametrize("language", SECTIONS)
def test_long_text_is_logged_in_full_and_cut_between_characters(daemon: Daemon,
                                                                language: str) -> None:
    wire = daemon.start(SECTIONS[language](daemon) + pool()).wire()
    assert wire.call("say", "\0" + "雪" * 7000 + "§") is None
    wait_for(lambda: "§" in strict_log(daemon))
    assert strict_log(daemon).count("雪") == 7000 and "\\x00雪" in strict_log(daemon)

    # One of three offsets puts any limit inside a character.
    for text in ("x" * offset + "雪" * 2000 for offset in range(3)):
        for job in ["fail", "count"] if language == "php" else ["fail"]:
            assert "雪".encode() in error_of(wire.call(job, text)).encode()
    daemon.stop()
    assert strict_log(daemon).count("雪") > 7000


def test_output_that_pauses_within_a_character_is_not_cut_there(daemon: Daemon) -> None:
    wire = daemon.start(lua_section(daemon, """return {
        write = function(bytes) io.write(bytes):flush() end }""") + pool()).wire()
    wire.call("write", "first 雪".encode()[:-1])
    daemon.wait_for_log("output: first")
    wire.call("write", "雪\n".encode()[2:])
    daemon.wait_for_log("output: 雪")


def test_an_error_is_logged_when_there_is_no_memory_for_its_traceback(daemon: Daemon) -> None:
    wire = pythons.start(daemon, pythons.inline(daemon, """
import resource
@brood.job
def hoard():
    note = "x" * (100 << 20)
    resource.setrlimit(resource.RLIMIT_AS, (1, resource.RLIM_INFINITY))
    try:
        return note * 2
    except MemoryError as error:
        error.add_note(note)
        raise
""", "3.11") + pool()).wire()
    assert error_of(wire.call("hoard")) == "ERR MemoryError"
    daemon.stop()
    assert daemon.log().count("job hoard failed: MemoryError") == 1


def test_a_crash_has_its_stack_while_the_pools_errors_are_left_out(daemon: Daemon) -> None:
    compile_library(daemon.folder, "jobs.so", """
        #include <brood/module.h>
        #include <stdlib.h>
        static void fail_then_crash(brood_job *job, void *context) {
            brood_reply_error(job, "no luck");
            if (brood_argc(job))
                abort();
        }
        int brood_module_build(brood_module *module) {
            brood_register(module, "fail", fail_then_crash, NULL);
            return 0;
        }""")
    wire = daemon.start("[module:jobs]\npath = jobs.so\n" + pool(max_jobs=1)).wire()

    def crash_is_muted() -> bool:
        """A new worker logs its error, so only the broker's limit on the pool leaves that out."""
        wire.pipeline([("fail",)] * 50)
        pid = re.search(r"worker (\d+)", error_of(wire.call("fail", "and crash")))[1]
        wait_for(lambda: re.search(rf"worker {pid}: +#\d+ \w*abort", daemon.log()), "the stack")
        return f"worker {pid}: job fail failed" not in daemon.log()
    wait_for(crash_is_muted)


def test_a_ping_that_waits_takes_no_file(daemon: Daemon) -> None:
    (daemon.folder / "letter").write_text("dear")
    daemon.start(lua_section(daemon, """
        while not io.open("gate") do os.execute("sleep 0.01") end
        return { read = function(text) return text end }""") + pool(), wait=False)
    wait_for(lambda: daemon.command("status").returncode == 0)
    wire = Wire(daemon.socket)
    assert wire.call("CLIENT", "FILES") == "OK"
    with open(daemon.folder / "letter") as letter:
        socket.send_fds(wire.socket, [encode("PING") + encode("read", "{}")], [letter.fileno()])
    wire.send("PING", "one", "two")
    wait_for(lambda: daemon.pool()["queued"] == 3)
    (daemon.folder / "gate").touch()
    assert [wire.read(), wire.read()] == ["PONG", "dear"]
    assert wire.read() == wire.call("PING", "one", "two") == (
        "ERR wrong number of arguments for 'ping' command")


@pytest.mark.parametrize("version", phps.VERSIONS)
@pytest.mark.parametrize("fault", ["throw new Exception('late')", "str_repeat('x', 1 << 30)"])
def test_a_fatal_error_in_a_shutdown_function_retires_the_worker(daemon: Daemon, version: str,
                                                                 fault: str) -> None:
    daemon.start(phps.inline(daemon, """return function () {
        echo getmypid();
        if (isset($_GET['fail'])) { register_shutdown_function(fn() => %s); }
    };""" % fault, version, ini=phps.WEB_INI) + pool(application="main", max_jobs=0))
    visitor = phps.Visitor(daemon.socket)
    first = visitor.ask("/").body
    assert visitor.ask("/").body == first
    assert visitor.ask("/?fail").status == 500
    after = visitor.ask("/")
    assert after.status == 200 and after.body != first
    daemon.wait_for_log("PHP Fatal error")
