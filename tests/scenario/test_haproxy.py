"""Replicas behind a real HAProxy, with the configuration in examples/haproxy/."""
import grp
import os
import pwd
import socket
import ssl
import subprocess
from collections import Counter
from contextlib import ExitStack

import pytest
from harness import BUILD, PATIENCE, ROOT, Daemon, Wire, wait_for
from probe import ini, marks, write

HAPROXY = BUILD / "unpacked/haproxy/usr/sbin/haproxy"
SHIPPED = ROOT / "examples/haproxy"
NAMES = "abc"


def make_certificates(folder):
    subprocess.run([SHIPPED / "make-certificates", folder, "localhost"], check=True)
    return folder


class TlsWire(Wire):
    def __init__(self, address, authority, identity):
        context = ssl.create_default_context(cafile=authority)
        if identity:
            context.load_cert_chain(identity)
        self.socket = context.wrap_socket(
            socket.create_connection(address, PATIENCE), server_hostname="localhost")
        self.file = self.socket.makefile("rb")

    def replica(self):
        return self.call("tag", "from").split()[1]


class Proxy:
    def __init__(self, stack, folder, tls, backend, **variables):
        self.tls = tls
        self.log_file = folder / f"{backend}.log"
        with socket.create_server(("127.0.0.1", 0)) as listener, open(self.log_file, "w") as log:
            self.address = listener.getsockname()
            variables.update(
                BROOD_BIND=f"fd@{listener.fileno()}", BROOD_TLS=tls, BROOD_LOG="stderr",
                BROOD_PROXY_USER=pwd.getpwuid(os.getuid()).pw_name,
                BROOD_PROXY_GROUP=grp.getgrgid(os.getgid()).gr_name)
            self.process = stack.enter_context(subprocess.Popen(
                [HAPROXY, "-db", "-f", SHIPPED / "haproxy.cfg", "-f", SHIPPED / backend],
                env=variables, pass_fds=[listener.fileno()], stderr=log))
        stack.callback(lambda: print(self.log_file.read_text()))
        stack.callback(self.process.kill)

    def connect(self):
        return TlsWire(self.address, self.tls / "ca.crt", self.tls / "client.pem")

    def spread(self, count):
        """New connections that are open together, each with the name of its replica."""
        return {wire: wire.replica() for wire in (self.connect() for _ in range(count))}

    def wait_for_log(self, text):
        wait_for(lambda: text in self.log_file.read_text(), f"{text!r} in HAProxy's log")


@pytest.fixture
def tls(folder):
    return make_certificates(folder / "tls")


@pytest.fixture
def stack(folder):
    with ExitStack() as stack:
        yield stack


def start_replica(stack, folder, name):
    """A daemon whose `tag` job tells its name."""
    daemon = Daemon(folder)
    folder.mkdir(parents=True)
    write(daemon, "data", name)
    stack.callback(daemon.stop)
    return daemon.start(ini({"data": "data"}, workers=1))


@pytest.fixture
def replicas(stack, folder):
    return {name: start_replica(stack, folder / f"brood-{name}", name) for name in NAMES}


@pytest.fixture
def proxy(stack, folder, tls, replicas):
    return Proxy(stack, folder, tls, "local.cfg", BROOD_RUN=folder)


def check_only_lost(wires, lost):
    for wire, name in wires.items():
        if name == lost:
            with pytest.raises((EOFError, OSError)):
                wire.replica()
        else:
            assert wire.pipeline([("tag", i) for i in range(200)]) == [
                f"{i} {name}" for i in range(200)]


@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_stopping_a_replica_loses_only_its_own_connections(proxy, replicas, ending):
    wires = proxy.spread(30)
    assert Counter(wires.values()) == {"a": 10, "b": 10, "c": 10}

    getattr(replicas["b"].process, ending)()
    replicas["b"].process.wait(PATIENCE)
    # These do not wait for the health check to notice.
    newcomers = proxy.spread(10)
    assert set(newcomers.values()) == {"a", "c"}
    check_only_lost({**wires, **newcomers}, "b")

    proxy.wait_for_log("replicas/b is DOWN")
    replicas["b"].start()
    proxy.wait_for_log("replicas/b is UP")
    assert proxy.connect().replica() == "b"


def test_a_connection_gets_past_two_stopped_replicas(proxy, replicas):
    wires = proxy.spread(6)
    for name in "bc":
        replicas[name].process.kill()
    for name in "bc":
        replicas[name].process.wait(PATIENCE)
    # The stopped ones have the fewest connections, so they are tried first.
    assert Counter(wires.values())["a"] == 2 and set(proxy.spread(4).values()) == {"a"}


def test_a_stopping_replica_answers_its_running_job_through_the_proxy(proxy, replicas):
    wire = proxy.connect()
    name = wire.replica()
    wire.send("mark", "last", "gate")
    wait_for(lambda: marks(replicas[name]))
    replicas[name].process.terminate()
    replicas[name].wait_for_log("stopping")
    assert proxy.connect().replica() != name
    write(replicas[name], "gate")
    assert wire.read() == f"last {name}"


def test_a_client_needs_a_certificate_from_the_authority(proxy, tls, folder):
    for identity in (None, make_certificates(folder / "other") / "client.pem", tls / "server.pem"):
        with pytest.raises((EOFError, OSError)):
            TlsWire(proxy.address, tls / "ca.crt", identity).replica()
    assert proxy.connect().replica() in NAMES


def test_machines_behind_a_second_proxy(stack, folder, tls):
    daemons, machines = {}, {}
    for name in NAMES:
        daemons[name] = start_replica(stack, folder / name / "brood-a", name)
        machines[name] = Proxy(stack, folder / name, tls, "local.cfg", BROOD_RUN=folder / name)
    front = Proxy(stack, folder, tls, "remote.cfg", **{
        f"BROOD_{name.upper()}": "%s:%d" % machines[name].address for name in NAMES})
    wires = front.spread(9)
    assert Counter(wires.values()) == {"a": 3, "b": 3, "c": 3}

    daemons["b"].stop()
    machines["b"].wait_for_log("has no server available")
    newcomers = front.spread(4)
    assert set(newcomers.values()) == {"a", "c"}
    check_only_lost({**wires, **newcomers}, "b")
    front.wait_for_log("replicas/b is DOWN")
