"""PEP 3333, clause by clause, and the settings of a WSGI application."""
import json
from urllib.parse import urlencode

import pytest
from harness import wait_for
from plugins import build_error
from pythons import shared_daemon, start
from web import Visitor, assert_at_rest, await_mark, fetch, free_port, pattern, pool, request, views


@pytest.fixture(scope="module", params=["3.11", "3.14"])
def site(request):
    with shared_daemon() as daemon:
        daemon.unix, daemon.tcp = daemon.folder / "main.sock", free_port()
        section = views(daemon, request.param, warm_up="https://example.org/hello /stream")
        start(daemon, section + pool() + pool("tcp", daemon.tcp)
              + pool("shop", script_name="/shop/") + pool("fresh", max_jobs=1)
              + pool("caged", sandbox="yes") + pool("elastic", min_workers=0, max_workers=3,
                                                    idle_timeout="100ms"))
        yield daemon
        assert_at_rest(daemon)
        assert not any(pool["worker_deaths"] for pool in daemon.status()["pools"])


@pytest.fixture
def visitor(site):
    with Visitor(site.unix) as visitor:
        yield visitor


def custom(status="200 OK", headers=(), body=""):
    return "/custom?" + urlencode({"status": status, "headers": json.dumps(headers), "body": body})


def test_the_environ(site):
    with Visitor(site.tcp) as visitor:
        assert visitor.ask("/show/a?b=c", "PUT", b"xy", Content_Type="text/csv").json() == {
            "REQUEST_METHOD": "PUT", "REQUEST_URI": "/show/a?b=c", "SCRIPT_NAME": "",
            "PATH_INFO": "/show/a", "QUERY_STRING": "b=c", "SERVER_PROTOCOL": "HTTP/1.1",
            "SERVER_NAME": "127.0.0.1", "SERVER_PORT": str(site.tcp), "SERVER_SOFTWARE": "brood",
            "REMOTE_ADDR": "127.0.0.1", "REMOTE_PORT": str(visitor.socket.getsockname()[1]),
            "CONTENT_TYPE": "text/csv", "CONTENT_LENGTH": "2", "HTTP_HOST": "example.org",
            "wsgi.url_scheme": "http"}
        assert not {"CONTENT_TYPE", "CONTENT_LENGTH"} & set(visitor.ask("/show").json())
    for host, name, port in [("a:81", "a", "81"), ("[::1]", "[::1]", "80"),
                             ("", "localhost", "80")]:
        environ = fetch(site.unix, "/show", Host=host).json()
        assert (environ["SERVER_NAME"], environ["SERVER_PORT"]) == (name, port)


@pytest.mark.parametrize("size", [1, 1200000], ids=["in memory", "in a file"])
def test_the_input_is_read_in_every_way(visitor, size):
    last = b"z" * size
    assert visitor.ask("/lines", "POST", b"one\nabcdefg\nthree\n" + last).body == (
        b"one\n|ab|cde|fg\n|three\n|" + last + b"|")


def test_a_stream_leaves_part_by_part(site, visitor):
    for target, first, rest in [("/stream?size=3&part=1&gate=go", pattern(1), pattern(3)[1:]),
                                ("/write?gate=go", b"one", b"twothree")]:
        (site.folder / "go").unlink(missing_ok=True)
        visitor.send(request(target)).head()
        assert visitor.chunk() == first
        (site.folder / "go").touch()
        assert b"".join(iter(visitor.chunk, b"")) == rest


def test_close_is_called_once_whatever_happens(site, visitor):
    for name, query, method, status in [("a", "", "GET", 200), ("b", "", "HEAD", 200),
                                        ("c", "&how=raise", "GET", 500),
                                        ("d", "&how_closed=raise", "GET", 200)]:
        assert visitor.ask(f"/closable?closed={name}{query}", method).status == status
        assert visitor.ask("/hello").status == 200
        assert (site.folder / name).read_text() == "x"


def test_a_whole_response_does_not_wait_for_close(site, visitor):
    for attempt in range(20):
        assert visitor.ask(f"/closable?closed=e&gate=close{attempt}").body == b"body"
        (site.folder / f"close{attempt}").touch()


@pytest.mark.parametrize("where", ["unix", "tcp"])
@pytest.mark.parametrize("view", ["stream?size=999999999999&part=100&", "write?"])
def test_a_client_that_leaves_ends_the_response(site, where, view):
    mark = f"left-{where}-{view[:5]}"
    with Visitor(getattr(site, where)) as visitor:
        visitor.send(request(f"/{view}closed={mark}")).head()
    assert fetch(getattr(site, where), "/hello").status == 200
    assert (site.folder / mark).exists() and "BrokenPipeError" not in site.log()


def test_exc_info_replaces_a_response_until_it_has_left(visitor):
    response = visitor.ask("/recover?first=-")
    assert (response.status, response.phrase, response["X-Dropped"], response.body) == (
        503, "Not Now", None, b"sorry")
    assert visitor.send(request("/recover?first=begun")).head().status == 200
    assert visitor.chunk() == b"begun" and visitor.is_closed()


@pytest.mark.parametrize("query, start, end", [
    ("size=0", 0, 0), ("size=900", 0, 900), ("size=900000", 0, 900000),
    ("size=900000&skip=7", 7, 900000), ("size=900000&skip=7&length=100000", 7, 100007),
    ("size=900000&kind=memory", 0, 900000), ("size=900000&kind=gzip", 0, 900000)])
