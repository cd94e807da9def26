"""Jobs over HTTP, in each runtime."""
import json

import pytest
from harness import MODULES, wait_for
from plugins import lua_section
from probe import marks, write
from pythons import inline, shared_daemon, start
from web import Visitor, assert_at_rest, curl, fetch, free_port, pool, request

TOKEN = "c0ffee-Token"
PYTHON = """
@brood.job
def python_words(*words: str):
    return list(words)

@brood.job
def python_fail():
    raise ValueError('a "quoted"\\nline')
"""
LUA = 'return {lua_upper = function(text) return text:upper() end}'


def jobs_pool(name, port=None, **values):
    return pool(name, port, application=None, protocol="http", **values)


@pytest.fixture(scope="module")
def api():
    with shared_daemon() as daemon:
        daemon.port = free_port()
        (daemon.folder / "token").write_bytes(f"\ufeff{TOKEN}\r\n".encode())
        write(daemon, "pets.csv", "name,legs\ncat,4")
        start(daemon, "[daemon]\nmax_arguments = 20\n" + inline(daemon, PYTHON, "3.11")
              + lua_section(daemon, LUA) + f"[module:probe]\npath = {MODULES}/probe.so\n"
              + "[table:pets]\nfile = pets.csv\nkey = name\n"
              + "[program:count_bytes]\ncommand = wc -c\n"
              + jobs_pool("main", max_queue=1) + jobs_pool("tcp", daemon.port, token_file="token")
              + jobs_pool("few", jobs="say, bad", sandbox="yes")
              + jobs_pool("brief", timeout="200ms") + pool("resp", application=None))
        yield daemon
        assert_at_rest(daemon)


def call(address, name, *arguments, **headers):
    response = fetch(address, f"/jobs/{name}", "POST", json.dumps(arguments).encode(), **headers)
    assert response["Content-Type"] == "application/json"
    return response.status, response.json()


@pytest.mark.parametrize("words, reply", [
    (["say", "caf\xe9 \U0001f408"], "caf\xe9 \U0001f408"), (["lua_upper", "abc"], "ABC"),
    (["python_words", "a", "", "b c"], ["a", "", "b c"]), (["count_bytes", "four"], "4\n"),
    (["HGETALL", "pets:cat"], {"name": "cat", "legs": "4"}), (["GET", "pets:dog"], None)])
def test_each_runtime_answers_as_brood_call_prints(api, words, reply):
    result = curl(api.port, f"/jobs/{words[0]}", "-H", f"Authorization: Bearer {TOKEN}",
                  "-d", json.dumps(words[1:]))
    printed = api.command("call", "--json", "--pool", "resp", *words).stdout
    assert result == (0, 200, printed.encode()) and json.loads(printed) == reply


@pytest.mark.parametrize("body, words", [
    (b"", []), (b" [ ]\r\n", []), (b'\xef\xbb\xbf["saved with a mark"]', ["saved with a mark"]),
    (b'["a\\u0000\\n",12345678901234567890123,0.10 , true,null,{"a": [1]},[],-1e3]',
     ["a\0\n", "12345678901234567890123", "0.10", "true", "null", '{"a": [1]}', "[]", "-1e3"])])
def test_strings_are_arguments_and_other_values_keep_their_text(api, body, words):
    assert fetch(api.socket, "/jobs/python_words", "POST", body).json() == words


@pytest.mark.parametrize("body", [
    b"a=b", b'"a"', b"{}", b"[", b"[1", b"[1,]", b"[,1]", b"[1 2]", b"[1]]", b"[1]\0", b'["\xff"]',
    b"['a']", b"[" * 100000, json.dumps([0] * 21).encode()], ids=lambda body: repr(body[:9]))
def test_a_body_that_is_no_array_runs_nothing(api, body):
    response = fetch(api.socket, "/jobs/python_fail", "POST", body)
    assert response.status == 400 and "must be a JSON array" in response.json()["error"]


@pytest.mark.parametrize("name", ["main", "few"])
@pytest.mark.parametrize("size", [0, 5, 2 << 20])
def test_a_raw_body_is_the_one_argument(api, name, size):
    text = ('["a"]' * size)[:size]
    assert fetch(api.folder / f"{name}.sock", "/jobs/say", "POST", text.encode(),
                 Content_Type="application/octet-stream").json() == text


