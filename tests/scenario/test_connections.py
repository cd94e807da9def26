"""The protocol, back-pressure and limits."""
import resource
import socket

import pytest
from harness import encode, wait_for
from probe import ini, is_error, marks, occupy, write


def converse(daemon, request):
    """Sends the bytes, closes the writing side, and returns all that comes back."""
    wire = daemon.wire()
    wire.socket.sendall(request)
    wire.socket.shutdown(socket.SHUT_WR)
    return wire.file.read()


def test_inline_commands_and_blank_lines(daemon):
    daemon.start(ini())
    assert converse(daemon, b'ping\n\r\n  say "a b\\x21\\n"\r\n*0\r\nSAY O\'Brien\n"PING" \'\'\n') \
        == b"+PONG\r\n$5\r\na b!\n\r\n$7\r\nO'Brien\r\n$0\r\n\r\n"


def test_a_request_may_come_a_byte_at_a_time(daemon):
    daemon.start(ini())
    wire, other = daemon.wire(), daemon.wire()
    for byte in encode("say", "slowly") + b"say again\r\n":
        wire.socket.send(bytes([byte]))
        assert other.call("PING") == "PONG"
    assert [wire.read(), wire.read()] == ["slowly", "again"]


def test_hello_switches_the_protocol_in_the_middle_of_a_pipeline(daemon):
    daemon.start(ini())
    reply = converse(daemon, b"log a\nHELLO 3\nlog b\nHELLO 4\nHELLO 2\nlog c\n")
    assert reply.startswith(b"$-1\r\n%7\r\n") and reply.endswith(b"*0\r\n$-1\r\n")
    assert b"proto\r\n:3\r\n" in reply and b"\r\n_\r\n-NOPROTO" in reply


def test_multi_groups(daemon):
    daemon.start(ini())
    wire = daemon.wire()
    replies = wire.pipeline(
        [("MULTI",), ("say", "a"), ("PING",), ("MULTI",), ("nosuch",), ("EXEC",)])
    assert replies[:3] == ["OK", "QUEUED", "QUEUED"] and is_error(replies[3], "ERR MULTI")
    assert replies[5][:2] == ["a", "PONG"] and is_error(replies[5][2], "ERR unknown command")
    assert wire.pipeline([("MULTI",), ("mark", "no"), ("DISCARD",), ("MULTI",), ("EXEC",)]) == [
        "OK", "QUEUED", "OK", "OK", []]
    assert is_error(wire.call("EXEC"), "ERR EXEC without MULTI")
    assert converse(daemon, b"MULTI\nmark no\n") == b"+OK\r\n+QUEUED\r\n"
    assert converse(daemon, b"say a\nQUIT\nmark no\n") == b"$1\r\na\r\n+OK\r\n"
    assert not marks(daemon)


@pytest.mark.parametrize("request_, cause", [
    (b"*1\r\n:5\r\n", b"expected '$'"),
    (b"*x\r\n", b"invalid array length"),
    (b"*1\r\n$-1\r\n", b"invalid string length"),
    (b"*1\r\n$3\r\nsayX\r\n", b"does not end where"),
    (b"*1\r\n$99999999999\r\n", b"max_request"),
    (b"*99999999999\r\n", b"max_arguments"),
    (b'say "open\n', b"unbalanced quotes"),
    (b"x" * (2 << 20), b"longer than 1 MiB"),
    (b"*2\r\n$3\r\nsay\r\n", b"ends in the middle"),
], ids=range(9))
def test_a_bad_request_is_named_after_the_earlier_replies(daemon, request_, cause):
    daemon.start(ini())
    first, error = converse(daemon, b"tag good 20\n" + request_).split(b"-ERR Protocol error: ")
    assert first == b"$5\r\ngood \r\n" and cause in error


def test_a_client_that_writes_all_of_a_huge_request_can_read_the_refusal(daemon):
    daemon.start(ini(None, {"max_request": "1M"}))
    assert is_error(daemon.wire().call("say", b"x" * (32 << 20)), "ERR", "max_request")
    assert daemon.status()["broker"]["private_bytes"] < 16 << 20


