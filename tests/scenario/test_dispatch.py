"""The promises of dispatch: one reply each, in order; a fault fails one job; nobody is held up."""
import os
import random
import signal
import threading

import pytest
from harness import Error, encode, is_alive, wait_for
from probe import ini, is_error, lines, marks, occupy, write


def test_replies_keep_their_order_when_jobs_finish_out_of_it(daemon):
    daemon.start(ini(workers=4))
    rng = random.Random(1)
    jobs = [("tag", i, rng.choice([0] * 20 + [3])) for i in range(2000)]
    assert daemon.wire().pipeline(jobs) == [f"{i} " for i in range(2000)]


def test_jobs_of_one_connection_run_side_by_side(daemon):
    daemon.start(ini())
    wire = occupy(daemon, "first").send("mark", "second", "gate")
    wait_for(lambda: "second" in marks(daemon))
    write(daemon, "gate")
    assert [wire.read(), wire.read()] == ["first ", "second "]


def test_a_job_behind_a_slow_one_moves_to_an_idle_worker(daemon):
    daemon.start(ini())
    wire = daemon.wire()
    wire.pipeline([("mark", "warm")] * 200)  # now the name is known to be quick, and is batched
    wire.socket.sendall(encode("mark", "slow", "gate") + encode("mark", "behind") * 3)
    wait_for(lambda: marks(daemon).count("behind") == 3)
    write(daemon, "gate")
    assert [wire.read() for _ in range(4)] == ["slow "] + ["behind "] * 3
    assert marks(daemon).count("behind") == 3


def test_a_finished_reply_does_not_wait_for_a_slow_job_in_its_batch(daemon):
    daemon.start(ini(workers=1))
    wire = daemon.wire()
    wire.pipeline([("mark", "warm")] * 200)
    wire.socket.sendall(encode("mark", "quick") + encode("mark", "slow", "gate"))
    assert wire.read() == "quick "
    write(daemon, "gate")
    assert wire.read() == "slow "


def test_a_stopped_worker_gives_its_job_to_another(daemon):
    daemon.start(ini())
    wire = daemon.wire()
    stopped = wire.call("pid")
    os.kill(stopped, signal.SIGSTOP)
    assert wire.call("pid") != stopped
    os.kill(stopped, signal.SIGCONT)
    wait_for(lambda: len(daemon.workers("idle")) == 2)


@pytest.mark.parametrize("seed", range(3))
def test_killing_a_worker_under_load_fails_at_most_one_job(daemon, seed):
    daemon.start(ini())
    count, wire = 200_000, daemon.wire()
    victim = wire.call("pid")
    jobs = b"".join(encode("say", i) for i in range(count))
    sender = threading.Thread(target=wire.socket.sendall, args=[jobs])
    sender.start()
    moment, replies = random.Random(seed).randrange(1, 5000), []
    for i in range(count):
        if i == moment:
            os.kill(victim, signal.SIGKILL)
        replies.append(wire.read())
    sender.join()
    wrong = [reply for i, reply in enumerate(replies) if reply != str(i)]
    assert len(wrong) <= 1 and all(is_error(reply, "CRASHED", "SIGKILL") for reply in wrong)
    wait_for(lambda: victim not in [w["pid"] for w in daemon.workers("idle")]
             and len(daemon.workers("idle")) == 2)


def test_each_bad_job_gets_its_own_error_and_runs_once(daemon):
    (daemon.folder / "spin.lua").write_text(
        "return {spin = function() io.open('marks', 'a'):write('spin\\n'):close()\n"
        "  while true do pcall(function() while true do end end) end end}")
    daemon.start(ini(timeout="3s", max_memory="64M", workers=4,
                     extra="[lua:spin]\nscript = spin.lua\n"))
    faults = {
        "segfault": ("CRASHED", "SIGSEGV"),
        "abort": ("CRASHED", "SIGABRT"),
        "exit": ("CRASHED", "exited with status 3"),
        "double-free": ("CRASHED", "double free"),
        "hang": ("TIMEOUT", "timeout of 3 s"),
        "hog": ("CRASHED", "max_memory (64.0 MiB)"),
        "close": ("CRASHED",),
        "babble": ("CRASHED", "garbage"),
        "spin": ("TIMEOUT",),
    }
    jobs = []
    for kind in faults:
        jobs += [("mark", f"{kind}-{i}") for i in range(50)]
        jobs += [("spin",) if kind == "spin" else ("bad", kind, kind, 100, 1)]
    jobs += [("mark", "last")]
    for job, reply in zip(jobs, daemon.wire().pipeline(jobs)):
        assert reply == f"{job[1]} " if job[0] == "mark" else is_error(
            reply, *faults[job[min(1, len(job) - 1)]])
    assert sorted(marks(daemon)) == sorted(job[min(1, len(job) - 1)] for job in jobs)


@pytest.mark.parametrize("offset, size, seed", [
    (0, 4096, 0), (0, 512 << 10, 1), (0, 64, 2), (64, 64, 3), (128, 8, 4), (192, 512 << 10, 5)])
def test_a_trampled_channel_gives_errors_and_never_a_wrong_reply(daemon, offset, size, seed):
    daemon.start(ini(workers=1, timeout="2s"))
    wire = daemon.wire()
    wire.pipeline([("mark", "warm"), ("bad", "warm", "trample")] * 100)
    jobs = [("mark", f"j{i}") for i in range(40)]
    jobs.insert(20, ("bad", "bad ", "trample", offset, size, seed))
    for job, reply in zip(jobs, wire.pipeline(jobs)):
        assert reply == f"{job[1].strip()} " or is_error(reply, "CRASHED")
    started = [tag for tag in marks(daemon) if tag != "warm"]
    assert len(started) == len(set(started))
    wait_for(lambda: wire.call("say", "well") == "well")