def test_a_pool_lists_and_runs_only_its_own_jobs(api):
    few = api.folder / "few.sock"
    assert sorted(fetch(few, "/jobs").json()) == ["bad", "say"]
    assert call(few, "lua_upper", "a")[0] == 404


def test_other_paths_and_methods(api):
    with Visitor(api.socket) as visitor:
        for target, method, status, allowed in [
                ("/", "GET", 404, None), ("/jobs/nothing%22%0A", "POST", 404, None),
                ("/jobs/say%00x", "POST", 404, None), ("/jobs/say", "GET", 405, "POST"),
                ("/jobs", "POST", 405, "GET, HEAD")]:
            response = visitor.ask(target, method)
            assert (response.status, response["Allow"]) == (status, allowed)
            assert response.json()["error"].startswith("ERR ")


def test_each_failure_has_its_status_and_its_text(api):
    for name, words, status, text in [
            ("main", ["python_fail"], 500, 'ERR ValueError: a "quoted"'),
            ("main", ["bad", "a", "segfault"], 502, "CRASHED worker"),
            ("brief", ["sleep", "100000"], 504, "TIMEOUT worker")]:
        got, reply = call(api.folder / f"{name}.sock", *words)
        assert got == status and reply["error"].startswith(text)

    with Visitor(api.socket) as running, Visitor(api.socket) as waiting:
        running.send(request("/jobs/mark", "POST", b'["held", "gate"]'))
        wait_for(lambda: "held" in marks(api))
        waiting.send(request("/jobs/pid", "POST"))
        wait_for(lambda: api.pool()["queued"])
        response = fetch(api.socket, "/jobs/pid", "POST")
        assert (response.status, response["Retry-After"]) == (503, "1")
        assert response.json()["error"].startswith("OVERLOADED ")
        write(api, "gate")
        assert running.read().status == waiting.read().status == 200


@pytest.mark.parametrize("given", [
    None, "Bearer", TOKEN, f"Basic {TOKEN}", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}x",
    f"Bearer {TOKEN * 2}", f"Bearer {TOKEN.lower()}"])
def test_without_the_token_nothing_runs_or_is_listed(api, given):
    headers = {"Authorization": given} if given else {}
    with Visitor(api.port) as visitor:
        assert visitor.ask("/jobs", Authorization=f"bearer {TOKEN}").status == 200
        assert visitor.ask("/jobs", **headers)["WWW-Authenticate"] == "Bearer"
        assert visitor.ask("/jobs/mark", "POST", b'["stranger"]', **headers).status == 401
        assert visitor.is_closed()
    assert "stranger" not in marks(api)


def test_a_token_is_required_on_tcp_and_a_reload_reads_it_again(daemon):
    port, section = free_port(), lua_section(daemon, LUA)
    daemon.configure(section + jobs_pool("main", port))
    assert 'needs a "token_file"' in daemon.command("check").stderr
    write(daemon, "token", "")
    daemon.configure(section + jobs_pool("main", port, token_file="token"))
    assert "must hold one token" in daemon.command("check").stderr

    write(daemon, "token", "old")
    daemon.start()
    with Visitor(port) as visitor:
        assert visitor.ask("/jobs", Authorization="Bearer old").status == 200
        write(daemon, "token", "new")
        assert daemon.command("reload").returncode == 0
        assert [visitor.ask("/jobs", Authorization=f"Bearer {token}").status
                for token in ["old", "new"]] == [401, 200]


def test_a_slow_request_does_not_delay_the_next_on_its_connection(daemon):
    daemon.start(f"[module:probe]\npath = {MODULES}/probe.so\n" + jobs_pool("main", workers=1))
    with Visitor(daemon.socket) as used, Visitor(daemon.socket) as fresh, \
            Visitor(daemon.socket) as holder:
        assert used.ask("/jobs/pid", "POST", b'["20"]').status == 200
        holder.send(request("/jobs/mark", "POST", b'["held", "gate"]'))
        wait_for(lambda: marks(daemon))
        for place, visitor in enumerate([used, fresh], 1):
            visitor.send(request("/jobs/mark", "POST", b'["%d"]' % place))
            wait_for(lambda: daemon.pool()["queued"] == place)
        write(daemon, "gate")
        assert [visitor.read().status for visitor in (holder, used, fresh)] == [200] * 3
    assert marks(daemon) == ["held", "1", "2"]
