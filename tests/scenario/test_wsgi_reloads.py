"""Reloads of a WSGI application under load."""
import threading
from concurrent.futures import ThreadPoolExecutor

from harness import wait_for
from probe import write
from pythons import start
from web import Visitor, assert_at_rest, fetch, free_port, pattern, pool, request, views

# It imports nothing, so that a build is quick.
APPLICATION = """
with open("version", "rb") as file:
    version = file.read()

def application(environ, start):
    start("200 OK", [])
    yield version
    yield environ["wsgi.input"].read()
"""


def test_200_reloads_under_load_lose_no_request(daemon):
    port, done, body = free_port(), threading.Event(), pattern(300000)
    write(daemon, "version", 0)
    write(daemon, "small.py", APPLICATION)
    start(daemon, "[daemon]\ncontrol = control.sock\n" + views(daemon, wsgi="small")
          + pool(port=port, workers=2))

    def ask_on_one_connection(versions):
        with Visitor(port) as visitor:
            while not done.wait(0.001):
                visitor.send(request("/") * 3)
                versions += [int(visitor.read().body) for _ in range(3)]

    def upload_on_new_connections(versions):
        while not done.wait(0.005):
            version, _, rest = fetch(port, "/", "POST", body, version="1.0").body.partition(b"\n")
            assert rest == body
            versions.append(int(version))

    def all_have_seen(version):
        assert not any(client.done() for client in clients), "a client has failed"
        return all(versions[-1:] == [version] for versions in seen)

    control, seen = daemon.wire("control"), [[], [], []]
    with ThreadPoolExecutor(3) as threads:
        clients = list(map(threads.submit, [ask_on_one_connection] * 2
                           + [upload_on_new_connections], seen))
        try:
            for version in range(1, 201):
                write(daemon, "version", version)
                assert control.call("RELOAD") == version + 1
                wait_for(lambda: all_have_seen(version), "every client to see the new version")
        finally:
            done.set()
            for client in clients:
                client.result()
    control.close()
    assert all(versions == sorted(versions) for versions in seen)
    assert list(daemon.pool()["responses"]) == ["200"]
    assert_at_rest(daemon)
