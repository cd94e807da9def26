"""The edges of the quicker ways through HTTP, where a request passes to the usual way."""
import json
from urllib.parse import urlencode

import pytest
from pythons import inline, shared_daemon, start
from web import Visitor, assert_at_rest, fetch, pattern, pool, request, spilled, views


@pytest.fixture(scope="module")
def site():
    with shared_daemon() as daemon:
        jobs = inline(daemon, "@brood.job\ndef same(text: str):\n    return {text: text}\n", "3.11")
        start(daemon, views(daemon) + jobs + pool()
              + pool("jobs", application=None, protocol="http"))
        yield daemon
        assert_at_rest(daemon)


@pytest.mark.parametrize("size", [15, 16, 17, 32, 40])
def test_a_control_character_is_found_anywhere_in_a_header(site, size):
    with Visitor(site.socket) as visitor:
        for at in range(size):
            for byte, status in {"\n": 500, "\x1f": 500, "\x7f": 500, "\t": 200, "é": 200}.items():
                headers = json.dumps([["X", ("a" * at + byte).ljust(size, "a")]])
                query = urlencode({"status": "200 OK", "headers": headers, "body": ""})
                assert visitor.ask(f"/custom?{query}").status == status


def test_any_character_passes_through_json(site):
    with Visitor(site.folder / "jobs.sock") as visitor:
        for text in ["", *(f"a{character}b" for character in [*map(chr, range(130)), "€", "🐝"])]:
            body = json.dumps([text], ensure_ascii=False).encode()
            assert visitor.ask("/jobs/same", "POST", body).json() == {text: text}
        for body in b'["', b'["a', b'["a"', b'["a\\"]', b'["a\tb"]', b'["a\0"]', b'["a\xff"]':
            assert visitor.ask("/jobs/same", "POST", body).status == 400


def test_uploads_on_either_side_of_each_threshold(site):
    with Visitor(site.socket) as visitor:
        for size in (edge + step for edge in (256 << 10, 1 << 20) for step in (-1, 0, 1)):
            assert visitor.ask("/echo", "POST", pattern(size)).body == pattern(size)


def test_a_fast_client_that_stops_reading_lets_its_worker_go(site):
    size, first = 24 << 20, 8 << 20
    with Visitor(site.socket) as visitor:
        visitor.send(request(f"/whole?size={size}")).head()
        body = visitor.take(first)
        assert fetch(site.socket, "/hello").body == b"hello"
        assert spilled(site)
        assert body + visitor.take(size - first) == pattern(size)