def test_a_reply_past_max_reply_is_an_error(daemon):
    daemon.start(ini(None, {"max_reply": "1M"}))
    wire = daemon.wire()
    assert is_error(wire.call("fill", 1 << 20), "ERR", "max_reply")
    assert len(wire.call("fill", 1_000_000)) == 1_000_000


@pytest.mark.parametrize("grouped", [False, True])
def test_a_million_jobs_written_before_the_first_read(daemon, grouped):
    daemon.start(ini(max_queue=1, queue_timeout="200ms"))
    count = 1_000_000
    jobs = b"".join(b"*2\r\n$3\r\nsay\r\n$7\r\n%07d\r\n" % i for i in range(count))
    replies = b"".join(b"$7\r\n%07d\r\n" % i for i in range(count))
    if grouped:
        jobs = b"MULTI\r\n" + jobs + b"EXEC\r\n"
        replies = b"+OK\r\n" + b"+QUEUED\r\n" * count + b"*%d\r\n" % count + replies
    is_same = converse(daemon, jobs) == replies
    assert is_same


@pytest.mark.parametrize("limits, kind, name", [
    ({"max_client_buffer": "8M"}, "ERR", "max_client_buffer"),
    ({"max_client_buffer": "8M", "max_total_buffer": "10M"}, "OVERLOADED", "max_total_buffer")])
def test_a_client_that_never_reads_is_refused_at_the_cap(daemon, limits, kind, name):
    daemon.start(ini(None, {"max_request": "8M", "max_reply": "1M", **limits}))
    hoarder = daemon.wire()
    if "max_total_buffer" in limits:
        hoarder.socket.sendall(encode("say", b"x" * (6 << 20))[:-10])
    wire, count = daemon.wire(), 30_000
    wire.socket.sendall(encode("say", "x" * 1000) * count)
    for answered in range(count):
        if (reply := wire.read()) != "x" * 1000:
            break
    assert is_error(reply, kind, name) or is_error(hoarder.read(), kind, name)
    wire.close()
    hoarder.close()
    wait_for(lambda: daemon.status()["broker"]["buffered_bytes"] < 100)


def test_large_replies_wait_for_a_slow_reader_and_not_in_memory(daemon):
    daemon.start(ini())
    wire = daemon.wire()
    wire.socket.sendall(encode("fill", 1 << 20) * 200)
    wait_for(lambda: daemon.pool()["jobs"]["ok"] > 2 and not daemon.workers("busy"))
    assert daemon.status()["broker"]["buffered_bytes"] < 64 << 20
    assert all(len(wire.read()) == 1 << 20 for _ in range(200))


def test_max_queue_refuses_the_latest_and_no_batch_sets_it_off(daemon):
    daemon.start(ini(workers=1, max_queue=2))
    batch = occupy(daemon)
    batch.socket.sendall(encode("tag", "batch") * 100)
    queued = [daemon.wire().send("mark", f"q{i}") for i in range(2)]
    wait_for(lambda: daemon.pool()["queued"] == 102)
    assert is_error(daemon.wire().call("mark", "late"), "OVERLOADED", "max_queue")
    write(daemon, "gate")
    assert [wire.read() for wire in queued] == ["q0 ", "q1 "]
    assert [batch.read() for _ in range(101)] == ["held "] + ["batch "] * 100
    assert "late" not in marks(daemon)


def test_queue_timeout_spares_a_client_that_waits_for_itself(daemon):
    daemon.start(ini(workers=1, queue_timeout="500ms"))
    batch = occupy(daemon).send("tag", "next")
    for _ in range(2):
        assert is_error(daemon.wire().call("mark", "late"), "OVERLOADED", "queue_timeout")
    write(daemon, "gate")
    assert [batch.read(), batch.read()] == ["held ", "next "]
    assert marks(daemon) == ["held"]


def test_a_long_batch_lets_others_in(daemon):
    daemon.start(ini(workers=1))
    batch = occupy(daemon)
    batch.socket.sendall(encode("mark", "batch") * 500)
    other = daemon.wire().send("mark", "other")
    wait_for(lambda: daemon.pool()["queued"] == 501)
    write(daemon, "gate")
    assert other.read() == "other " and marks(daemon).index("other") <= 2


