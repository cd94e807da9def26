"""Jobs on many connections while everything goes wrong, held against the promises of dispatch.

Each job has a number, which it counts in a shared ledger when it starts. `make soak` runs it long.
"""
import collections
import json
import os
import random
import re
import resource
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from harness import encode, wait_for
from probe import failing_forks, ini, lines, marks, write
from web import Visitor, chunked, request

JOBS = int(os.environ.get("CHAOS_JOBS", 400_000))
FAULTS = int(os.environ.get("CHAOS_FAULTS", 60))
SEED = int(os.environ.get("CHAOS_SEED", 1))
CLIENTS, WORKERS, LONGEST_BURST = 16, 3, 4000
VISITORS, WEB_WORKERS = 6, 2  # the clients and the workers of a second pool, which speaks HTTP

# What a job's reply allows its count in the ledger to be.
NEVER, ONCE, AT_MOST_ONCE = range(3)


class Run:
    """What the clients and the saboteur share."""

    def __init__(self, daemon):
        self.daemon = daemon
        self.expected = bytearray(2 * JOBS + 100 * LONGEST_BURST)
        self.changed = threading.Condition()
        self.numbered = self.answered = self.faults = 0
        self.failures = []
        self.tasks = collections.deque()  # faults that a client has to commit
        self.has_ended = False

    def take_numbers(self, count):
        with self.changed:
            self.numbered += count
            return range(self.numbered - count, self.numbered)

    def advance(self, answered=0, faults=0, ends=False):
        with self.changed:
            self.answered += answered
            self.faults += faults
            self.has_ended |= ends
            self.changed.notify_all()

    def wait_until(self, condition):
        """The jobs and the faults keep in step, so that each fault comes under load."""
        with self.changed:
            self.changed.wait_for(lambda: self.has_ended or condition())
        return not self.has_ended


class Client:
    def __init__(self, run, seed):
        self.run, self.rng = run, random.Random(seed)
        self.connect()

    def connect(self):
        def attempt():
            self.wire, self.version = self.run.daemon.wire(), 0
            try:
                return self.wire.call("ECHO", "in") == "in"
            except (ConnectionError, EOFError):  # turned away for want of descriptors
                return False
        wait_for(attempt, "a connection")

    def read_line(self):
        return self.wire.file.readline()

    def check_end(self):
        assert self.wire.call("ECHO", "end") == "end", "there was a reply too many"

    def send(self, data, task):
        """Sends it in two parts. Returns the first if it has left the second out, and gone."""
        cut = self.rng.randrange(len(data))
        self.wire.socket.sendall(data[:cut])
        if task == "vanish":
            self.wire.close()
            return data[:cut]
        time.sleep(0.1 if task == "stall" else 0)
        self.wire.socket.sendall(data[cut:])
        time.sleep(0.1 if task == "stall" else 0)

    def vanish(self, numbers):
        for number in numbers:
            self.run.expected[number] = AT_MOST_ONCE
        self.connect()

    def check(self, number):
        """Reads the reply to a job, and returns the version of the data in it."""
        line = self.read_line()
        if line[:1] == b"-":
            assert line.startswith((b"-CRASHED", b"-TIMEOUT", b"-OVERLOADED")), line
            self.run.expected[number] = NEVER if line.startswith(b"-OVER") else AT_MOST_ONCE
            self.run.failures.append(line.decode())
            return None
        tag, version = line.split()
        assert int(tag) == number, "a reply is out of order, or another client's"
        assert int(version) >= self.version, "old data came after new"
        self.version = int(version)
        self.run.expected[number] = ONCE
        return self.version

    def burst(self):
        rng = self.rng
        task = self.run.tasks.popleft() if self.run.tasks else None
        numbers = self.run.take_numbers(rng.choice([1, 10, 300, rng.randrange(LONGEST_BURST) + 1]))
        jobs = [b"count %d\n" % number for number in numbers]
        if rng.random() < 0.2:
            slow = rng.randrange(len(jobs))
            jobs[slow] = encode("count", numbers[slow], rng.choice([1, 5, 20]))
        is_group, bad_at = task is None and rng.random() < 0.2, None
        if isinstance(task, tuple):
            bad_at = rng.randrange(len(jobs))
            jobs[bad_at] = encode("bad", f"bad{numbers[bad_at]}", *task) + jobs[bad_at]
        sent = self.send(b"".join([b"MULTI\n", *jobs, b"EXEC\n"] if is_group else jobs), task)
        if sent is not None:
            return self.vanish(numbers[:sent.count(b"count")])

        if is_group:
            expected = b"+OK\r\n" + b"+QUEUED\r\n" * len(jobs) + b"*%d\r\n" % len(jobs)
            assert self.wire.file.read(len(expected)) == expected
        versions = set()
        for i, number in enumerate(numbers):
            if i == bad_at:
                reply = self.wire.read()
                assert re.match("CRASHED|TIMEOUT|OVERLOADED|bad", reply), reply
                self.run.failures += [reply] * (not reply.startswith("bad"))
            versions.add(self.check(number))
        assert not is_group or len(versions - {None}) <= 1, "a group saw two generations"
        self.run.advance(answered=len(jobs))

    def work(self):
        run = self.run
        try:
            while run.wait_until(
                    lambda: run.tasks or run.answered < (run.faults + 2) * JOBS / FAULTS):
                self.burst()
            self.check_end()
        finally:
            self.wire.close()
            run.advance(ends=True)


