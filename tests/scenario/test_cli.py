"""The brood command."""
import json
import os
import pty
import signal
import subprocess

import pytest
from harness import BROOD, brood, wait_for
from probe import ini, occupy, write

SHAPES = """
return {
  shapes = function() return {1, 2.5, true, "a\\tb\\nc", {k = "v"}, "\\255"} end,
  none = function() end,
  join = function(...) return table.concat({...}, "|") end,
  picky = function(word) return word ~= "bad" and word or error("no", 0) end,
}
"""


@pytest.fixture
def call(daemon):
    (daemon.folder / "shapes.lua").write_text(SHAPES)
    daemon.start(ini(extra="[lua:shapes]\nscript = shapes.lua\n"
                           "[pool:few]\nlisten = few.sock\njobs = say\n"))
    return lambda *words, **options: brood("call", "-s", daemon.socket, *words, **options)


def test_call_prints_each_kind_of_reply(call):
    assert call("join", "-5", "", "{}").stdout == "-5||{}\n"
    assert call("--raw", "say", "no newline").stdout == "no newline"
    assert call("none").stdout == "\n"
    assert call("shapes", text=False).stdout == b"1\n2.5\n1\na\tb\nc\nk\nv\n\xff\n"
    assert json.loads(call("--json", "shapes").stdout) == [
        1, 2.5, True, "a\tb\nc", {"k": "v"}, {"hex": "ff"}]


def test_call_fails_on_an_error_reply(call):
    result = call("picky", "bad")
    assert (result.returncode, result.stdout) == (1, "") and result.stderr.startswith("ERR")
    result = call("--json", "picky", "bad")
    assert result.returncode == 1 and json.loads(result.stdout)["error"].startswith("ERR")


def test_call_finds_the_socket(call, daemon):
    assert daemon.command("call", "-p", "few", "--list").stdout == "say\n"
    assert "shapes" in daemon.command("call", "--list").stdout.split()
    assert brood("call", "say", "x", env={"BROOD_SOCKET": daemon.socket}).stdout == "x\n"
    assert "has no [pool:nope]" in daemon.command("call", "-p", "nope", "say").stderr
    result = brood("call", "-s", daemon.folder / "absent", "say")
    assert result.returncode == 1 and "absent: No such file" in result.stderr


def test_call_reads_an_argument_from_a_file_or_standard_input(call, folder):
    payload = bytes(range(256)) * 20_000
    (folder / "payload").write_bytes(payload)
    assert call("--raw", "-f", folder / "payload", "say", text=False).stdout == payload
    assert call("-x", "join", "<{}>", "z", input="a\nb").stdout == "<a\nb>|z\n"
    assert "cannot read" in call("-f", folder / "absent", "say").stderr


def test_lines_gives_exactly_one_line_for_each(call):
    result = call("--lines", "picky", input=b"\xef\xbb\xbfa\r\n\nbad\n{} b\nlast", text=False)
    assert (result.returncode, result.stdout) == (1, b"a\n\n\n{} b\nlast\n")
    assert result.stderr.startswith(b"line 3: ERR")
    assert call("--lines", "join", "{}-{}", "x", input="1\n2\n").stdout == "1-1|x\n2-2|x\n"
    assert call("--lines", "shapes", input=b"\n", text=False).stdout \
        == b"1\t2.5\t1\ta\\tb\\nc\tk\tv\t\xff\n"
    assert call("--lines", "--json", "picky", input="é\nbad\n").stdout.startswith('"é"\n{"error":')
    assert call("--lines", "join", "{}\n", input="1\n2\n").stdout == "1\n2\n"
    assert call("--lines", "say", input="").stdout == ""
    many = "".join(f"{i}\n" for i in range(300_000))
    is_same = call("--lines", "say", input=many).stdout == many
    assert is_same


