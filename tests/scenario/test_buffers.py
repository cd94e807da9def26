"""The limits on what the broker holds for clients, and what it does when memory runs out."""
import contextlib
import resource
import socket
from concurrent.futures import ThreadPoolExecutor

from appetite import hungry_ini
from harness import BROOD, encode, wait_for
from probe import ini, is_error, occupy, write

MIB = 1 << 20


def buffered(daemon):
    return daemon.status()["broker"]["buffered_bytes"]


def test_replies_past_the_total_wait_in_their_workers_and_none_is_lost(daemon):
    daemon.start(ini(None, {"max_total_buffer": "8M"}, workers=4, timeout="1s"))
    wires = [daemon.wire().send("fill", 3 * MIB) for _ in range(12)]
    wait_for(lambda: daemon.pool()["jobs"]["ok"] >= 3 and len(daemon.workers("busy")) == 4)
    assert 8 * MIB <= buffered(daemon) < 12 * MIB
    with ThreadPoolExecutor(len(wires)) as readers:
        assert set(readers.map(lambda wire: len(wire.read()), wires)) == {3 * MIB}


def test_requests_that_fill_the_total_still_get_their_replies(daemon):
    daemon.start(ini(None, {"max_total_buffer": "1M"}, workers=1))
    held, wire = occupy(daemon), daemon.wire()
    wire.socket.sendall(encode("say", "x" * 1_040_000) + encode("say", "y") * 100)
    wait_for(lambda: buffered(daemon) >= MIB)
    write(daemon, "gate")
    assert held.read() == "held " and len(wire.read()) == 1_040_000
    assert [wire.read() for _ in range(100)] == ["y"] * 100


def test_a_client_that_fills_the_total_and_never_reads_makes_way(daemon):
    daemon.start(ini(None, {"max_total_buffer": "1M"}, workers=1, timeout="1s"))
    hoarder = daemon.wire().send("fill", 4 * MIB)
    wait_for(lambda: buffered(daemon) > MIB)
    assert len(daemon.wire().call("fill", MIB)) == MIB
    assert "has lost its replies" in daemon.log() and len(hoarder.file.read()) < 4 * MIB


def test_a_client_that_never_reads_cannot_stay_by_writing(daemon):
    daemon.start(ini(None, {"max_total_buffer": "1M"}, workers=1, timeout="1s"))
    hoarder = daemon.wire().send("fill", 4 * MIB)

    def is_cut_off():
        try:
            hoarder.socket.send(encode("PING"), socket.MSG_DONTWAIT)
        except ConnectionError:
            return True
    wait_for(lambda: buffered(daemon) > MIB)
    wait_for(is_cut_off)
    assert "has lost its replies" in daemon.log()
    assert len(daemon.wire().call("fill", MIB)) == MIB


def test_the_record_of_each_waiting_request_counts(daemon):
    daemon.start(ini(None, {"max_total_buffer": "2M"}, workers=1))
    held, before = occupy(daemon), daemon.status()["broker"]["private_bytes"]
    wires = [daemon.wire() for _ in range(100)]
    for wire in wires:
        wire.socket.sendall(b"pid\n" + b"PING\n" * 1500)
    wait_for(lambda: daemon.pool()["queued"] == len(wires))
    assert daemon.status()["broker"]["private_bytes"] < before + 8 * MIB
    write(daemon, "gate")
    assert held.read() == "held "
    with ThreadPoolExecutor(len(wires)) as readers:
        replies = readers.map(lambda wire: [wire.read() for _ in range(1501)][1:], wires)
        assert all(pongs == ["PONG"] * 1500 for pongs in replies)


def test_replies_before_a_quit_wait_for_a_reader_that_pauses(daemon):
    daemon.start(ini())
    wire, witness = daemon.wire(), daemon.wire()
    wire.socket.sendall(b"fill 1000\n" * 2000 + b"QUIT\n")
    wait_for(lambda: daemon.pool()["jobs"]["ok"] == 2000)
    # The broker hangs up on this one, which has no reply to wait for, after its time to linger.
    witness.socket.sendall(b"QUIT\n")
    wait_for(lambda: daemon.pool()["connections"] < 2)
    assert [wire.read() for _ in range(2001)] == ["x" * 1000] * 2000 + ["OK"]


def test_an_error_or_a_crash_replaces_a_long_reply_that_is_on_its_way(daemon):
    daemon.start(hungry_ini(workers=1))
    replies = daemon.wire().pipeline(
        [("long", size, *end) for size in (40_000, 3 * MIB) for end in (["fail"], ["crash"], [])])
    for failed, crashed, whole in (replies[:3], replies[3:]):
        assert is_error(failed, "ERR") and is_error(crashed, "CRASHED") and set(whole) == {"\1"}
    assert [len(replies[2]), len(replies[5])] == [40_000, 3 * MIB]


def test_a_failed_allocation_costs_one_client(daemon):
    daemon.program = BROOD  # a sanitizer needs more address space than any such limit leaves
    daemon.start(ini())
    bystander, pid = daemon.wire(), daemon.process.pid
    with open(f"/proc/{pid}/statm") as statm:
        size = int(statm.read().split()[0]) * resource.getpagesize()
    resource.prlimit(pid, resource.RLIMIT_AS, (size + 40 * MIB, resource.RLIM_INFINITY))
    assert is_error(daemon.wire().call("say", bytes(100 * MIB)), "OVERLOADED", "out of memory")
    assert is_error(bystander.call("fill", 100 * MIB), "ERR", "memory")
    with contextlib.suppress(EOFError, ConnectionError, socket.timeout):
        daemon.wire().call("ECHO", bytes(25 * MIB))
    assert bystander.call("say", "unharmed") == "unharmed"


def test_a_log_that_reaches_the_limit_on_file_size_stops_nothing(daemon):
    daemon.start(ini())
    limit = MIB
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    wire = daemon.wire()
    assert wire.pipeline([("log", "x" * 1000)] * 1500) == [None] * 1500
    wait_for(lambda: (daemon.folder / "log").stat().st_size == limit)
    assert wire.call("log", "one more") is None and wire.call("PING") == "PONG"
