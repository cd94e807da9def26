"""HTTP on the wire: connections, framing, limits, and every known way to smuggle a request."""
import hashlib
import re
import select
import socket
import time
from email.utils import parsedate_to_datetime

import pytest
from harness import wait_for
from pythons import shared_daemon, start
from web import (Visitor, assert_at_rest, await_mark, chunked, curl, fetch, free_port, pattern,
                 pool, request, spilled, views)

MAX_REQUEST = 4 << 20


@pytest.fixture(scope="module")
def site():
    with shared_daemon() as daemon:
        daemon.unix, daemon.tcp, daemon.wary = daemon.folder / "main.sock", free_port(), free_port()
        daemon.hasty = daemon.folder / "hasty.sock"
        start(daemon, f"[daemon]\nmax_request = {MAX_REQUEST}\n" + views(daemon) + pool()
              + pool("tcp", daemon.tcp, trusted_proxies="127.0.0.1, 10.0.0.0/8")
              + pool("wary", daemon.wary, trusted_proxies="none")
              + pool("hasty", client_timeout="1500ms", keep_alive="1500ms"))
        descriptors = daemon.status()["broker"]["descriptors"]
        yield daemon
        assert_at_rest(daemon)
        wait_for(lambda: daemon.status()["broker"]["descriptors"] <= descriptors)
        assert not any(pool["worker_deaths"] for pool in daemon.status()["pools"])


@pytest.fixture(params=["unix", "tcp"])
def address(site, request):
    return getattr(site, request.param)


@pytest.fixture
def visitor(address):
    with Visitor(address) as visitor:
        yield visitor


# ---- Connections and framing ----

def test_curl(site, address):
    assert curl(address, "/hello") == (0, 200, b"hello")
    body = pattern(3 << 20)
    (site.folder / "upload").write_bytes(body)
    for framing in [], ["-H", "Transfer-Encoding: chunked"]:
        assert curl(address, "/echo", "--data-binary", f"@{site.folder}/upload", *framing) == (
            0, 200, body)


def test_a_connection_is_kept_until_the_client_says_close(visitor):
    response = visitor.ask("/hello")
    assert [name for name, _ in response.headers] == [
        "Content-Type", "Server", "Date", "Content-Length"]
    assert abs(parsedate_to_datetime(response["Date"]).timestamp() - time.time()) < 60
    visitor.send(request("/hello", Connection="TE, Close") + request("/hello?text=unwanted"))
    assert visitor.read()["Connection"] == "close"
    assert visitor.is_closed()


def test_version_1_0_is_kept_only_on_request_and_gets_no_chunks(visitor):
    response = visitor.ask("/hello", version="1.0", Connection="keep-alive")
    assert response["Connection"] == "keep-alive"
    response = visitor.send(b"GET /stream?size=700000 HTTP/1.0\r\n\r\n").read()
    assert (response["Transfer-Encoding"], response.body) == (None, pattern(700000))
    assert visitor.is_closed()


def test_pipelined_requests_are_answered_in_order_after_a_half_close(visitor):
    kinds = [lambda text: request(f"/hello?text={text}"),
             lambda text: request("/echo", "POST", text.encode()) + b"\r\n",
             lambda text: request("/echo", "PUT", Transfer_Encoding="chunked")
             + chunked(b"n", text[1:].encode())]
    visitor.send(b"".join(kinds[i % 3](f"n{i}") for i in range(300)))
    visitor.socket.shutdown(socket.SHUT_WR)
    assert [visitor.read().body for _ in range(300)] == [b"n%d" % i for i in range(300)]
    assert visitor.is_closed()


def test_one_connections_requests_run_one_at_a_time(site):
    with Visitor(site.unix) as visitor:
        visitor.send(request("/stream?size=2&part=1&gate=serial") + request("/hello?mark=second"))
        visitor.head()
        assert site.pool()["queued"] == 0 and not (site.folder / "second").exists()
        (site.folder / "serial").touch()
        assert b"".join(iter(visitor.chunk, b"")) == pattern(2)
        assert visitor.read().body == b"hello"


def test_a_request_may_come_byte_by_byte(visitor):
    data = (request("/echo", "POST", Transfer_Encoding="Chunked")
            + b'3;a="b c"\r\none\r\n00A;d=e\r\n0123456789\r\n0\r\nX-Sum: 1\r\n\r\n')
    for byte in data:
        visitor.send(bytes([byte]))
    assert visitor.read().body == b"one0123456789"