class HttpClient(Client):
    WORDS = {502: "CRASHED", 503: "OVERLOADED", 504: "TIMEOUT"}

    def connect(self):
        def attempt():
            self.wire, self.version = Visitor(self.run.daemon.folder / "web.sock"), 0
            try:
                return self.wire.ask("/jobs").status == 200
            except (ConnectionError, EOFError):
                return False
        wait_for(attempt, "a connection")

    def read_line(self):
        """The response, as RESP would have had it. One that leaves in parts may be cut short."""
        response = self.wire.head()
        try:
            response.body = self.wire.body(response)
        except EOFError:
            assert int(response["Content-Length"]) > 64 << 10
            self.connect()
            return b"-CRASHED in the middle of a response"
        if response.status == 200:
            return b"+" + response.json().encode()
        error = response.json()["error"]
        assert error.split()[0] == self.WORDS.get(response.status), error
        return b"-" + error.encode()

    def check_end(self):
        self.wire.socket.shutdown(socket.SHUT_WR)
        assert self.wire.is_closed(), "there was a response too many"

    def job(self, name, *arguments):
        body = json.dumps(arguments).encode()
        if self.rng.random() < 0.5:
            return request(f"/jobs/{name}", "POST", body)
        return (request(f"/jobs/{name}", "POST", Transfer_Encoding="chunked")
                + chunked(body[:1], body[1:]))

    def burst(self):
        """Small jobs, and after them one that is bad, or is large enough for a file."""
        rng = self.rng
        task = self.run.tasks.popleft() if self.run.tasks else None
        numbers = self.run.take_numbers(rng.choice([1, 3, 40]))
        jobs = [self.job("count", number, rng.choice([0] * 50 + [5])) for number in numbers]
        text = f"{numbers[0]:08}" * rng.choice([1, 1, 100_000])
        if isinstance(task, tuple):
            text = f"bad{numbers[0]}"
        jobs.append(self.job("bad", text, *task) if isinstance(task, tuple)
                    else self.job("say", text))
        if self.send(b"".join(jobs), task) is not None:
            return self.vanish(numbers)

        for number in numbers:
            self.check(number)
        line = self.read_line().decode()
        assert line == f"+{text}" or line[0] == "-"
        self.run.failures += [line] * (line[0] == "-")
        self.run.advance(answered=len(numbers))


class Saboteur:
    def __init__(self, run, control):
        self.run, self.daemon, self.control = run, run.daemon, control
        self.rng, self.version = random.Random(SEED), 1
        self.counts = collections.Counter()

    def status(self):
        return json.loads(self.control.call("STATUS"))

    def signal(self, pid, number):
        if pid in self.daemon.processes():
            try:
                os.kill(pid, number)
            except ProcessLookupError:
                pass

    def pause(self, pid, longest):
        self.signal(pid, signal.SIGSTOP)
        time.sleep(self.rng.uniform(0, longest))
        self.signal(pid, signal.SIGCONT)

    def worker(self):
        workers = wait_for(lambda: [worker for pool in self.status()["pools"]
                                    for worker in pool["workers"]])
        return workers[self.rng.randrange(1000) % len(workers)]["pid"]

    def master(self):
        masters = wait_for(lambda: self.status()["generations"])
        return masters[self.rng.randrange(1000) % len(masters)]["pid"]

    def new_data(self):
        self.version += 1
        write(self.daemon, "data", self.version)

    def kill_worker(self):
        self.signal(self.worker(), signal.SIGKILL)

    def stop_worker(self):
        self.pause(self.worker(), self.rng.choice([0.02, 0.02, 0.02, 0.6]))

    def kill_master(self):
        self.new_data()
        self.signal(self.master(), signal.SIGKILL)

    def stop_master(self):
        self.kill_worker()
        self.pause(self.master(), 0.1)

    def reload(self):
        self.new_data()
        self.daemon.process.send_signal(signal.SIGHUP)

    def reload_a_bad_file(self):
        good = self.daemon.ini.read_text()
        write(self.daemon, "brood.ini", "[broken")
        assert "brood.ini:1:" in self.control.call("RELOAD")
        write(self.daemon, "brood.ini", good.strip())

    def run_out_of_descriptors(self):
        pid = self.daemon.process.pid
        usual = resource.prlimit(pid, resource.RLIMIT_NOFILE)
        victim = self.worker()
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (4, usual[1]))
        self.signal(victim, signal.SIGKILL)
        self.vanish()
        time.sleep(0.05)
        resource.prlimit(pid, resource.RLIMIT_NOFILE, usual)

    def fail_forks(self):
        victim = self.worker()
        write(self.daemon, "no-fork")
        self.signal(victim, signal.SIGKILL)
        time.sleep(0.05)
        (self.daemon.folder / "no-fork").unlink()

    def stall(self):
        self.run.tasks.append("stall")

    def vanish(self):
        self.run.tasks.append("vanish")

    def send_a_bad_job(self):
        self.run.tasks.append((self.rng.choice(["segfault", "abort", "exit", "hang", "close"]),))

    def babble(self):
        self.run.tasks.append(("babble", self.rng.randrange(4096), self.rng.randrange(1 << 30)))

    def trample(self):
        offset = self.rng.choice([0, 64, 128, 192, self.rng.randrange(256 << 10)])
        size = self.rng.choice([1, 8, 64, 4096, 256 << 10])
        self.run.tasks.append(("trample", offset, size, self.rng.randrange(4)))

    def work(self):
        faults = [self.kill_worker, self.stop_worker, self.kill_master, self.stop_master,
                  self.reload, self.reload_a_bad_file, self.run_out_of_descriptors, self.fail_forks,
                  self.stall, self.vanish, self.send_a_bad_job, self.babble, self.trample]
        plan = (faults * FAULTS)[:FAULTS]
        self.rng.shuffle(plan)
        run = self.run
        try:
            for i, fault in enumerate(plan):
                if run.wait_until(lambda: run.answered >= i * JOBS / FAULTS):
                    fault()
                    self.counts[fault.__name__] += 1
                    run.advance(faults=1)
            run.wait_until(lambda: run.answered >= JOBS and not run.tasks)
        finally:
            run.advance(ends=True)