@pytest.mark.parametrize("half_first", [False, True])
def test_the_queued_jobs_of_a_client_that_has_gone_are_dropped(daemon, half_first):
    daemon.start(ini(workers=1))
    held, leaver = occupy(daemon), daemon.wire()
    leaver.socket.sendall(encode("mark", "dropped") * 10)
    if half_first:
        leaver.socket.shutdown(socket.SHUT_WR)
    wait_for(lambda: daemon.pool()["queued"] == 10)
    leaver.close()
    wait_for(lambda: daemon.pool()["queued"] == 0)
    write(daemon, "gate")
    assert [held.read(), held.call("mark", "last")] == ["held ", "last "]
    assert marks(daemon) == ["held", "last"]


def test_max_clients(daemon):
    daemon.start(ini(None, {"max_clients": 3}))
    wires = [daemon.wire() for _ in range(4)]
    assert is_error(wires[3].read(), "OVERLOADED", "max_clients")
    wires[0].close()
    wait_for(lambda: daemon.pool()["connections"] == 2)
    assert daemon.wire().call("say", "in") == "in"


def test_out_of_descriptors_it_refuses_clients_and_still_replaces_workers(daemon):
    daemon.start(ini(), prefix=["prlimit", "--nofile=64:64"])
    wires = [daemon.wire() for _ in range(80)]
    assert is_error(wires[-1].read(), "OVERLOADED", "open files")
    assert is_error(wires[0].call("bad", "tag", "abort"), "CRASHED")
    assert daemon.command("reload").returncode == 0
    assert wires[0].call("say", "x") == "x"


def test_thousands_of_stalled_connections_cost_little(daemon):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    daemon.start(ini(), prefix=["prlimit", "--nofile=1024:"])
    wires = [daemon.wire() for _ in range(3000)]
    for wire in wires:
        wire.socket.sendall(b"*2\r\n$3\r\nsay\r\n$100000000\r\nx")
    assert daemon.wire().call("say", "x") == "x"
    assert daemon.pool()["connections"] >= 3000
    assert daemon.status()["broker"]["private_bytes"] < 16 << 20
    for wire in wires:
        wire.close()


SMALL_BUFFERS = {"max_request": "1M", "max_reply": "1M", "max_client_buffer": "4M"}


def test_a_client_that_reads_is_never_cut_off_by_a_small_buffer(daemon):
    daemon.start(ini(None, SMALL_BUFFERS, workers=4))
    assert daemon.wire().pipeline([("fill", 10_000)] * 6000) == ["x" * 10_000] * 6000


def test_a_refusal_comes_after_the_whole_reply_to_exec(daemon):
    daemon.start(ini(None, SMALL_BUFFERS))
    wire, count = daemon.wire(), 5000
    wire.socket.sendall(b"MULTI\n" + b"fill 5000\n" * count + b"EXEC\n" + b"mark no\n" * 2_000_000)
    assert [wire.read() for _ in range(count + 1)][-1] == "QUEUED"
    assert wire.read() == ["x" * 5000] * count
    assert is_error(wire.read(), "ERR", "max_client_buffer") and not marks(daemon)


def test_a_reload_does_not_lift_the_limit_on_a_group(daemon):
    daemon.start(ini(None, SMALL_BUFFERS))
    wire, count = daemon.wire(), 300
    wire.socket.sendall(b"MULTI\n" + b"fill 500000\n" * count + b"EXEC\n")
    wait_for(lambda: daemon.pool()["jobs"]["ok"])
    assert daemon.command("reload").returncode == 0
    wait_for(lambda: len(daemon.status()["generations"]) == 1)
    assert daemon.status()["broker"]["buffered_bytes"] < 32 << 20
    replies = [wire.read() for _ in range(count + 2)][-1]
    assert len(replies) == count and is_error(replies[-1], "OVERLOADED", "max_client_buffer")


def test_a_client_that_stalls_after_a_large_request_keeps_no_large_buffer(daemon):
    daemon.start(ini())
    wire = daemon.wire()
    wire.socket.sendall(encode("pid", bytes(30 << 20)) + encode("say", bytes(20_000))[:10_000])
    assert isinstance(wire.read(), int)
    wait_for(lambda: daemon.status()["broker"]["private_bytes"] < 4 << 20)