def test_a_chunked_body_gets_a_length_and_its_trailers_are_dropped(visitor):
    visitor.send(request("/show", "POST", Transfer_Encoding="chunked")
                 + b"4\r\nbody\r\n0\r\nX-Forwarded-For: 10.1.1.1\r\nX-Late: 1\r\n\r\n")
    environ = visitor.read().json()
    assert environ["CONTENT_LENGTH"] == "4"
    assert [name for name in environ if name.startswith("HTTP_")] == ["HTTP_HOST"]


def test_continue_comes_before_the_body_unless_that_is_refused(visitor):
    visitor.send(request("/echo", "POST", Content_Length=4, Expect="100-Continue"))
    assert visitor.read().status == 100
    assert visitor.send(b"body").read().body == b"body"
    assert visitor.ask("/echo", "POST", b"old", version="1.0", Expect="100-continue",
                       Connection="keep-alive").body == b"old"
    visitor.send(request("/echo", "POST", Content_Length=MAX_REQUEST + 1, Expect="100-continue"))
    assert visitor.read().status == 413 and visitor.is_closed()


def test_responses_without_a_body_leave_the_connection_in_step(visitor):
    for target, length in [("/hello", "5"), ("/stream?size=999999999999", None),
                           ("/stream?length=1", "10"), ("/file?size=100000", "100000"),
                           ("/hello?how=raise", "22")]:
        assert visitor.ask(target, "HEAD")["Content-Length"] == length
    for status in 204, 304:
        response = visitor.ask(f"/custom?status={status}+None&body=unwanted")
        assert (response.status, response["Content-Length"]) == (status, None)
    assert visitor.ask("/hello").body == b"hello"


def test_an_offer_to_switch_protocols_is_ignored(visitor):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c"}
    assert visitor.ask("/echo", "POST", b"body", **offer).body == b"body"
    assert visitor.ask("/hello", **offer).body == b"hello"


@pytest.mark.parametrize("method", ["DELETE", "PROPFIND", "QUERY", "BAN", "VERSION-CONTROL"])
def test_any_method_reaches_the_application(site, method):
    assert fetch(site.unix, "/show", method, b"x").json()["REQUEST_METHOD"] == method


@pytest.mark.parametrize("target, path, query, host", [
    ("/a%20b/%C3%A9%2F%zz%4?x=%20&y=?", "/a b/\xc3\xa9/%zz%4", "x=%20&y=?", "example.org"),
    ("/caf\xc3\xa9?q=\xe2\x82\xac", "/caf\xc3\xa9", "q=\xe2\x82\xac", "example.org"),
    ('//a/../{b}|"c"?d[]=^`', '//a/../{b}|"c"', "d[]=^`", "example.org"),
    ("http://other.example:81/a?b=c", "/a", "b=c", "other.example:81"),
    ("HTTPS://[::1]?b=c", "/", "b=c", "[::1]")])
def test_targets(site, target, path, query, host):
    environ = fetch(site.unix, target).json()
    assert (environ["PATH_INFO"], environ["QUERY_STRING"], environ["HTTP_HOST"]) == (
        path, query, host)


def test_headers_are_joined_and_those_that_could_pose_as_others_are_dropped(visitor):
    visitor.send(b"GET /show HTTP/1.1\r\nhost:a\r\nCookie: a=1\r\nX-List:\t1 \t\r\ncookie: b=2\r\n"
                 b"x-list: 2\r\nX-Empty:\r\nX-Text: caf\xe9\r\nX_List: 3\r\nX.List: 4\r\n"
                 b"Content_Length: 9\r\nProxy: http://example.org\r\n\r\n")
    environ = visitor.read().json()
    assert {k: v for k, v in environ.items() if k.startswith(("HTTP_", "CONTENT_"))} == {
        "HTTP_HOST": "a", "HTTP_COOKIE": "a=1; b=2", "HTTP_X_LIST": "1,2", "HTTP_X_EMPTY": "",
        "HTTP_X_TEXT": "caf\xe9"}


@pytest.mark.parametrize("where, chain, client, scheme", [
    ("unix", "192.0.2.1, 198.51.100.2", "198.51.100.2", "https"),
    ("tcp", "192.0.2.1, 2001:db8::2,10.0.0.3", "2001:db8::2", "https"),
    ("tcp", "192.0.2.1, <script>", "127.0.0.1", "https"),
    ("wary", "192.0.2.1", "127.0.0.1", "http")])
def test_forwarded_headers_count_only_from_a_trusted_proxy(site, where, chain, client, scheme):
    environ = fetch(getattr(site, where), "/show", X_Forwarded_For=chain,
                    X_Forwarded_Proto="https").json()
    assert (environ["REMOTE_ADDR"], environ["wsgi.url_scheme"]) == (client, scheme)
    assert sum(name.startswith("HTTP_X_FORWARDED") for name in environ) == 2 * (where != "wary")