def check_ledger(run):
    ledger = (run.daemon.folder / "ledger").read_bytes()
    allowed = {(NEVER, 0), (ONCE, 1), (AT_MOST_ONCE, 0), (AT_MOST_ONCE, 1)}
    assert set(zip(run.expected, ledger)) <= allowed
    assert len(marks(run.daemon)) == len(set(marks(run.daemon)))


def check_that_faults_fail_one_job(run, master_kills):
    """Only a worker that has trampled its channel may take its whole batch with it."""
    blamed = collections.Counter(
        match[1] for failure in run.failures if (match := re.search(r"worker (\d+)", failure)))
    tramplers = set(lines(run.daemon, "tramplers"))
    assert {pid for pid, count in blamed.items() if count > 1} <= tramplers
    with_master = [f for f in run.failures if re.match("-?CRASHED the master", f)]
    assert len(with_master) <= (WORKERS + WEB_WORKERS) * master_kills


def settle(saboteur):
    """The broker's status, once it is at rest with a new generation."""
    saboteur.daemon.wire().close()
    assert isinstance(saboteur.control.call("RELOAD"), int)

    def at_rest():
        status = saboteur.status()
        pools, count = status["pools"], WORKERS + WEB_WORKERS
        return (len(status["generations"]) == 1
                and not any(pool["connections"] or pool["queued"] for pool in pools)
                and [w["state"] for pool in pools for w in pool["workers"]] == ["idle"] * count
                and len(saboteur.daemon.processes()) == count + 2 and status["broker"])
    return wait_for(at_rest, "the daemon to come to rest")


def test_chaos(daemon):
    run = Run(daemon)
    write(daemon, "data", 1)
    (daemon.folder / "ledger").write_bytes(run.expected)
    web = (f"[pool:web]\nlisten = web.sock\nprotocol = http\nworkers = {WEB_WORKERS}\n"
           "timeout = 500ms\nmax_jobs = 2000\n")
    daemon.start(ini({"data": "data", "ledger": "ledger"}, {"control": "control.sock"}, web,
                     workers=WORKERS, timeout="500ms", max_jobs=50_000), env=failing_forks(daemon))
    saboteur = Saboteur(run, daemon.wire("control"))
    before = settle(saboteur)

    actors = [saboteur] + [Client(run, f"{SEED} {i}") for i in range(CLIENTS)]
    actors += [HttpClient(run, f"{SEED} web {i}") for i in range(VISITORS)]
    with ThreadPoolExecutor(len(actors)) as threads:
        works = [threads.submit(actor.work) for actor in actors]
    for work in works:
        assert not work.exception(), f"{work.exception()!r}\n{daemon.command('status').stdout}"
    after = settle(saboteur)

    assert run.answered >= JOBS and run.faults == FAULTS
    check_ledger(run)
    check_that_faults_fail_one_job(run, saboteur.counts["kill_master"])
    assert after["descriptors"] == before["descriptors"] and after["buffered_bytes"] < 100
    assert not after["spilled_bytes"] and daemon.pool("web")["responses"]["200"] > VISITORS
    wait_for(lambda: saboteur.status()["broker"]["private_bytes"]
             < before["private_bytes"] + (2 << 20), "the broker to give its memory back")
    print(f"\n{run.answered} jobs answered through {run.faults} faults; errors:",
          dict(collections.Counter(failure.lstrip("-").split()[0] for failure in run.failures)),
          f"\nbroker before: {before}\nbroker after: {settle(saboteur)}")
