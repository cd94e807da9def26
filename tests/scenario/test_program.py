"""Programs as jobs."""
import os
import random
import shutil
import signal

from harness import is_alive, wait_for
from plugins import error_of, pool

CAT = "[program:cat]\ncommand = /bin/cat\n"
SHELL = "[program:sh]\ncommand = /bin/sh\n"  # the job's argument is the script


def test_input_and_output_of_many_megabytes(daemon):
    daemon.start(CAT + SHELL)
    client = daemon.client(decode_responses=False)
    data = random.Random(1).randbytes(20 << 20)
    assert client.execute_command("cat", data) == data
    assert client.execute_command("cat") == b""
    noisy = "head -c 5000000 /dev/zero >&2; head -c 5000000 /dev/zero; exit\n" + "#" * (5 << 20)
    assert client.execute_command("sh", noisy) == bytes(5000000)


def test_arguments_are_never_read_by_a_shell(daemon):
    wire = daemon.start(CAT + "[program:show]\ncommand = printf [%s]\narguments = yes\n").wire()
    assert wire.call("show", "", "a b", "$HOME;*", "") == "[a b][$HOME;*][]"
    assert "argument 3 holds a NUL" in error_of(wire.call("show", "", "a", "b\0c"))
    assert "arguments = yes" in error_of(wire.call("cat", "", "--version"))


def test_a_failure_gives_the_status_and_the_end_of_standard_error(daemon):
    wire = daemon.start(SHELL).wire()
    assert wire.call("sh", "echo out; exit 3") == "ERR /bin/sh exited with status 3"
    reply = error_of(wire.call("sh", "seq 100000 >&2; printf 'the\\0end\\r\\n' >&2; exit 4"))
    assert "status 4: " in reply and reply.endswith("99999 100000 the end") and len(reply) < 1100
    assert "killed by SIGSEGV (Segmentation fault)" in error_of(wire.call("sh", "kill -SEGV $$"))


def test_a_failed_start_gives_its_errno(daemon, folder):
    program = folder / "program"
    program.write_text("echo there is no interpreter line\n")
    program.chmod(0o755)
    wire = daemon.start(f"[program:own]\ncommand = {program}\n").wire()
    assert "ENOEXEC" in error_of(wire.call("own"))
    program.unlink()
    assert wire.call("own") == f"ERR cannot start {program}: No such file or directory (ENOENT)"


def test_a_program_starts_clean(daemon, folder):
    daemon.start(SHELL + "[program:env]\ncommand = env\n"
                 "[program:signals]\ncommand = grep -E ^Sig(Blk|Ign) /proc/self/status\n",
                 env={**os.environ, "SECRET": "1", "LANG": "C.UTF-8"},
                 preexec_fn=lambda: signal.signal(signal.SIGQUIT, signal.SIG_IGN))
    wire = daemon.wire()
    environment = dict(line.split("=", 1) for line in wire.call("env").splitlines())
    assert environment["LANG"] == "C.UTF-8"
    assert set(environment) <= {"PATH", "HOME", "LANG", "LC_ALL", "TZ", "TMPDIR"}
    assert [int(mask, 16) for mask in wire.call("signals").split()[1::2]] == [0, 0]
    assert wire.call("sh", "ls /proc/$$/fd; pwd -P").split() == [*"012", str(folder.resolve())]


def test_endless_output_is_cut_off_and_nothing_leaks(daemon):
    daemon.start("[daemon]\nmax_reply = 1M\n[program:yes]\ncommand = yes\n" + SHELL + pool(),
                 prefix=["prlimit", "--nofile=100"])
    wire = daemon.wire()
    worker = wire.call("sh", "echo $PPID")
    assert "max_reply" in error_of(wire.call("yes"))
    assert wire.pipeline([("sh", "echo $PPID")] * 120) == [worker] * 120
    assert len(daemon.processes()) == 3


def test_a_time_out_ends_the_program_and_its_children(daemon, folder):
    wire = daemon.start(SHELL + pool(timeout="1500ms")).wire()
    script = "trap '' TERM; sleep 60 & one=$!; setsid sleep 60 & echo $$ $one $! > pids; wait"
    assert error_of(wire.call("sh", script)).startswith("TIMEOUT")
    pids = (folder / "pids").read_text().split()
    assert len(pids) == 3
    wait_for(lambda: not any(map(is_alive, pids)), "the program's processes to end")
    assert wire.call("sh", "echo next") == "next\n"


def test_output_that_passes_through_an_orphan_is_whole(daemon, folder):
    """The filter outlives the shell, and waits until the master has swept up after a worker."""
    daemon.start(SHELL + pool() + "[pool:other]\nlisten = other.sock\ntimeout = 1500ms\n")
    wire = daemon.wire().send("sh", "setsid sh -c 'echo $$ >orphan; until [ -e swept ]; "
                                    "do sleep 0.01; done; echo late' & echo early")
    wait_for((folder / "orphan").exists)
    error_of(daemon.wire("other").call("sh", "setsid sleep 60 & echo $! >stray; wait"))
    wait_for(lambda: not is_alive((folder / "stray").read_text().strip()))
    (folder / "swept").touch()
    assert wire.read() == "early\nlate\n"


def test_nothing_of_a_program_outlives_its_job_but_a_script_keeps_its_helper(daemon, folder):
    (folder / "jobs.lua").write_text("return {start = function() helper = io.popen("
                                     "'echo $$; exec sleep 60') return helper:read() end}")
    wire = daemon.start(SHELL + "[lua:jobs]\nscript = jobs.lua\n" + pool()).wire()
    helper = wire.call("start")
    pids = wire.call("sh", "exec 3>&1 >/dev/null 2>&1; setsid sh -c "
                           "'setsid sleep 60 3>&- & echo $$ $! >&3; exec sleep 60 3>&-' &")
    assert [os.path.exists(f"/proc/{pid}") for pid in pids.split()] == [False, False]
    assert is_alive(helper)


def test_a_program_runs_after_a_deploy_has_moved_or_removed_its_folder(daemon, folder):
    (folder / "release").mkdir()
    (folder / "release/motto").write_text("first")
    daemon.ini = folder / "release/brood.ini"
    wire = daemon.start(SHELL + pool(listen=daemon.socket, max_jobs=1)).wire()
    (folder / "release").rename(folder / "previous")
    assert wire.call("sh", "cat motto") == "first"
    shutil.rmtree(folder / "previous")
    assert wire.call("sh", "echo still") == "still\n"
