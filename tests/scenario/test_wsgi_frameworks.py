"""Unchanged Flask and Django applications, beside gunicorn and under wsgiref.validate."""
import contextlib
import hashlib
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest
from plugins import run
from postgres import postgres
from pythons import ENVIRONMENT, SCRIPTS, interpreter, shared_daemon, start
from web import Visitor, chunked, fetch, free_port, pattern, pool, request, server

DATA = pattern(3 << 20)
FORM = (b'--edge\r\nContent-Disposition: form-data; name="note"\r\n\r\na note\r\n--edge\r\n'
        b'Content-Disposition: form-data; name="file"; filename="caf\xc3\xa9.bin"\r\n\r\n'
        + DATA + b"\r\n--edge--\r\n")
MULTIPART = "multipart/form-data; boundary=edge"
UPLOADED = ["caf\xe9.bin", hashlib.sha256(DATA).hexdigest(), "a note"]


@contextlib.contextmanager
def served(name, validated, more="", **variables):
    """brood with the application on `port` and its validated form on `checked`, and gunicorn."""
    variables["PYTHONHASHSEED"] = "1"  # Flask lists a route's methods in the order of a set
    with shared_daemon() as daemon:
        shutil.copytree(SCRIPTS / "sites", daemon.folder, dirs_exist_ok=True)
        (daemon.folder / "data.bin").write_bytes(DATA)
        daemon.port, daemon.checked, daemon.gunicorn = free_port(), free_port(), free_port()
        with server(daemon.gunicorn, interpreter("3.11"), "-m", "gunicorn", "-b",
                    f"127.0.0.1:{daemon.gunicorn}", name, cwd=daemon.folder,
                    env={**ENVIRONMENT, **variables}):
            yield start(daemon, f"[python:site]\nwsgi = {name}\n{more}\n"
                        f"interpreter = {interpreter('3.11')}\n"
                        f"[python:checked]\nwsgi = {validated}\n"
                        + pool(port=daemon.port, workers=2)
                        + pool("checked", daemon.checked, application="checked")
                        + pool("fresh", max_jobs=1), **variables)
        daemon.stop()
        assert not re.search("AssertionError|WSGIWarning|validate.py.*Warning", daemon.log())


def answer(port, data):
    """All of a response but Server, Date, the order of the headers and what Django makes afresh."""
    with Visitor(port) as visitor:
        data = data.replace(b"\r\n", b"\r\nConnection: close\r\n", 1)
        response = visitor.send(data).read(data.split()[0].decode())
    headers = sorted((name, re.sub(r"expires=.*?GMT|csrftoken=\w+", "", value))
                     for name, value in response.headers
                     if name not in ("Server", "Date", "Expires"))
    return (response.status, response.phrase, headers,
            re.sub(rb'(name="csrfmiddlewaretoken" value=")\w+', rb"\1", response.body))


def compare(site, data, status):
    theirs = answer(site.gunicorn, data)
    assert theirs[0] == status
    assert answer(site.port, data) == theirs
    return theirs


@pytest.fixture(scope="module")
def flask():
    with served('flask_site:create_app("Hello")', 'flask_site:create_validated_app("Hello")',
                "warm_up = /") as daemon:
        yield daemon


FLASK = {
    "a page": (request("/?name=%3Ccaf%C3%A9%3E"), 200),
    "its head": (request("/", "HEAD"), 200),
    "its options": (request("/", "OPTIONS"), 200),
    "version 1.0": (request("/", version="1.0"), 200),
    "the request": (request("/about/a%20b/%C3%A9%2Fc?d=e+f", Cookie="a=1; b=2",
                            X_Forwarded_Proto="https"), 200),
    "JSON": (request("/about/a", "PUT", b'{"a": 1}', Content_Type="application/json"), 200),
    "a redirect": (request("/folder"), 308),
    "cookies": (request("/folder/"), 204),
    "an upload": (request("/upload", "POST", FORM, Content_Type=MULTIPART), 200),
    "chunks": (request("/upload", "POST", Content_Type=MULTIPART, Transfer_Encoding="chunked")
               + chunked(FORM[:9], FORM[9:]), 200),
    "a file": (request("/download"), 200),
    "a range": (request("/download", Range="bytes=100000-899999"), 206),
    "an unchanged file": (request("/download", If_None_Match="*"), 304),
    "a stream": (request("/rows"), 200),
    "no page": (request("/nothing"), 404),
    "a wrong method": (request("/", "DELETE"), 405),
    "an exception": (request("/fail"), 500),
}


