"""PHP applications, beside php-fpm, and the examples for Laravel and Symfony."""
import json
import os
import random
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest
from harness import Daemon, wait_for
from phps import (SCRIPTS, VERSIONS, WEB_INI, FpmVisitor, Response, Visitor, connect, copy_example,
                  inline, php_fpm, place, section)
from pythons import pools, shared_daemon

FORM = {"Content_Type": "application/x-www-form-urlencoded"}
MULTIPART = {"Content_Type": "multipart/form-data; boundary=cut"}
POOLS = pools(pristine="application = main", reused="application = main\nmax_jobs = 0")


def multipart(**fields: str | bytes) -> bytes:
    """A value in bytes is a file."""
    parts = [b'--cut\r\nContent-Disposition: form-data; name="%s"%s\r\n\r\n%s\r\n' % (
        name.encode(), b'; filename="a b.png"' if isinstance(value, bytes) else b"",
        value if isinstance(value, bytes) else value.encode()) for name, value in fields.items()]
    return b"".join(parts) + b"--cut--\r\n"


def visitor(daemon: Daemon, pool: str = "pristine") -> Visitor:
    return Visitor(daemon.folder / f"{pool}.sock")


def essence(response: Response) -> tuple[object, ...]:
    """Without what the web server adds, and without dates and secrets."""
    # Laravel reads the clock twice for a cookie's age, and a second may end in between.
    headers = [(name.lower(), re.sub(r"=[\w%]{26,}|expires=[^;]*", "", value)
                .replace("Max-Age=7199", "Max-Age=7200"))
               for name, value in response.headers if name.lower() not in (
                   "date", "server", "content-length", "transfer-encoding", "connection")]
    return response.status, headers, re.sub(rb'"(\w{40}|[a-v0-9]{26})"', b"", response.body)


@pytest.fixture(scope="module", params=VERSIONS)
def site(request: pytest.FixtureRequest) -> Iterator[Daemon]:
    with shared_daemon() as daemon:
        yield daemon.start(section(daemon, "site.php", request.param, ini=WEB_INI, warm_up="/state")
                           + POOLS, env={**os.environ, "TMPDIR": str(daemon.folder)})


@pytest.fixture(scope="module")
def fpm(site: Daemon) -> Iterator[object]:
    with php_fpm(site.folder, 1) as address:
        yield address


NOISE = random.Random(1).randbytes(1_500_000)
REQUESTS = [
    ("/?a=1&b[]=2&b[x]=%C3%A9&c.d", None, {"X_Colour": "red"}),
    ("/?--env=local", None, {"Authorization": "Basic YW5uOm9wZW4gc2VzYW1l"}),
    ("/?a=get", b"a=post&list[]=1&list[]=2", FORM),
    ("/", b'{"json": true}', {"Content_Type": "application/json"}),
    ("/", NOISE, {"method": "PUT"}),
    ("/", multipart(note="small", photo=b"\0\r\n--"), MULTIPART),
    ("/", multipart(photo=NOISE, too_large=2 * NOISE), MULTIPART),
    ("/", multipart(past_post_max_size=6 * NOISE), MULTIPART),
    ("/", None, {"method": "HEAD"}),
    ("/redirect", None, {}),
    ("/redirect", b"a=1", FORM),
    ("/cookies", None, {}),
    ("/", None, {}),
    ("/teapot?header=HTTP/1.1+418+Teapot", None, {}),
    ("/teapot?header=Status:+418+Teapot", None, {}),
    *[("/session", None, {})] * 3,
    *[(path, None, {}) for path in ["/", "/finish", "/large", "/missing", "/throw", "/fatal"]],
    ("/handled", None, {}),
]


@pytest.mark.parametrize("pool", ["pristine", "reused"])
def test_responses_equal_those_of_php_fpm(site: Daemon, fpm: object, pool: str) -> None:
    ours, theirs = visitor(site, pool), FpmVisitor(fpm, site.folder / "site.php")
    statuses = set()
    for target, body, options in REQUESTS:
        response = ours.ask(target, body, **options)
        assert essence(response) == essence(theirs.ask(target, body, **options)), target
        statuses.add(response.status)
    assert statuses == {200, 201, 302, 404, 418, 500}
    assert list(json.loads(ours.ask("/session").body).values()) == ["saved"] * 3
    assert visitor(site, pool).ask("/session").body == b"[]"
    assert not list(site.folder.glob("php*")), "an upload is left"