# ---- Smuggling ----

POST = b"POST /hello?mark=smuggled HTTP/1.1\r\nHost: a\r\n"
CHUNKED = POST + b"Transfer-Encoding: chunked\r\n\r\n"
END = b"\r\n\r\n0\r\n\r\n"

AMBIGUOUS = {
    "length, then chunks": POST + b"Content-Length: 5\r\nTransfer-Encoding: chunked" + END,
    "chunks, then length": POST + b"Transfer-Encoding: chunked\r\nContent-Length: 5" + END,
    "length and an empty coding": POST + b"Transfer-Encoding:\r\nContent-Length: 5" + END,
    "length and identity": POST + b"Transfer-Encoding: identity\r\nContent-Length: 5" + END,
    "two lengths": POST + b"Content-Length: 5\r\nContent-Length: 0" + END,
    "one length twice": POST + b"Content-Length: 5\r\ncontent-length: 5" + END,
    "an empty length and another": POST + b"Content-Length:\r\nContent-Length: 5" + END,
    "two codings": POST + b"Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked" + END,
    "an empty coding first": POST + b"Transfer-Encoding:\r\nTransfer-Encoding: chunked" + END,
    "chunks in 1.0": POST.replace(b"1.1", b"1.0") + b"Transfer-Encoding: chunked" + END,
    **{f"length {text!r}": POST + b"Content-Length: " + text + END for text in [
        b"", b" ", b"+5", b"-5", b"-0", b"0x5", b"5.0", b"5e0", b"5, 5", b"5 5", b"0_5", b"5;",
        b'"5"', b"5\v", b"\f5", b"5\0", b"\xa05", b"18446744073709551621"]},
    **{f"coding {text!r}": POST + b"Transfer-Encoding: " + text + END for text in [
        b"", b"identity", b"xchunked", b"chunkedx", b"chunked x", b"chunkedchunked", b'"chunked"',
        b"chunked, identity", b"chunked, chunked", b"chunked,", b",chunked", b"chunked;q=1",
        b"gzip, chunked",
        b"\vchunked", b"chunked\f", b"chunked\0", b"\x85chunked", b"chun\xe2\x84\xaaed"]},
    **{f"header {text!r}": POST + text + END for text in [
        b"Transfer-Encoding : chunked", b"Transfer-Encoding\t: chunked", b"Content-Length : 5",
        b" Transfer-Encoding: chunked", b"Transfer-Encoding:\r\n chunked", b"Content-Length 5",
        b"Transfer-Encoding: chunked\r\n\t, identity", b"Content\rLength: 5", b": 5", b"X",
        b"Content-Length\0: 5", b"Tran\xc5\xbffer-Encoding: chunked", b"X: a\0b", b"X: a\x7f",
        b"X: a\nContent-Length: 5", b"X: a\rContent-Length: 5", b"X:\rTransfer-Encoding: chunked",
        b"X:\nContent-Length: 5", b"X: a\r\r\nContent-Length: 5", b"X: a\r\n\rContent-Length: 5",
        b"X: a\r\n\n", b"X: a\r\n \r\nContent-Length: 5", b"Host: b"]},
    **{f"chunk {text!r}": CHUNKED + text + b"0\r\n\r\n" for text in [
        b"1\nx\r\n", b"1\rx\r\n", b"1\r\nx\n", b"1\r\nx\r", b"1\r\nx", b"1\r\nxyz", b"1\r\nxy\r\n",
        b"2\r\nx\r\n", b"0x1\r\nx\r\n", b"+1\r\nx\r\n", b"-1\r\nx\r\n", b" 1\r\nx\r\n",
        b"1 \r\nx\r\n", b"1 1\r\nx\r\n", b"0_1\r\nx\r\n", b"1g\r\nx\r\n", b"\r\n", b";a\r\n",
        b"10000000000000001\r\nx\r\n", b"1;a\nb\r\nx\r\n", b"1;a\rb\r\nx\r\n", b"1;\0\r\nx\r\n",
        b"1;\r\nx\r\n", b"1;a[b\r\nx\r\n", b"1;a=\a\r\nx\r\n",
        b'1;a="\n"\r\nx\r\n', b'1;a="\r\nb"\r\nx\r\n', b'1;a="\\\r\nb"\r\nx\r\n',
        b"1\r\nx\r\n\r\n"]},
    **{f"trailer {text!r}": CHUNKED + b"0\r\n" + text for text in [
        b"\n", b"\rx", b"X: a\n\r\n", b"X: a\r\n\n", b"X: a\r\n b\r\n\r\n", b"X\r\n\r\n", b"",
        b"Content-Length: 5\r\n\r\n", b"Transfer-Encoding: chunked\r\n\r\n"]},
    **{f"line {text!r}": text + b"\r\nHost: a\r\n\r\n" for text in [
        b"GET /hello", b"GET  /hello HTTP/1.1", b"GET /hello  HTTP/1.1", b"GET\t/hello HTTP/1.1",
        b" GET /hello HTTP/1.1", b"GET /hello HTTP/1.1 ", b"GET /a b HTTP/1.1", b"GET HTTP/1.1",
        b"GET /a\tb HTTP/1.1", b"GET /a\rb HTTP/1.1", b"GET /a\0 HTTP/1.1", b"GET /a#b HTTP/1.1",
        b"GET hello HTTP/1.1", b"GET * HTTP/1.1", b"GET ftp://a/ HTTP/1.1", b"GET  HTTP/1.1",
        b"GET http://a@b/ HTTP/1.1", b"GET http:/// HTTP/1.1", b"get /hello HTTP/1.1",
        b"Head /hello HTTP/1.1", b"GET /hello http/1.1", b"GET /hello HTTP/1.10",
        b"GET /hello HTTP/1.x", b"GET /hello RTSP/1.0", b"GET /hello HTTP/1.1\nX: a",
        b"\nGET /hello HTTP/1.1"]},
    **{f"host {text!r}": b"GET /hello HTTP/1.1\r\n" + text + b"\r\n" for text in [
        b"", b"Host: a b\r\n", b"Host: a,b\r\n", b"Host: a/b\r\n", b"Host: a@b\r\n"]},
    "TLS": b"\x16\x03\x01\x02\x00\x01",
}


