"""HTTP for operators: the access log, /health and /metrics, nginx and Prometheus."""
import json
import re
import time
from datetime import datetime
from urllib.parse import quote

import pytest
from harness import BUILD, wait_for
from nginx import nginx
from probe import ini, write
from pythons import shared_daemon, start
from web import (Visitor, assert_at_rest, curl, fetch, free_port, pattern, pool, request, server,
                 views)

PROMETHEUS = BUILD / "unpacked/prometheus/usr/bin/prometheus"
COMBINED = re.compile(r'(\S+) - - \[(.+?)\] "([^"]*)" (\d{3}) (\d+) "([^"]*)" "([^"]*)"')


@pytest.fixture(scope="module")
def site():
    with shared_daemon() as daemon:
        daemon.metrics, daemon.tcp = free_port(), free_port()
        start(daemon, f"[daemon]\nmetrics = 127.0.0.1:{daemon.metrics}\n" + views(daemon) + pool()
              + pool("logged", daemon.tcp, access_log="access.log") + pool("counted")
              + pool("dormant", min_workers=0, max_workers=1))
        yield daemon
        assert_at_rest(daemon)


def entries(path, count):
    wait_for(lambda: path.read_text().count("\n") >= count, "the access log")
    return [COMBINED.fullmatch(line).groups() for line in path.read_text("ascii").splitlines()]


def test_the_access_log_keeps_visitors_text_in_its_fields(site):
    fetch(site.tcp, '/show?a="b"\\\xff', Referer='" 200 0 "x', User_Agent="a\tb\x9b\xc3\xa9",
          X_Forwarded_For="192.0.2.7")
    fetch(site.tcp, "/stream?size=70000")
    fetch(site.tcp, "/hello?how=raise", "HEAD", X_Forwarded_For='" forged')
    with Visitor(site.tcp) as visitor:
        visitor.send(b"GET /\x1b[2J HTTP/1.1\r\nHost: a\r\n\r\n").read()
    with Visitor(site.tcp) as visitor:
        visitor.send(request("/echo", "POST", Content_Length=1, Expect="100-continue"))
        visitor.socket.recv(1)

    logged = entries(site.folder / "access.log", 5)
    assert [(entry[0], *entry[2:4], *entry[5:]) for entry in logged] == [
        ("192.0.2.7", r"GET /show?a=\x22b\x22\x5C\xFF HTTP/1.1", "200", r"\x22 200 0 \x22x",
         r"a\x09b\x9B\xC3\xA9"),
        ("127.0.0.1", "GET /stream?size=70000 HTTP/1.1", "200", "-", "-"),
        ("127.0.0.1", "HEAD /hello?how=raise HTTP/1.1", "500", "-", "-"),
        ("127.0.0.1", r"GET /\x1B[2J HTTP/1.1", "400", "-", "-"),
        ("127.0.0.1", "POST /echo HTTP/1.1", "499", "-", "-")]
    assert [entry[4] for entry in logged[1:3]] == ["70000", "0"]
    when = datetime.strptime(logged[0][1], "%d/%b/%Y:%H:%M:%S %z")
    assert abs(when.timestamp() - time.time()) < 60


def test_a_reload_follows_a_rotation_and_a_stop_loses_no_line(daemon):
    path = daemon.folder / "access.log"
    daemon.start(ini(protocol="http", access_log="access.log"))
    fetch(daemon.socket, "/before")
    old = path.rename(daemon.folder / "access.log.1")
    assert daemon.command("reload").returncode == 0
    fetch(daemon.socket, "/after")
    daemon.stop()
    assert [[entry[2] for entry in entries(file, 1)] for file in (old, path)] == [
        ["GET /before HTTP/1.1"], ["GET /after HTTP/1.1"]]


def test_an_access_log_that_takes_nothing_fails_no_request(daemon):
    daemon.start(ini(protocol="http", access_log="/dev/full"))
    assert fetch(daemon.socket, "/jobs").status == 200
    daemon.wait_for_log("lines of an access log were lost: No space left on device")
    assert fetch(daemon.socket, "/jobs").status == 200


def test_the_metrics_socket_answers_two_paths_and_nothing_else(site):
    with Visitor(site.metrics) as visitor:
        assert [visitor.ask(*words).status for words in [
            ["/health"], ["/health?from=probe", "HEAD"], ["/metrics"], ["/"], ["/jobs"],
            ["/hello"], ["/health", "DELETE"], ["/metrics", "POST", b"body"]]] == [
                200, 200, 200, 404, 404, 404, 405, 405]
        assert visitor.is_closed()


def test_health_follows_the_pools(daemon):
    address = daemon.folder / "metrics.sock"
    daemon.start(ini({"build_gate": "built", "start_fault": "fault"}, {"metrics": address}),
                 wait=False)
    wait_for(lambda: daemon.command("status").returncode == 0)
    assert fetch(address, "/health").status == 503
    write(daemon, "built")
    daemon.wait_for_log("is serving")
    assert fetch(address, "/health").body == b"ok\n"

    write(daemon, "fault")
    for _ in range(2):
        daemon.wire().call("bad", "tag", "exit")
    wait_for(lambda: fetch(address, "/health").body == b"[pool:main] cannot serve\n")
    (daemon.folder / "fault").unlink()
    wait_for(lambda: fetch(address, "/health").status == 200)


def test_nginx_with_the_shipped_example(site):
    body = pattern(5 << 20)
    with nginx(site.socket) as port, Visitor(port) as visitor:
        environ = visitor.ask("/show/a%20b?q=caf\xc3\xa9", Host="example.org:8080",
                              X_Forwarded_For="192.0.2.1", X_Forwarded_Proto="https").json()
        assert environ.items() >= {
            "PATH_INFO": "/show/a b", "QUERY_STRING": "q=caf\xc3\xa9", "REMOTE_ADDR": "127.0.0.1",
            "HTTP_HOST": "example.org:8080", "wsgi.url_scheme": "http"}.items()
        assert visitor.ask("/echo", "POST", body).body == body
        assert visitor.ask(f"/stream?size={len(body)}").body == body
        assert curl(port, "/hello") == (0, 200, b"hello")
        assert site.pool()["connections"] == 1


def test_prometheus_scrapes_the_counts_by_status(site, folder):
    for target in ["/hello"] * 3 + ["/custom?status=418+Teapot", "/hello?how=raise", "no-slash"]:
        fetch(site.folder / "counted.sock", target)
    counts = {"200": 3, "400": 1, "418": 1, "500": 1}
    assert site.pool("counted")["responses"] == counts

    port = free_port()
    (folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [{
        "job_name": "brood", "scrape_interval": "1s",
        "static_configs": [{"targets": [f"127.0.0.1:{site.metrics}"]}]}]}))

    def scraped():
        query = quote('brood_http_responses_total{pool="counted"}')
        response = fetch(port, f"/api/v1/query?query={query}")
        return response.status == 200 and response.json()["data"]["result"]

    with server(port, PROMETHEUS, f"--config.file={folder}/prometheus.yml", "--log.level=error",
                f"--storage.tsdb.path={folder}/data", f"--web.listen-address=127.0.0.1:{port}"):
        samples = wait_for(scraped, "a scrape")
    assert {sample["metric"]["status"]: int(sample["value"][1]) for sample in samples} == counts