def test_file_wrapper(visitor, query, start, end):
    assert visitor.ask(f"/file?{query}").body == pattern(end)[start:]
    assert visitor.ask("/last_file_is_closed").body == b"True"


def test_a_file_that_is_shorter_than_its_length_is_cut_short(site, visitor):
    with pytest.raises(EOFError):
        visitor.ask("/file?size=100000&length=100001")
    site.wait_for_log("the body has 100000 bytes, and its Content-Length says 100001")


def test_headers_pass_as_they_are_apart_from_those_of_the_connection(visitor):
    kept = [("Set-Cookie", "a=1"), ("x-odd_name", "caf\xe9\tb"), ("Set-Cookie", "b=2"), ("E", "")]
    dropped = [("Transfer-Encoding", "chunked"), ("connection", "close"), ("Server", "other")]
    headers = kept + dropped + [("Content-Length", "2")]
    response = visitor.ask(custom("299 Fine \xe9", headers, "abc"))
    assert (response.status, response.phrase, response.body) == (299, "Fine \xe9", b"ab")
    assert response.headers[:-2] == kept + [("Server", "brood")]
    assert visitor.ask("/hello").body == b"hello"


@pytest.mark.parametrize("target, cause", [
    *((custom(headers=[("X", f"a{bad}Injected: 1")]), "no line break") for bad in
      ["\r\n", "\n", "\r", "\0", "\r\n "]),
    *((custom(headers=[(bad, "1")]), "a header's name") for bad in
      ["A\r\nInjected", "A: b", "A b", ""]),
    *((custom(bad), "a status is") for bad in ["200 OK\r\nInjected: 1", "20", "2000", "101 Go"]),
    (custom(headers=[("X", "\u20ac")]), "UnicodeEncodeError"),
    (custom(headers=[("X", 1)]), "must be a str"),
    (custom(headers=[("Content-Length", "-1")]), "must be one number"),
    (custom(headers=[("Content-Length", "0"), ("Content-Length", "1")]), "must be one number"),
    (custom(headers=[("Content-Length", "9")], body="short"), "the body has 5 bytes"),
    ("/hello?how=raise", "LookupError: a secret cause"),
    ("/hello?how=exit", "SystemExit"),
    ("/misuse?how=no-start", "before start_response"),
    ("/misuse?how=swallowed", "before start_response"),
    ("/misuse?how=twice", "called again without exc_info"),
    ("/misuse?how=text", "made of bytes"),
    ("/misuse?how=none", "not iterable")])
def test_a_faulty_response_is_a_bare_500_whose_cause_is_logged(site, visitor, target, cause):
    logged = len(site.log())
    response = visitor.ask(target)
    assert (response.status, response.body, len(response.headers)) == (
        500, b"Internal Server Error\n", 4)
    wait_for(lambda: cause in site.log()[logged:], cause)
    assert visitor.ask("/hello").body == b"hello"


def test_a_kept_write_cannot_reach_a_later_response(site, visitor):
    assert visitor.ask("/write").body == b"onetwothree"
    assert visitor.ask("/misuse?how=old-write").status == 500
    site.wait_for_log("the request that this belongs to has ended")


def test_script_name(site):
    for target, path in [("/shop/show/a", "/show/a"), ("/shop", ""), ("/sh%6Fp/?a=b", "/")]:
        environ = fetch(site.folder / "shop.sock", target).json()
        assert (environ["SCRIPT_NAME"], environ["PATH_INFO"]) == ("/shop", path)
    for target in "/", "/shopping", "/show":
        assert fetch(site.folder / "shop.sock", target).status == 404


def test_with_max_jobs_of_1_each_request_sees_only_the_warm_up(site):
    with Visitor(site.folder / "fresh.sock") as visitor:
        states = [visitor.ask(f"/state/{i}").json() for i in range(5)]
        assert visitor.ask("/echo", "POST", pattern(1 << 20)).body == pattern(1 << 20)
    assert len({state["pid"] for state in states}) == 5
    assert [state["seen"] for state in states] == [
        ["https example.org /hello", "http localhost /stream", f"http example.org /state/{i}"]
        for i in range(5)]


def test_the_sandbox_takes_a_large_upload(site):
    body = pattern(3 << 20)
    assert fetch(site.folder / "caged.sock", "/echo", "POST", body).body == body


def test_an_elastic_pool_grows_for_requests_that_wait(site):
    visitors = [Visitor(site.folder / "elastic.sock") for _ in range(3)]
    for i, visitor in enumerate(visitors):
        visitor.send(request(f"/hello?mark=elastic{i}&gate=grown"))
    for i in range(3):
        await_mark(site, f"elastic{i}")
    (site.folder / "grown").touch()
    for visitor in visitors:
        with visitor:
            assert visitor.read().status == 200
    wait_for(lambda: not site.workers(pool="elastic"))


@pytest.mark.parametrize("values, cause", [
    ({"warm_up": "/custom?status=404+No"}, "got the status 404"),
    ({"warm_up": "/hello?how=raise"}, "a secret cause"),
    ({"wsgi": "views:app"}, 'there is no "app" in views'),
    ({"wsgi": "views:TEXT"}, "cannot be called"),
    ({"wsgi": "views:pattern(size)"}, "literal arguments")])
def test_a_build_names_what_is_wrong_with_the_application(daemon, values, cause):
    assert cause in build_error(daemon, views(daemon, **values) + pool())