def test_a_request_ends_in_the_order_of_php_fpm(site: Daemon, fpm: object) -> None:
    theirs = FpmVisitor(fpm, site.folder / "site.php").ask("/ending")
    assert visitor(site).ask("/ending").body == theirs.body == b"BODY[BOOT][SHUTDOWN][DESTRUCTOR]"
    reused = visitor(site, "reused")
    assert reused.ask("/ending").body == b"BODY[BOOT][SHUTDOWN]"
    assert reused.ask("/ending").body.count(b"[SHUTDOWN]") == 1


def test_a_request_is_pristine_unless_the_pool_says_otherwise(site: Daemon) -> None:
    one, two = (json.loads(visitor(site).ask("/state").body) for _ in range(2))
    assert one["pid"] != two["pid"] and one["random"] != two["random"]
    for state in one, two:
        assert (state["requests"], state["sapi"], state["opcache"]) == (1, "brood", True)
        assert state["started"] == state["pid"]
        # The warm-up has loaded a class into the master, and has not moved its place in a file.
        assert state["loaded"] and state["line"] == "<?php\n"
    expected = {"display_errors": "0", "output_buffering": "4096", "max_execution_time": "30",
                "implicit_flush": "", "register_argc_argv": "", "memory_limit": "128M"}
    assert {name: one["ini"][name] for name in expected} == expected
    one, two = (json.loads(visitor(site, "reused").ask("/state").body) for _ in range(2))
    assert one["pid"] == two["pid"] and two["requests"] == one["requests"] + 1


@pytest.mark.parametrize("path", ["fatal", "spin", "half"])
def test_a_fatal_error_is_a_500_and_retires_the_worker(site: Daemon, path: str) -> None:
    client, logged = visitor(site, "reused"), len(site.log())
    before = json.loads(client.ask("/state").body)["pid"]
    response = client.ask(f"/{path}")
    assert response.status == 500 and b"xxx" not in response.body and b".php" not in response.body
    assert json.loads(client.ask("/state").body)["pid"] != before
    mark = re.compile("Uncaught Exception: halfway") if path == "half" else place("site.php", path)
    wait_for(lambda: mark.search(site.log()[logged:]), "the place in the log")
    assert "exited with" not in site.log()


def test_work_goes_on_after_the_response(site: Daemon) -> None:
    assert visitor(site).ask("/finish?wait").body == b"early"
    assert site.workers("busy", "pristine")
    (site.folder / "go").touch()


def test_a_stream_ends_when_its_visitor_leaves(site: Daemon) -> None:
    with connect(site.folder / "pristine.sock") as client, client.makefile("rb") as lines:
        client.sendall(b"GET /stream HTTP/1.1\r\nHost: site.test\r\n\r\n")
        assert b"tick\n" in iter(lines.readline, b"")
    wait_for((site.folder / "aborted1").exists, "the shutdown function")


def test_an_application_under_a_prefix(daemon: Daemon) -> None:
    pool = pools(main="application = main\nscript_name = /shop")
    daemon.start(section(daemon, "site.php") + pool, env={**os.environ, "PREFIX": "/shop"})
    assert json.loads(visitor(daemon, "main").ask("/shop/state").body)["script"] == "/shop/site.php"


@pytest.mark.parametrize("code, warm_up, error", [
    ("return fn() => http_response_code(404);", "/a", "request for /a got the status 404"),
    ("return fn() => 1 % 0;", "/a", "request for /a got the status 500"),
    ("return fn() => posix_kill(getmypid(), 9);", "/a", "request for /a was killed by SIGKILL"),
    ("return ['job' => 'time'];", None, "serves [php:main], whose script returns jobs"),
])
def test_a_build_fails_with_its_cause(daemon: Daemon, code: str, warm_up: str, error: str) -> None:
    daemon.configure(inline(daemon, code, **{"warm_up": warm_up} if warm_up else {}) + POOLS)
    result = daemon.command("check", "--build")
    assert result.returncode == 1 and error in result.stderr


def token_of(page: Response) -> str:
    return re.search(r'name="_token" value="(\w+)"', page.body.decode())[1]


