"""What status, the metrics and the log say about each job."""
import os
import re
import subprocess

import pytest
from harness import MODULES, Error, wait_for
from web import curl

LUA = r"""
local function parse(text) error("cannot parse " .. text) end
local jobs = {
  Fine = function() return 1 end,
  ["lua.fail"] = function(text) parse(text); return 1 end,
  ['odd"\\é'] = function() return 1 end,
  exit = function() os.exit(3) end,
  spin = function() while true do end end,
  wait = function(path) return io.open(path):read("a") end,
}
for i = 1, tonumber(brood.setting("more") or 0) do jobs["more" .. i] = jobs.Fine end
return jobs
"""
PYTHON = """
import brood

def parse(text):
    raise ValueError(f"cannot parse {text}")

@brood.job
def fail(text):
    parse(text)

def application(environ, start_response):
    parse(environ["PATH_INFO"])
"""
OTHERS = "(other names)"


def start(daemon, text="", pool=""):
    (daemon.folder / "jobs.lua").write_text(LUA)
    return daemon.start(f"[lua:jobs]\nscript = jobs.lua\n{text}\n"
                        f"[pool:main]\nlisten = main.sock\nworkers = 1\n{pool}")


def figures(daemon, pool="main"):
    return {job["name"]: [job[key] for key in ("calls", "errors", "crashes", "timeouts")]
            for job in daemon.pool(pool)["by_job"]}


def post(daemon, path):
    curl(daemon.folder / "web.sock", path, "-d", '["x"]')


def test_each_outcome_is_counted_under_its_name_across_a_reload(daemon):
    call = start(daemon, pool="timeout = 1s").wire().call
    for name in "fine", "FINE", "lua.fail", "exit", "spin", 'odd"\\é', "fine\0", "nothing":
        call(name, "x")
    assert daemon.command("reload").returncode == 0
    call("fine")
    assert figures(daemon) == {"Fine": [3, 0, 0, 0], "lua.fail": [1, 1, 0, 0], "exit": [1, 0, 1, 0],
                               "spin": [1, 0, 0, 1], 'odd"\\é': [1, 0, 0, 0], OTHERS: [2, 2, 0, 0]}
    pool = daemon.pool()
    assert sum(pool["jobs"].values()) == sum(pool["latency"]["buckets"]) == 9
    assert pool["by_job"][3]["latency"]["sum_seconds"] >= 1
    assert re.search(r"(?m)^main +1 +0 +0 +1 +[\d.]+ m?s +[\d.]+ m?s  spin$",
                     daemon.command("status").stdout)
    assert {'brood_calls_total{pool="main",name="exit",outcome="crashed"} 1',
            'brood_calls_total{pool="main",name="odd\\"\\\\é",outcome="ok"} 1',
            'brood_call_duration_seconds_count{pool="main",name="Fine"} 3',
            } <= set(daemon.command("status", "--prometheus").stdout.splitlines())


def test_jobs_over_http(daemon):
    start(daemon, "[pool:web]\nlisten = web.sock\nprotocol = http\nworkers = 1")
    for name in "fine", "FINE?a=b", "lua.fail", "odd%22%5c%C3%A9", "nothing", "x" * 1000:
        post(daemon, f"/jobs/{name}")
    curl(daemon.folder / "web.sock", "/jobs/fine", "-d", "no JSON")
    curl(daemon.folder / "web.sock", "/jobs/fine")
    assert figures(daemon, "web") == {"Fine": [4, 2, 0, 0], "lua.fail": [1, 1, 0, 0],
                                      'odd"\\é': [1, 0, 0, 0], OTHERS: [2, 2, 0, 0]}
    daemon.wait_for_log("jobs.lua:2: in parse")
    assert daemon.log().count("cannot parse x") == 1


