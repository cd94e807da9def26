"""Reloads and stops lose nothing."""
import os
import signal
import socket
import stat
import subprocess
import threading
from pathlib import Path

import pytest
from harness import BROOD, Daemon, encode, is_alive, wait_for
from probe import ini, is_error, marks, occupy, write

DATA = {"data": "data"}
GATED = {"data": "data", "build_gate": "open"}


def start(daemon, module=DATA, **settings):
    write(daemon, "data", 1)
    write(daemon, "open")
    return daemon.start(ini(module, **settings))


def reload_to(daemon, version):
    write(daemon, "data", version)
    result = daemon.command("reload")
    assert result.returncode == 0, result.stderr


def in_background(daemon, command):
    return subprocess.Popen([BROOD, command, "-c", daemon.ini], text=True,
                            stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def generations(daemon):
    return [(item["generation"], item["state"]) for item in daemon.status()["generations"]]


def begin_gated_reload(daemon, version):
    (daemon.folder / "open").unlink()
    write(daemon, "data", version)
    reload = in_background(daemon, "reload")
    wait_for(lambda: daemon.status()["generations"][-1].get("step") == "[module:probe]")
    return reload


def test_200_reloads_under_load(daemon):
    start(daemon, workers=3)
    done, problems, seen = threading.Event(), [], []

    def load(slow_every):
        wire, newest = daemon.wire(), 0
        jobs = [("tag", i, 20 if i % slow_every == 7 else 0) for i in range(300)]
        is_last = False
        while not is_last:
            is_last = done.is_set()
            for i, reply in enumerate(wire.pipeline(jobs)):
                tag, _, version = reply.partition(" ")
                if tag != str(i) or int(version) < newest:
                    return problems.append((i, reply, newest))
                newest = int(version)
        seen.append(newest)

    def footprint():
        wait_for(lambda: len(generations(daemon)) == 1)
        broker = daemon.status()["broker"]
        return broker["private_bytes"], broker["descriptors"]

    threads = [threading.Thread(target=load, args=[every]) for every in (100, 300, 8000)]
    for thread in threads:
        thread.start()
    try:
        for version in range(2, 202):
            reload_to(daemon, version)
            if version == 50:
                memory, descriptors = footprint()
        after = footprint()
    finally:
        done.set()
        for thread in threads:
            thread.join()
    assert not problems and seen == [201] * 3
    assert after[0] < memory + (512 << 10) and after[1] == descriptors
    assert daemon.status()["generation"] == 201


def test_the_old_generation_serves_during_the_build(daemon):
    start(daemon, GATED)
    wire = daemon.wire()
    reload = begin_gated_reload(daemon, 2)
    assert wire.call("tag", "x") == "x 1"
    old, new = (item["pid"] for item in daemon.status()["generations"])
    scores = [int(Path(f"/proc/{pid}/oom_score_adj").read_text()) for pid in (old, new)]
    assert scores[0] < scores[1] == 1000
    write(daemon, "open")
    assert reload.communicate() == ("generation 2 is serving\n", "")
    assert wire.call("tag", "x") == "x 2"
    assert daemon.pool()["worker_starts"] == 4
    assert int(Path(f"/proc/{new}/oom_score_adj").read_text()) == scores[0]


def test_a_running_job_finishes_on_the_old_generation_and_holds_nobody_up(daemon):
    start(daemon, workers=1)
    old = daemon.status()["master"]["pid"]
    held = occupy(daemon)
    reload_to(daemon, 2)
    assert daemon.wire().call("tag", "new") == "new 2"
    assert generations(daemon) == [(1, "draining"), (2, "serving")]
    write(daemon, "gate")
    assert held.read() == "held 1"
    wait_for(lambda: not is_alive(old))


@pytest.mark.parametrize("max_jobs", [0, 1000])
def test_a_multi_group_stays_on_one_generation(daemon, max_jobs):
    start(daemon, workers=1, max_jobs=max_jobs)
    count, wire = 5000, daemon.wire()
    wire.socket.sendall(encode("MULTI") + encode("mark", "held", "gate")
                        + encode("tag", "x") * count + encode("EXEC") + encode("tag", "after"))
    assert [wire.read() for _ in range(count + 2)] == ["OK"] + ["QUEUED"] * (count + 1)
    wait_for(lambda: marks(daemon))
    reload_to(daemon, 2)
    write(daemon, "gate")
    assert wire.read() == ["held 1"] + ["x 1"] * count
    assert wire.read() == "after 2"
    wait_for(lambda: generations(daemon) == [(2, "serving")])


def test_reloads_that_overlap_become_one(daemon):
    write(daemon, "data", 1)
    write(daemon, "open")
    daemon.start(ini(GATED, {"control": "control.sock"}))
    first = begin_gated_reload(daemon, 2)
    write(daemon, "data", 3)
    later = [daemon.wire("control").send("RELOAD") for _ in range(4)]
    daemon.process.send_signal(signal.SIGHUP)
    # The broker answers this only after it has read what was sent before.
    assert generations(daemon) == [(1, "serving"), (2, "building")]
    write(daemon, "open")
    assert first.communicate()[0] == "generation 2 is serving\n"
    assert [wire.read() for wire in later] == [3] * 4
    assert daemon.wire().call("tag", "x") == "x 3"


@pytest.mark.parametrize("data, text, cause", [
    (2, "[pool:main]\nlisten = main.sock\nrekeey = lazy\n", 'brood.ini:3: unknown key "rekeey"'),
    (2, None, "No such file"),
    ("fail", ini(DATA), "the data says to fail"),
    ("crash", ini(DATA), "SIGSEGV (Segmentation fault) while building [module:probe]"),
    (2, ini({"build_gate": "never"}, {"build_timeout": "100ms"}), "build_timeout"),
    (2, ini({"start_fault": "data"}), "[pool:main] cannot start"),
    (2, ini(extra="[pool:b]\nlisten = b.sock\n[pool:c]\nlisten = data\n"), "not a socket"),
], ids=["bad file", "no file", "failure", "crash", "hang", "pool", "socket"])
def test_a_failed_reload_leaves_the_old_generation_serving(daemon, data, text, cause):
    daemon_section = {"control": "control.sock"}
    write(daemon, "data", 1)
    daemon.start(ini(DATA, daemon_section))
    wire = daemon.wire()
    write(daemon, "data", data)
    daemon.ini.write_text(text) if text else daemon.ini.unlink()
    result = daemon.command("reload")
    assert result.returncode == 1 and cause in result.stderr
    assert wire.call("tag", "x") == "x 1" and not (daemon.folder / "b.sock").exists()
    status = daemon.status()
    assert (status["generation"], status["failed_reloads"]) == (1, 1)
    assert cause in status["last_failure"]
    assert daemon.command("stop").returncode == 0
    assert daemon.process.poll() == 0


def test_pools_and_sockets_come_change_and_go(daemon):
    start(daemon, extra="[pool:going]\nlisten = going.sock\n[pool:old]\nlisten = kept.sock\n")
    main, kept, going = daemon.wire(), daemon.wire("kept"), occupy(daemon, pool="going")
    going.send("tag", "queued")
    daemon.configure(ini(DATA, {"control": "control.sock"}, listen="moved.sock", workers=3,
                         listen_mode="0600", extra="[pool:renamed]\nlisten = ./kept.sock\n"
                         "[pool:added]\nlisten = added.sock\n"))
    reload_to(daemon, 2)
    assert sorted(path.stem for path in daemon.folder.glob("*.sock")) == [
        "added", "control", "kept", "moved"]
    assert stat.S_IMODE((daemon.folder / "moved.sock").stat().st_mode) == 0o600
    for wire in (main, kept, daemon.wire("moved"), daemon.wire("added")):
        assert wire.call("tag", "x") == "x 2"
    assert [pool["name"] for pool in daemon.status()["pools"]] == ["main", "renamed", "added"]
    wait_for(lambda: len(daemon.workers()) == 3)
    write(daemon, "gate")
    assert [going.read(), going.read()] == ["held 1", "queued 1"]
    with pytest.raises(EOFError):
        going.read()
    wait_for(lambda: generations(daemon) == [(2, "serving")])


def test_replace_never_holds_two_datasets_and_queues_jobs_meanwhile(daemon):
    write(daemon, "data", 1)
    daemon.start(ini(DATA, {"reload": "replace"}))
    held = occupy(daemon)
    write(daemon, "data", 2)
    reload = in_background(daemon, "reload")
    wait_for(lambda: generations(daemon) == [(1, "draining")])
    waiting = daemon.wire().send("tag", "waited")
    wait_for(lambda: daemon.pool()["queued"] == 1)
    assert generations(daemon) == [(1, "draining")]
    write(daemon, "gate")
    assert (held.read(), waiting.read()) == ("held 1", "waited 2")
    assert reload.wait() == 0


def test_a_failed_replace_goes_back_to_the_settings_that_worked(daemon):
    daemon.start(ini(None, {"reload": "replace"}))
    write(daemon, "data", "fail")
    daemon.configure(ini(DATA, {"reload": "replace"}))
    assert daemon.command("reload").returncode == 1
    assert daemon.wire().call("say", "back") == "back"


def test_commands_follow_an_ini_file_that_is_a_link(daemon):
    for name, workers in (("a.ini", 1), ("b.ini", 3)):
        (daemon.folder / name).write_text(ini(workers=workers))
    daemon.ini.symlink_to("a.ini")
    daemon.start()
    daemon.ini.unlink()
    daemon.ini.symlink_to("b.ini")
    assert daemon.command("reload").returncode == 0
    assert daemon.pool()["max_workers"] == 3


@pytest.mark.parametrize("way", ["stop", signal.SIGTERM, signal.SIGINT])
def test_stopping_answers_what_was_accepted(daemon, way):
    daemon.start(ini(workers=1))
    idle, held = daemon.wire(), occupy(daemon).send("tag", "queued")
    stop = in_background(daemon, "stop") if way == "stop" else daemon.process.send_signal(way)
    with pytest.raises(EOFError):
        idle.read()
    assert not daemon.socket.exists() and daemon.status()["state"] == "stopping"
    held.send("tag", "late")
    write(daemon, "gate")
    assert [held.read(), held.read()] == ["held ", "queued "]
    assert is_error(held.read(), "OVERLOADED", "shutting down")
    if stop:
        assert stop.wait() == 0 and not is_alive(daemon.process.pid)
    assert daemon.process.wait(30) == 0 and not daemon.processes()


def test_stop_timeout_bounds_the_drain(daemon):
    daemon.start(ini(None, {"stop_timeout": "200ms"}, workers=1))
    held = occupy(daemon).send("tag", "queued")
    assert daemon.command("stop").returncode == 0
    assert is_error(held.read(), "TIMEOUT") and is_error(held.read(), "OVERLOADED")
    assert daemon.process.wait(30) == 0


def test_jobs_and_ping_wait_for_the_first_build_and_a_stop_ends_it(daemon):
    daemon.start(ini({"build_gate": "open"}), wait=False)
    wait_for(lambda: daemon.command("status").returncode == 0)
    wire = daemon.wire().send("PING").send("say", "x")
    wait_for(lambda: daemon.pool()["queued"] == 2)
    assert daemon.status()["state"] == "building"
    write(daemon, "open")
    assert [wire.read(), wire.read()] == ["PONG", "x"]
    reload = begin_gated_reload(daemon, 2)
    assert daemon.command("stop").returncode == 0
    assert reload.wait() == 1 and "stopping" in reload.stderr.read()


def test_a_live_socket_or_another_file_is_refused_and_left_alone(daemon):
    with socket.socket(socket.AF_UNIX) as live:
        live.bind(str(daemon.socket))
        live.listen()
        daemon.configure(ini())
        result = daemon.command("serve")
        assert result.returncode == 1 and "another process is listening" in result.stderr
        assert daemon.socket.is_socket()
    daemon.socket.unlink()
    daemon.socket.write_text("precious")
    result = daemon.command("serve")
    assert result.returncode == 1 and "not a socket" in result.stderr
    assert daemon.socket.read_text() == "precious"


def test_a_second_daemon_leaves_the_first_alone(daemon):
    daemon.start(ini(None, {"control": "control.sock"}))
    assert Daemon(daemon.folder).command("serve").returncode == 1
    daemon.ini.write_text("")
    assert daemon.status()["broker"]["pid"] == daemon.process.pid
    assert daemon.wire().call("say", "x") == "x"


def test_sockets_get_their_modes_whatever_the_umask(daemon):
    group = 1 if os.getuid() == 0 else os.getgroups()[-1] if os.getgroups() else os.getgid()
    name = subprocess.check_output(["getent", "group", str(group)], text=True).split(":")[0]
    daemon.start(ini(None, {"control": "control.sock"}, extra="[pool:b]\nlisten = b.sock\n"
                     f"listen_mode = 0620\nlisten_group = {name}\n"), umask=0o077)
    files = {path.stem: path.stat() for path in daemon.folder.glob("*.sock")}
    assert {name: stat.S_IMODE(file.st_mode) for name, file in files.items()} == {
        "main": 0o660, "control": 0o600, "b": 0o620}
    assert files["b"].st_gid == group


def test_the_control_socket_can_go_back_to_its_default(daemon):
    daemon.start(ini(None, {"control": "control.sock"}))
    daemon.configure(ini())
    assert daemon.command("reload").returncode == 0
    assert not (daemon.folder / "control.sock").exists() and daemon.status()["generation"] == 2