def sign_the_guest_book(guest: Visitor) -> list[Response]:
    pages = [guest.ask("/")]

    def post(path: str, **fields: str | bytes) -> None:
        body = multipart(_token=token_of(pages[-1]), **fields)
        pages.extend([guest.ask(path, body, **MULTIPART), guest.ask("/")])

    post("/entries", text="too soon")
    post("/login", name="")
    post("/login", name="Ann <3")
    post("/entries", text="Lovely", photo=bytes(2000))
    return [*pages, guest.ask("/entries.json"), guest.ask("/login", b"name=Eve", **FORM),
            guest.ask("/nowhere", Accept="application/json"), guest.ask("/login")]


def test_laravel_answers_as_under_php_fpm(daemon: Daemon) -> None:
    daemon.start(copy_example("laravel", daemon.folder))
    ours = sign_the_guest_book(visitor(daemon, "web"))
    assert [page.status for page in ours] == [
        200, 403, 200, 302, 200, 302, 200, 302, 200, 200, 419, 404, 405]
    assert b"Hello, Ann &lt;3" in ours[8].body
    assert json.loads(ours[9].body) == ["Lovely (a b.png, 2000 bytes)"]
    with php_fpm(daemon.folder, 1) as address:
        theirs = sign_the_guest_book(FpmVisitor(address, daemon.folder / "public/index.php"))
    assert list(map(essence, ours)) == list(map(essence, theirs))


def test_no_visitor_sees_anything_of_another(daemon: Daemon) -> None:
    ini = copy_example("laravel", daemon.folder, "workers = 3\n")
    with open(daemon.folder / "routes/web.php", "a") as routes:
        print(f"require '{SCRIPTS / 'leaks.php'}';", file=routes)
    daemon.start(ini.replace("warm_up = ", "warm_up = /become-admin, /leave?mark=warm, "))

    def browse(number: int) -> tuple[str, list[str]]:
        guest, name = visitor(daemon, "web"), f"guest{number}" if number % 2 else None
        token, numbers, mark = token_of(guest.ask("/")), [], None
        if name:
            guest.ask("/login", urlencode({"_token": token, "name": name}).encode(), **FORM)
        for step in range(1250):
            last, mark = mark, f"{number}.{step}"
            response = guest.ask(f"/leave?mark={mark}", **{"X_Mark": mark} if step % 3 else {})
            found = json.loads(response.body)
            numbers.append(found.pop("random"))
            assert found == {"left": [None] * 5, "user": name, "session": last, "token": token,
                             "header": mark if step % 3 else None}
            assert [value for key, value in response.headers if key == "X-Left"] == [mark]
        return token, numbers

    with ThreadPoolExecutor(8) as threads:
        tokens, numbers = zip(*threads.map(browse, range(8)))
    # PHP seeds with 32 bits, so one run in 86 has a repeat by chance, and one in 10**14 has six.
    assert len(set(tokens)) == 8 and len(set().union(*numbers)) > 10000 - 6


def test_symfony_resets_its_services(daemon: Daemon) -> None:
    daemon.start(copy_example("symfony", daemon.folder, "workers = 1\n"))
    ann, bob, workers = visitor(daemon, "web"), visitor(daemon, "web"), daemon.workers(pool="web")
    for guest, name in (ann, "Ann"), (bob, "Bob"):
        assert re.findall("<p>(.*)</p>", guest.ask(f"/{name}").body.decode()) == [f"Hello, {name}"]
    assert [json.loads(guest.ask("/visits/count").body)["visits"]
            for guest in (ann, ann, bob, ann, bob)] == [1, 2, 1, 3, 2]
    assert ann.ask("/no/such/page").status == 404
    assert [worker["pid"] for worker in daemon.workers(pool="web")] == [workers[0]["pid"]]


def test_what_a_request_leaves_is_destroyed_within_it(daemon: Daemon) -> None:
    daemon.start(inline(daemon, """class Note {
        function __destruct() { echo 'secret'; }
    }
    class Bomb {
        function __destruct() { throw new Exception('secret'); }
    }
    return function () {
        session_save_path('.');
        session_start();
        if (isset($_GET['note'])) $_SESSION['note'] = new Note;
        if (isset($_GET['bomb'])) {
            $bomb = new Bomb;
            register_shutdown_function(function () use ($bomb) {});
        }
        echo 'page';
    };""") + POOLS)
    for target in "/?note", "/?bomb":
        visitor(daemon, "reused").ask(target)
        response = visitor(daemon, "reused").ask("/")
        assert (response.status, response.body) == (200, b"page")