@pytest.mark.parametrize("name", AMBIGUOUS)
def test_what_could_be_read_in_two_ways_is_refused(site, name):
    with Visitor(site.unix) as visitor:
        visitor.send(request("/hello") + AMBIGUOUS[name] + request("/hello?mark=smuggled"))
        assert visitor.read().body == b"hello"
        response = visitor.read()
        assert (response.status, response["Connection"]) == (400, "close")
        assert visitor.is_closed()
    assert not (site.folder / "smuggled").exists()


@pytest.mark.parametrize("framing, body", [
    *((b"Content-Length:" + text, b"0123456789") for text in [b"10", b" 010", b"\t 10 "]),
    *((b"Transfer-Encoding:" + text, chunked(b"0123456789")) for text in
      [b"chunked", b"\tCHUNKED ", b" chunked\r\nContent_Length: 1"]),
    (b"Transfer_Encoding: chunked\r\nContent-Length: 10", b"0123456789")])
def test_an_odd_spelling_that_has_one_meaning_gets_that_one(site, framing, body):
    with Visitor(site.unix) as visitor:
        visitor.send(b"POST /echo HTTP/1.1\r\nHost: a\r\n" + framing + b"\r\n\r\n" + body)
        assert visitor.read().body == b"0123456789"
        assert visitor.ask("/hello").body == b"hello"


@pytest.mark.parametrize("method", ["GET", "HEAD", "OPTIONS", "DELETE", "TRACE"])
@pytest.mark.parametrize("headers", [
    {}, {"Connection": "Content-Length, Transfer-Encoding"},
    {"Connection": "upgrade", "Upgrade": "websocket"}])
def test_a_body_that_nobody_reads_is_not_taken_for_a_request(site, method, headers):
    hidden = request("/hello?text=smuggled")
    with Visitor(site.unix) as visitor:
        visitor.send(request("/hello", method, hidden, **headers)
                     + request("/hello", method, Transfer_Encoding="chunked", **headers)
                     + chunked(hidden))
        assert [visitor.read(method)["Content-Length"] for _ in range(2)] == ["5", "5"]
        assert visitor.ask("/hello?text=last").body == b"last"


# ---- Limits and deadlines ----

def with_line_of(size):
    return request("/show?" + "a" * (size - len("GET /show? HTTP/1.1\r\n")))


def with_head_of(size):
    return request("/hello", X="a" * (size - len(request("/hello", X=""))))


def with_headers(count):
    return request("/hello", **{f"X{i}": i for i in range(count - 1)})


def with_body_of(size):
    return request("/digest", "POST", bytes(size))


def with_chunks_of(size):
    return request("/digest", "POST", Transfer_Encoding="chunked") + chunked(b"a", bytes(size - 1))


