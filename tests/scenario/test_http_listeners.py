"""TCP listeners on IPv6, reloads that move a port between addresses, and uploads during a stop."""
import hashlib
import http.client
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import PATIENCE, Daemon, wait_for
from probe import write
from pythons import start
from web import Visitor, await_mark, free_port, pattern, pool, request, views


def get(host: str, port: int, target: str = "/hello") -> str:
    client = http.client.HTTPConnection(host, port, timeout=PATIENCE)
    try:
        client.request("GET", target)
        return client.getresponse().read().decode()
    finally:
        client.close()


def reload(daemon: Daemon, text: str) -> str:
    """Returns the error, if there is one."""
    daemon.configure(text)
    result = daemon.command("reload")
    return result.stderr if result.returncode else ""


def test_a_pool_listens_on_ipv6_and_keeps_its_socket_across_a_reload(daemon: Daemon) -> None:
    with socket.socket(socket.AF_INET6) as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            holder.bind(("::1", 0))
        except OSError:
            daemon.configure(views(daemon) + pool(listen=f"[::1]:{free_port()}"))
            assert "cannot listen on [::1]" in daemon.command("serve").stderr
            return
        port = holder.getsockname()[1]
        start(daemon, views(daemon) + pool(listen=f"[::1]:{port}"))
        assert not reload(daemon, views(daemon) + pool(listen=f"[0:0::1]:{port}"))
        shown = get("::1", port, "/show")
    assert '"REMOTE_ADDR": "::1"' in shown and f'"HTTP_HOST": "[::1]:{port}"' in shown


def test_a_reload_moves_a_port_to_every_address_and_back(daemon: Daemon) -> None:
    port = free_port()
    start(daemon, views(daemon) + pool(port=port))
    with Visitor(port) as kept:
        assert kept.ask("/hello").status == 200
        assert not reload(daemon, views(daemon) + pool(listen=f"*:{port}"))
        assert get("127.0.0.1", port) == get("127.0.0.2", port) == "hello"
        assert not reload(daemon, views(daemon) + pool(port=port))
        assert get("127.0.0.1", port) == "hello" and kept.ask("/hello").status == 200
    with pytest.raises(ConnectionRefusedError):
        get("127.0.0.2", port)


def test_a_port_is_served_during_and_after_a_failed_move_to_one_address(daemon: Daemon) -> None:
    port = free_port()
    start(daemon, views(daemon) + pool(listen=f"*:{port}"))
    write(daemon, "broken.py",
          "import views\nviews.leave('building')\nviews.wait('go')\nraise ValueError('no good')")
    with ThreadPoolExecutor(1) as thread:
        error = thread.submit(reload, daemon, views(daemon, wsgi="broken") + pool(port=port))
        await_mark(daemon, "building")
        try:
            assert get("127.0.0.1", port) == "hello"
        finally:
            write(daemon, "go")
    assert "no good" in error.result()
    assert get("127.0.0.1", port) == get("127.0.0.2", port) == "hello"


def test_a_reload_gives_no_second_pool_a_port_that_one_keeps(daemon: Daemon) -> None:
    port = free_port()
    start(daemon, views(daemon) + pool(port=port))
    assert "cannot listen" in reload(
        daemon, views(daemon) + pool(port=port) + pool("wide", listen=f"*:{port}"))


def test_a_stop_waits_for_an_upload_that_pauses(daemon: Daemon) -> None:
    start(daemon, views(daemon) + pool() + "[pool:resp]\nlisten = resp.sock\nworkers = 1\n")
    body = pattern(2_000_000)
    with Visitor(daemon.socket) as sender:
        sender.send(request("/digest", "POST", body)[:-1000])
        wait_for(lambda: daemon.status()["broker"]["spilled_bytes"] == len(body) - 1000)
        # RESP has no client_timeout, so this client is given up after its pause of a second.
        witness = daemon.wire("resp")
        assert witness.call("PING") == "PONG"
        witness.socket.sendall(b"*1\r\n")
        daemon.process.terminate()
        assert witness.file.read() == b""
        response = sender.send(body[-1000:]).read()
    assert response.body.decode() == hashlib.sha256(body).hexdigest()
    assert daemon.process.wait(PATIENCE) == 0
