"""Everything under examples/, used as its README says."""
import hashlib
import json
import os
import select
import shutil
import socket
import socketserver
import subprocess
import sys
import threading

import pytest
from harness import BUILD, PATIENCE, ROOT
from plugins import error_of, node_environment, resp3, run

EXAMPLES = ROOT / "examples"
CLIENTS = {
    "client.py": sys.executable,
    "client.php": "php",
    "client-node-redis.js": "node",
    "client-ioredis.js": "node",
}
HELLO_SUM = hashlib.sha256(b"hello").hexdigest() + "  -\n"


def copy_example(daemon, name):
    shutil.copytree(EXAMPLES / name, daemon.folder, dirs_exist_ok=True,
                    ignore=shutil.ignore_patterns("*.so", "*.sock*"))
    return daemon


class Cutter(socketserver.BaseRequestHandler):
    """Relays a client to the daemon, but hangs up on the checksum job, and counts it."""

    def handle(self):
        with socket.socket(socket.AF_UNIX) as upstream:
            upstream.connect(str(self.server.target))
            other = {upstream: self.request, self.request: upstream}
            while True:
                source = select.select(list(other), [], [])[0][0]
                data = source.recv(65536)
                self.server.jobs += data.count(b"checksum")
                if not data or b"checksum" in data:
                    return
                other[source].sendall(data)


def jobs_sent_when_cut_off(daemon, interpreter, client):
    path = str(daemon.folder / "cutter.sock")
    with socketserver.ThreadingUnixStreamServer(path, Cutter) as server:
        server.target, server.jobs = daemon.socket, 0
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            result = subprocess.run([interpreter, client, path, "checksum", "hello"],
                                    env=node_environment(), capture_output=True, timeout=PATIENCE)
        finally:
            server.shutdown()
    assert result.returncode == 1 and result.stderr and not result.stdout
    return server.jobs


def test_spell(daemon, folder):
    copy_example(daemon, "spell")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    run("make", "-C", ROOT, "install", f"BUILD={os.path.relpath(BUILD, ROOT)}",
        f"PREFIX={folder}/usr", env=environment)
    run("make", "-C", folder, env={**environment, "PKG_CONFIG_PATH": f"{folder}/usr/lib/pkgconfig"})
    wire = daemon.start().wire()
    assert wire.pipeline([("spell.check", "receive"), ("spell.check", "recieve")]) == [1, 0]
    assert "receive" in wire.call("spell.suggest", "recieve")
    assert wire.call("spell.suggest", "qqqqqqqqqqqqqqqq") == []
    assert "exactly one word" in error_of(wire.call("spell.check"))


def test_whatif(daemon):
    wire = resp3(copy_example(daemon, "whatif").start())
    usual = {"minutes": 24, "path": ["harbour", "market", "station", "airport"]}
    assert wire.pipeline([
        ("route", "harbour", "airport"),
        ("route.closing", "harbour", "airport", "bridge"),
        ("route.closing", "harbour", "airport", "avenue", "cliff"),
        ("route.building", "harbour", "airport", "market", "airport", 6),
        ("route", "harbour", "airport"),
    ]) == [
        usual,
        {"minutes": 40, "path": ["harbour", "market", "mill", "station", "airport"]},
        None,
        {"minutes": 11, "path": ["harbour", "market", "airport"]},
        usual,
    ]
    assert "unknown place: moon" in error_of(wire.call("route", "harbour", "moon"))


@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_runs_the_checksum_and_never_resends(daemon, folder, client):
    copy_example(daemon, "checksum").start()
    command = CLIENTS[client], EXAMPLES / "clients" / client
    output = run(*command, "./main.sock", "checksum", "hello", env=node_environment(), cwd=folder)
    assert json.loads(output) == HELLO_SUM
    assert jobs_sent_when_cut_off(daemon, *command) == 1


def test_ioredis_resends_without_its_options(daemon, folder):
    copy_example(daemon, "checksum").start()
    example = (EXAMPLES / "clients/client-ioredis.js").read_text()
    (folder / "careless.js").write_text(example.replace(
        "maxRetriesPerRequest: 0, autoResendUnfulfilledCommands: false",
        "retryStrategy: ((tries) => () => (++tries < 3 ? 1 : null))(0)"))
    assert jobs_sent_when_cut_off(daemon, "node", folder / "careless.js") > 1