@pytest.mark.parametrize("name", FLASK)
def test_flask_answers_as_under_gunicorn(flask, name):
    theirs = compare(flask, *FLASK[name])
    # On any server, the validator faults Flask's own read() with no size, and its type for a 204.
    if name not in ("JSON", "cookies"):
        assert answer(flask.checked, FLASK[name][0]) == theirs


@pytest.fixture(scope="module")
def django():
    with postgres() as folder:
        variables = {"PGHOST": str(folder)}
        run(interpreter("3.11"), SCRIPTS / "sites/django_site.py", env={**ENVIRONMENT, **variables})
        with served("django_site", "django_site:validated",
                    "warm_up = http://example.org/admin/login/ http://example.org/backend",
                    **variables) as daemon:
            yield daemon


def log_in(address):
    """Returns the headers of a browser that has logged in."""
    def cookies(response):
        return dict(value.split(";")[0].split("=") for name, value in response.headers
                    if name == "Set-Cookie")

    with Visitor(address) as visitor:
        page = visitor.ask("/admin/login/")
        form = {"username": "admin", "password": "open sesame", "next": "/admin/",
                "csrfmiddlewaretoken": re.search(rb'token" value="(\w+)', page.body)[1]}
        response = visitor.ask("/admin/login/", "POST", urlencode(form).encode(),
                               Content_Type="application/x-www-form-urlencoded",
                               Cookie=f"csrftoken={cookies(page)['csrftoken']}")
    assert (response.status, response["Location"]) == (302, "/admin/")
    jar = cookies(response)
    return {"Cookie": "; ".join(map("=".join, jar.items())), "X_CSRFToken": jar["csrftoken"]}


def test_django_answers_as_under_gunicorn(django):
    user = log_in(django.port)
    for data, status, text in [
            (request("/admin/"), 302, b""), (request("/admin"), 301, b""),
            (request("/admin/login/"), 200, b"Log in"),
            (request("/admin/login/", "POST", b"a=b"), 403, b"CSRF"),
            (request("/admin/", **user), 200, b"Site administration"),
            (request("/admin/auth/user/?q=adm", **user), 200, b"1 user"),
            (request("/admin/auth/group/add/", **user), 200, b"Can add user"),
            (request("/upload", "POST", FORM, Content_Type=MULTIPART, **user), 200,
             UPLOADED[1].encode()),
            (request("/download"), 200, DATA), (request("/download", "HEAD"), 200, b""),
            (request("/rows"), 200, b"admin\n"), (request("/nothing"), 404, b"Not Found"),
            (request("/admin/", Host="stranger.example"), 400, b"Bad Request"),
            (request("/fail"), 500, b"Server Error")]:
        theirs = compare(django, data, status)
        assert text in theirs[-1] and answer(django.checked, data) == theirs


def test_a_login_and_an_upload_in_a_new_worker_for_each_request(django):
    address = django.folder / "fresh.sock"
    assert fetch(address, "/upload", "POST", FORM, Content_Type=MULTIPART,
                 **log_in(address)).json() == UPLOADED


def test_each_worker_keeps_a_database_connection_of_its_own(django):
    def ask(tag):
        worker, backend, got = fetch(django.port, f"/backend?tag={tag}").json()
        assert got == str(tag)
        return worker, backend

    with ThreadPoolExecutor(4) as threads:
        pairs = set(threads.map(ask, range(200)))
    assert len(pairs) == len(dict(pairs)) == len(set(dict(pairs).values())) == 2
