"""Large requests and replies, which are used where they lie in the channel."""
import os
import random
import re
import resource
import select
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import MODULES, Daemon, Wire, wait_for
from probe import ini, write

KIB, MIB = 1 << 10, 1 << 20
VISIBLE = {"dumpable": "yes"}  # or only root could read a worker's mappings


def text(size: int, seed: int = 0) -> str:
    return random.Random(seed).randbytes(size // 2 + 1).hex()[:size]


def channel_memory(pid: int) -> list[int]:
    """The resident bytes of each mapping of its channel. A second one has the wide rings."""
    smaps = Path(f"/proc/{pid}/smaps").read_text()
    return [KIB * int(size) for size in re.findall(r"(?s)brood-channel.*?\nRss: +(\d+)", smaps)]


def widen(wire: Wire, size: int) -> int:
    """Sends large jobs until they have come closely enough to widen the rings. Returns the pid."""
    pid, payload = wire.call("pid"), text(size)

    def has_widened() -> bool:
        assert wire.pipeline([("say", payload)] * 3) == [payload] * 3
        return len(channel_memory(pid)) == 2
    wait_for(has_widened, "the rings to widen")
    return pid


def test_echoes_around_each_size_of_ring_come_back_whole(daemon: Daemon) -> None:
    daemon.start(ini())
    source = text(5 * MIB)

    def echo(seed: int) -> None:
        wire, choices = daemon.wire(), random.Random(seed)
        for _ in range(30):
            sizes = [choices.choice([80, 32 * KIB, 300 * KIB, MIB, 2 * MIB, 4 * MIB])
                     - choices.randrange(64) for _ in range(choices.choice([1, 1, 3]))]
            payloads = [source[choices.randrange(MIB):][:size] for size in sizes]
            assert wire.pipeline([("say", payload) for payload in payloads]) == payloads

    with ThreadPoolExecutor(3) as clients:
        list(clients.map(echo, range(3)))
    assert not daemon.pool()["worker_deaths"]


def test_an_idle_worker_gives_its_wide_rings_back(daemon: Daemon) -> None:
    daemon.start(ini(None, VISIBLE, workers=1))
    wire = daemon.wire()
    pid = widen(wire, 2 * MIB)
    wait_for(lambda: min(channel_memory(pid)) == 0, "the wide rings to be freed")
    assert wire.call("pid") == pid and wire.call("say", text(MIB)) == text(MIB)


@pytest.mark.parametrize("limit", ["max_total_buffer", "the size of files"])
def test_rings_widen_only_within_limits(daemon: Daemon, limit: str) -> None:
    if limit == "max_total_buffer":
        daemon.start(ini(None, {**VISIBLE, "max_total_buffer": "24M"}, workers=1))
    else:
        daemon.start(ini(None, VISIBLE, workers=1), preexec_fn=lambda: resource.setrlimit(
            resource.RLIMIT_FSIZE, (60 * MIB, 60 * MIB)))
    wire, payload = daemon.wire(), text(2 * MIB)
    assert wire.pipeline([("say", payload)] * 8) == [payload] * 8
    assert len(channel_memory(wire.call("pid"))) == 1


def test_a_reply_that_has_begun_to_leave_holds_no_worker_and_outlives_it(daemon: Daemon) -> None:
    daemon.start(ini(None, VISIBLE, workers=1))
    reader, other, payload = daemon.wire(), daemon.wire(), text(3 * MIB, 1)
    pid = widen(reader, 3 * MIB)
    reader.send("say", payload).file.peek(1)
    assert other.call("say", text(3 * MIB, 2)) == text(3 * MIB, 2)
    os.kill(pid, signal.SIGKILL)
    assert reader.read() == payload and reader.call("PING") == "PONG"


def test_a_forked_process_keeps_the_large_argument_of_its_job(daemon: Daemon) -> None:
    daemon.start(ini(workers=1, extra=f"[module:reader]\npath = {MODULES}/forking_reader.so\n"))
    wire, first, second = daemon.wire(), text(100 * KIB, 1), text(100 * KIB, 2)
    assert wire.call("copy_later", first) == "OK" and wire.call("say", second) == second
    write(daemon, "gate")
    wait_for((daemon.folder / "copy").exists, "the child's copy")
    assert (daemon.folder / "copy").read_text() == first


def test_slow_readers_past_the_total_hold_no_worker_and_lose_nothing(daemon: Daemon) -> None:
    """None of them has read its whole reply by the time that another client is answered."""
    daemon.start(ini(None, {"max_total_buffer": "4M"}, workers=2))
    size = 8 * MIB
    readers = {daemon.wire().send("fill", size).send("PING").socket: bytearray() for _ in range(5)}
    wait_for(lambda: daemon.pool()["jobs"]["ok"] and daemon.pool()["queued"] <= 2)
    other = daemon.wire().send("say", "next")

    def read_a_little() -> bool:
        for reader in select.select(readers, [], [], 0)[0]:
            readers[reader] += reader.recv(16 * KIB)
            assert len(readers[reader]) < size
        return bool(select.select([other.socket], [], [], 0)[0])
    wait_for(read_a_little, "a worker to be free")
    assert other.read() == "next" and daemon.status()["broker"]["spilled_bytes"]

    def finish(reader: socket.socket) -> bytearray:
        while not readers[reader].endswith(b"+PONG\r\n"):
            assert (piece := reader.recv(MIB))
            readers[reader] += piece
        return readers[reader]
    with ThreadPoolExecutor(len(readers)) as threads:
        for received in threads.map(finish, readers):
            assert received == b"$%d\r\n%s\r\n+PONG\r\n" % (size, b"x" * size)
    wait_for(lambda: not daemon.status()["broker"]["spilled_bytes"])