def test_lines_answers_each_line_as_it_comes(call, daemon):
    with subprocess.Popen([BROOD, "call", "-s", daemon.socket, "--lines", "say"], bufsize=0,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for line in (b"one\n", b"two\n"):
            process.stdin.write(line)
            assert process.stdout.readline() == line
    assert process.returncode == 0


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_lines_goes_on_past_lines_that_are_too_large(daemon, folder, form):
    (folder / "note.lua").write_text("""return {note = function(line)
        local file = io.open("notes", "a") file:write(line, "\\n") file:close() return true end}""")
    daemon.start("[daemon]\nmax_request = 1K\n[lua:note]\nscript = note.lua\n")
    sizes = {0: 1100, 700: 3_000_000, 701: 1100, 1999: 1100}
    lines = ["x" * sizes[i] if i in sizes else str(i) for i in range(2000)]
    result = daemon.command("call", "--lines", *form, "note", input="\n".join(lines))
    error = "ERR Protocol error: the request is larger than max_request"
    good, bad = ("true", f'{{"error":"{error}"}}') if form else ("1", "")
    assert result.stdout.splitlines() == [bad if i in sizes else good for i in range(2000)]
    assert result.stderr.splitlines() == [f"line {i + 1}: {error}" for i in sizes]
    assert result.returncode == 1
    assert sorted(map(int, (folder / "notes").read_text().split())) == [
        i for i in range(2000) if i not in sizes]


def test_a_full_disk_is_a_failure(call):
    with open("/dev/full", "w") as full:
        result = call("say", "x", capture_output=False, stdout=full, stderr=subprocess.PIPE)
    assert result.returncode == 1 and "cannot write the output" in result.stderr


def test_run_serves_for_one_command(daemon):
    daemon.configure(ini())
    result = daemon.command("run", "--", "sh", "-c", f"{BROOD} call say hello; exit 7")
    assert (result.returncode, result.stdout) == (7, "hello\n")
    assert not daemon.socket.exists()
    assert daemon.command("run", "--", "sh", "-c", "kill -9 $$").returncode == 137
    assert daemon.command("run", "--", "/no/such/program").returncode == 127


def test_run_passes_a_signal_on_and_starts_nothing_after_a_failed_build(daemon):
    daemon.configure(ini())
    with subprocess.Popen([BROOD, "run", "-c", daemon.ini, "--", "sh", "-c", "echo; exec sleep 60"],
                          stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        run.terminate()
    assert run.returncode == 128 + signal.SIGTERM and not daemon.socket.exists()
    write(daemon, "data", "fail")
    daemon.configure(ini({"data": "data"}))
    result = daemon.command("run", "--", "echo", "ran")
    assert (result.returncode, result.stdout) == (1, "") and "says to fail" in result.stderr


@pytest.mark.parametrize("data, status, words", [
    ("1", 0, "the dataset takes 2"), ("fail", 1, "says to fail"),
    ("crash", 1, "SIGSEGV (Segmentation fault) at [module:probe]")])
@pytest.mark.parametrize("heap", ["hardened", "system"])
def test_check_builds_on_request(daemon, heap, data, status, words):
    write(daemon, "data", data)
    daemon.configure(ini({"data": "data", "ballast": 20}, {"heap": heap}))
    assert daemon.command("check").returncode == 0
    result = daemon.command("check", "--build")
    assert result.returncode == status and words in result.stdout + result.stderr


def test_status_answers_while_every_worker_is_busy(daemon):
    (daemon.folder / "t.csv").write_text("k,v\na,1\nb,2\n")
    os.utime(daemon.folder / "t.csv", (0, 86400 * 365))
    daemon.start(ini(workers=1, extra="[table:t]\nfile = t.csv\nkey = k\n"))
    daemon.wire().pipeline([("say", "x"), ("nosuch",)])
    held = occupy(daemon)
    status = daemon.status()
    assert (status["tables"][0]["rows"], status["tables"][0]["file_time"]) == (2, 86400 * 365)
    worker, = status["pools"][0]["workers"]
    assert worker["state"] == "busy" and worker["start_us"] > worker["fork_us"] > 0
    table = daemon.command("status", env={"TZ": "UTC"}).stdout
    assert "1971-01-01 00:00:00" in table and f"{worker['pid']}" in table
    metrics = daemon.command("status", "--prometheus").stdout.splitlines()
    assert {'brood_jobs_total{pool="main",outcome="error"} 1', 'brood_table_rows{table="t"} 2',
            'brood_workers{pool="main",state="busy"} 1',
            'brood_job_duration_seconds_bucket{pool="main",le="+Inf"} 2'} <= set(metrics)
    write(daemon, "gate")
    assert held.read() == "held "


def test_watch_draws_sparklines(daemon):
    daemon.start(ini())
    with subprocess.Popen([BROOD, "status", "-c", daemon.ini, "--watch"], encoding="utf-8",
                          stdout=subprocess.PIPE) as watch:
        rates = (line for line in watch.stdout if "jobs a second" in line)
        assert next(rates).endswith("▁▁ 0\n")
        daemon.wire().pipeline([("say", "x")] * 100)
        wait_for(lambda: "█" in next(rates))
        watch.terminate()


def test_a_long_load_shows_a_progress_bar_on_a_terminal(daemon):
    (daemon.folder / "t.csv").write_text("k,v\n" + "".join(f"{i},x\n" for i in range(200_000)))
    daemon.configure("[table:t]\nfile = t.csv\nkey = k\n")
    terminal, child = pty.openpty()
    result = daemon.command("check", "--build", capture_output=False, stdout=subprocess.PIPE,
                            stderr=child)
    os.write(child, b"the end")
    drawn = ""
    while not drawn.endswith("the end"):
        drawn += os.read(terminal, 65536).decode()
    drawn = drawn.removesuffix("the end")
    assert result.returncode == 0 and "[table:t] [" in drawn and drawn.endswith("\r\x1b[K")
    assert "\x1b" not in daemon.command("check", "--build").stderr


@pytest.mark.parametrize("words", [
    [], ["nope"], ["serve", "--json"], ["call"], ["run"], ["stop", "now"], ["check", "-c"],
    ["status", "--json", "--watch"], ["call", "--lines", "-x", "say"],
    ["call", "-f", "a", "--file", "b", "say"], ["call", "-x", "-f", "a", "say"],
    ["check", "-c", "a", "-c", "b"]], ids=" ".join)
def test_wrong_usage(words):
    result = brood(*words)
    assert result.returncode == 2 and "Usage:" in result.stderr and not result.stdout


def test_commands_say_when_no_daemon_runs(daemon):
    daemon.configure(ini())
    for command in ("status", "reload", "stop"):
        result = daemon.command(command)
        assert result.returncode == 1 and "no daemon is running" in result.stderr
    assert "no daemon is running" in daemon.command("call", "say", "hello").stderr


def test_serve_says_what_to_do_about_its_control_socket(daemon):
    daemon.start(ini())
    assert 'use "brood reload" or "brood stop"' in daemon.command("serve").stderr
    daemon.stop()
    daemon.configure(ini(daemon={"control": "missing/control.sock"}))
    assert "name another ini file with -c" in daemon.command("serve").stderr