@pytest.mark.parametrize("make, limit, status", [
    (with_line_of, 8 << 10, 414), (with_head_of, 64 << 10, 431), (with_headers, 100, 431),
    (with_body_of, MAX_REQUEST, 413), (with_chunks_of, MAX_REQUEST, 413)])
def test_limits(visitor, make, limit, status):
    assert visitor.send(make(limit)).read().status == 200
    assert visitor.send(make(limit + 1)).read().status == status
    assert visitor.is_closed()


REFUSED = {
    "an endless line": (b"GET /" + b"a" * 9000, 414),
    "an endless header": (POST + b"X: " + b"a" * 70000, 431),
    "an endless extension": (CHUNKED + b"1;" + b"a" * 70000, 431),
    "endless trailers": (CHUNKED + b"0\r\n" + b"X: a\r\n" * 12000, 431),
    "a huge length": (POST + b"Content-Length: 18446744073709551615\r\n\r\n", 413),
    "another expectation": (POST + b"Expect: 200-ok\r\n\r\n", 417),
    "a tunnel": (b"CONNECT example.org:443 HTTP/1.1\r\nHost: a\r\n\r\n", 501),
    "HTTP/2": (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", 505),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_come_at_once_and_name_their_cause(visitor, name):
    data, status = REFUSED[name]
    response = visitor.send(data).read()
    assert response.status == status and re.fullmatch(rb"[\w ]+: .{10,}\n", response.body)
    assert visitor.is_closed()


HALVES = [b"GET /hel", POST + b"Content-Length: 9\r\n\r\nhalf", CHUNKED + b"4\r\nhalf\r\n",
          POST + b"Content-Length: 2000000\r\n\r\n" + bytes(500000)]


@pytest.mark.parametrize("half", range(len(HALVES)))
def test_half_a_request_is_never_run(site, address, half):
    with Visitor(address) as visitor:
        visitor.send(HALVES[half]).socket.shutdown(socket.SHUT_WR)
        assert visitor.read().status == 400
    # Closing with a response unread resets the connection.
    with Visitor(address) as visitor:
        visitor.send(request("/hello") + HALVES[half])
        select.select([visitor.socket], [], [])
    assert_at_rest(site)
    assert not (site.folder / "smuggled").exists()


def test_deadlines(site):
    began = time.monotonic()
    silent, idle, deaf, dripping, *stalled = (Visitor(site.hasty) for _ in range(7))
    for visitor, half in zip(stalled, HALVES):
        visitor.send(half)
    idle.send(request("/hello"))
    deaf.send(request("/whole?size=3000000"))
    dripping.send(POST + b"X: ")
    wait_for(lambda: select.select([dripping.send(b"a").socket], [], [], 0.02)[0])
    assert time.monotonic() - began > 1.45
    for visitor in dripping, *stalled:
        assert visitor.read().status == 408
    assert idle.read().status == 200
    for visitor in silent, idle, dripping, *stalled:
        with visitor:
            assert visitor.is_closed()
    assert_at_rest(site)
    with deaf, pytest.raises(EOFError):
        deaf.read()


def test_no_deadline_of_the_clients_runs_while_it_waits_for_the_application(site):
    with Visitor(site.hasty) as patient:
        patient.send(request("/hello?mark=patient&gate=late") + request("/hello")[:-5])
        await_mark(site, "patient")
        with Visitor(site.hasty) as clock:
            assert clock.is_closed()
        (site.folder / "late").touch()
        assert patient.read().status == 200
        assert patient.send(request("/hello")[-5:]).read().status == 200


# ---- Slow clients ----

def test_slow_clients_hold_no_worker(site, address):
    size, body = 12 << 20, pattern(1 << 20)
    upload = request("/digest", "POST", body)
    targets = [f"/whole?size={size}", f"/stream?size={size}", f"/file?size={size}"]
    senders = {cut: Visitor(address).send(upload[:cut]) for cut in (10, 100, 900000)}
    readers = [Visitor(address).send(request(target)) for target in targets]
    heads = [reader.head() for reader in readers]
    assert fetch(address, "/hello").body == b"hello"
    wait_for(lambda: spilled(site) > 2 << 20)
    assert site.status()["broker"]["buffered_bytes"] < 2 << 20

    for cut, sender in senders.items():
        with sender:
            assert sender.send(upload[cut:]).read().body.decode() == hashlib.sha256(
                body).hexdigest()
    for reader, head in zip(readers, heads):
        with reader:
            assert reader.body(head) == pattern(size)
            assert reader.ask("/hello").body == b"hello"