def test_a_timeout_takes_all_descendants(daemon):
    daemon.start(ini(timeout="1500ms"))
    assert is_error(daemon.wire().call("bad", "tag", "descendants"), "TIMEOUT")
    pids = [int(pid) for pid in lines(daemon, "pids")]
    assert len(pids) == 2
    wait_for(lambda: not any(map(is_alive, pids)))


def test_a_worker_that_grows_slowly_is_replaced_and_fails_no_job(daemon):
    daemon.start(ini(workers=1, max_memory="32M"))
    pids = daemon.wire().pipeline([("leak", 1)] * 300)
    assert not any(isinstance(pid, Error) for pid in pids)
    assert len(set(pids)) >= 3


def test_the_dataset_does_not_count_toward_max_memory(daemon):
    daemon.start(ini({"ballast": 64}, workers=1, max_memory="16M", rekey="eager"))
    wire = daemon.wire()
    assert len(set(wire.pipeline([("pid", 20)] * 3))) == 1


@pytest.mark.parametrize("rekey", ["lazy", "eager", "opt-out"])
def test_max_jobs_1_gives_each_job_a_new_process_and_a_pristine_dataset(daemon, rekey):
    daemon.start(ini(max_jobs=1, rekey=rekey))
    wire = daemon.wire()
    assert wire.pipeline([("scribble",)] * 50) == [0] * 50
    assert len(set(wire.pipeline([("pid",)] * 50))) == 50
    numbers = wire.pipeline([("random",)] * 20)
    assert len({n[0] for n in numbers}) == len({n[1] for n in numbers}) == 20


def test_a_replacement_is_forked_ahead_and_the_limit_on_running_jobs_holds(daemon):
    daemon.start(ini(workers=1, max_jobs=1))
    held = occupy(daemon)
    wait_for(lambda: daemon.workers("idle"))
    waiting = daemon.wire().send("mark", "next")
    wait_for(lambda: daemon.pool()["queued"] == 1)
    assert marks(daemon) == ["held"]
    write(daemon, "gate")
    assert (held.read(), waiting.read()) == ("held ", "next ")


def test_max_jobs_is_exact(daemon):
    daemon.start(ini(workers=1, max_jobs=5))
    wire = daemon.wire()
    pids = [wire.call("pid") for _ in range(20)]
    assert [pids.count(pid) for pid in dict.fromkeys(pids)] == [5] * 4


@pytest.mark.parametrize("size", [0, 1, 262_000, 262_144, 300_000, 16 << 20])
def test_payloads_of_any_size_come_back_whole(daemon, size):
    daemon.start(ini())
    payload = random.Random(size).randbytes(size)
    pipeline = daemon.client(decode_responses=False).pipeline(transaction=False)
    for _ in range(3):
        pipeline.execute_command("say", payload).execute_command("say", "small")
    assert pipeline.execute() == [payload, b"small"] * 3


def test_one_pool_answers_while_the_eager_workers_of_another_start(daemon):
    write(daemon, "open")
    daemon.start(ini({"start_gate": "open"},
                     extra="[pool:slow]\nlisten = slow.sock\nworkers = 2\nrekey = eager\n"))
    (daemon.folder / "open").unlink()
    old = [worker["pid"] for worker in daemon.workers(pool="slow")]
    for pid in old:
        os.kill(pid, signal.SIGKILL)
    wait_for(lambda: len(daemon.workers("starting", "slow")) == 2)
    waiting = daemon.wire("slow").send("say", "later")
    assert daemon.wire().call("say", "now") == "now"
    assert len(daemon.workers("starting", "slow")) == 2
    write(daemon, "open")
    assert waiting.read() == "later"


def test_a_pool_runs_only_the_jobs_that_it_lists(daemon):
    daemon.start(ini(jobs="SAY, ta*"))
    wire = daemon.wire()
    assert (wire.call("say", "x"), wire.call("TAG", "x")) == ("x", "x ")
    assert is_error(wire.call("pid"), "ERR unknown command 'pid'")
    assert wire.call("brood.jobs") == ["say", "tag"]
    daemon.configure(ini(jobs="say, sya"))
    result = daemon.command("check", "--build")
    assert result.returncode == 1 and '"sya", but no job has that name' in result.stderr


@pytest.mark.parametrize("limit, kind", [({"max_memory": "8M"}, "CRASHED"),
                                         ({"timeout": "2ms"}, "TIMEOUT")])
def test_a_request_that_kills_its_worker_on_the_way_in_gets_an_answer(daemon, limit, kind):
    daemon.start(ini(workers=1, **limit))
    assert is_error(daemon.wire().call("say", bytes(100 << 20)), kind)
    assert daemon.pool()["worker_deaths"] <= 2


def test_a_large_request_that_never_started_outlives_its_worker(daemon):
    daemon.start(ini(workers=1))
    victim = daemon.workers()[0]["pid"]
    os.kill(victim, signal.SIGSTOP)
    wire = daemon.wire().send("say", "x" * (1 << 20))
    wait_for(lambda: daemon.workers("busy"))
    os.kill(victim, signal.SIGKILL)
    assert len(wire.read()) == 1 << 20