def test_a_million_made_up_names_crowd_out_nothing(daemon):
    wire = start(daemon).wire()

    def send(numbers):
        for first in numbers[::2000]:
            wire.socket.sendall(b"".join(b"made%07d\r\n" % n for n in range(first, first + 2000)))
            size = len(b"-ERR unknown command 'made0000000': this pool has no such job\r\n")
            assert wire.file.read(2000 * size).count(b"-ERR unknown") == 2000
        return daemon.status()["broker"]["private_bytes"]

    before = send(range(100_000))
    after = send(range(100_000, 1_000_000))
    print(f"the broker grew by {after - before} bytes")
    assert after - before < 900_000
    assert wire.call("fine") == 1
    assert figures(daemon) == {"Fine": [1, 0, 0, 0], OTHERS: [10 ** 6, 10 ** 6, 0, 0]}
    assert "made0" not in daemon.log()


def test_real_names_are_bounded_too(daemon):
    wire = start(daemon, "more = 300").wire()
    assert wire.pipeline([[f"more{n}"] for n in range(1, 301)] * 2) == [1] * 600
    assert figures(daemon) == {**{f"more{n}": [2, 0, 0, 0] for n in range(1, 256)},
                               OTHERS: [90, 0, 0, 0]}


def test_a_busy_worker_shows_its_job(daemon, folder):
    os.mkfifo(folder / "gate")
    wire = start(daemon).wire().send("fine").send("wait", folder / "gate").send("fine")
    wait_for(lambda: (worker := daemon.workers()[0]).get("job") == "wait"
             and worker["job_seconds"] > 0.1)
    assert re.search(r"(?m) busy .* wait for [\d.]+ m?s$", daemon.command("status").stdout)
    (folder / "gate").write_text("open")
    assert [wire.read() for _ in range(3)] == [1, "open", 1]
    assert "job" not in daemon.workers()[0]


@pytest.mark.parametrize("job, heading, frames", [
    ("lua.fail", "failed: jobs.lua:2: cannot parse x", ["in parse", "jobs.lua:5"]),
    ("fail", "raised an exception:", ["line 9, in fail", "ValueError: cannot parse x"]),
    ("c.fail", "failed: out of stock", ["#0 check_stock", "#1 order"]),
    ("false", "failed: false exited with status 1", []),
    ("ROWS", "failed: ", []),
])
def test_errors_are_logged_at_a_limited_rate(daemon, folder, job, heading, frames):
    (folder / "jobs.py").write_text(PYTHON)
    (folder / "t.csv").write_text("k\n1\n")
    wire = start(daemon, f"[python:p]\nscript = jobs.py\n[module:c]\npath = {MODULES}/refusing.so\n"
                 "[program:false]\ncommand = false\n[table:t]\nfile = t.csv\nkey = k").wire()
    assert all(isinstance(reply, Error) for reply in wire.pipeline([[job, "x"]] * 50))
    wire.call("wait")
    daemon.wait_for_log("job wait failed")
    log = daemon.log().partition("job wait failed")[0]
    assert 10 <= log.count(f"job {job} {heading}") <= 12 and f"job {job} keeps failing" in log
    assert all(log.count(frame) >= 10 for frame in frames) and "#2" not in log


def test_the_limit_holds_for_workers_that_run_one_job(daemon):
    wire = start(daemon, pool="max_jobs = 1").wire()
    wire.pipeline([["lua.fail", "x"]] * 200)
    daemon.wait_for_log("[pool:main] jobs keep failing")
    assert daemon.command("stop").returncode == 0
    log = daemon.log()
    assert 100 <= log.count("cannot parse x") == log.count("in parse") < 150


def test_an_application_counts_under_its_section(daemon, folder):
    (folder / "site_.py").write_text(PYTHON)
    daemon.start("[python:shop]\nwsgi = site_:application\n"
                 "[pool:web]\nlisten = web.sock\napplication = shop\nworkers = 1\n")
    subprocess.run(["curl", "-q", "-s", "--noproxy", "*", "--unix-socket", folder / "web.sock",
                    "http://example.org/page[1-150]"], check=True, capture_output=True)
    daemon.wait_for_log(" failing; ")
    assert figures(daemon, "web") == {"shop": [150, 150, 0, 0]}
    log = daemon.log()
    assert 100 <= log.count("raised an exception") == log.count(" failed: ") <= 105
