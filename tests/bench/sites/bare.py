"""A WSGI application with no framework. The query is a key to echo, a size or a path."""
import functools
import json
import os

BLOCK = 64 << 10
END = b"the end"


@functools.cache
def filler(size):
    return END.rjust(size, b"x")


def whole(body):
    return len(body), [body]


def stream(environ):
    count, size = map(int, environ["QUERY_STRING"].split("x"))
    return count * size, (filler(size) for _ in range(count))


def upload(environ):
    size = left = int(environ["CONTENT_LENGTH"])
    while left and (block := environ["wsgi.input"].read(min(left, BLOCK))):
        left -= len(block)
    return whole(b"read %d" % (size - left))


def file(environ):
    opened = open(environ["QUERY_STRING"], "rb")
    wrap = environ.get("wsgi.file_wrapper", lambda _, size: iter(lambda: opened.read(size), b""))
    return os.fstat(opened.fileno()).st_size, wrap(opened, BLOCK)


def job(environ):
    import json_jobs
    arguments = json.loads(environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"])))
    reply = getattr(json_jobs, environ["PATH_INFO"].removeprefix("/jobs/"))(*arguments)
    return whole(json.dumps(reply, separators=",:").encode() + b"\n")


ROUTES = {"/bytes": lambda environ: whole(filler(int(environ["QUERY_STRING"]))),
          "/stream": stream, "/upload": upload, "/file": file}


def application(environ, start_response):
    if environ["PATH_INFO"] == "/":
        body = b"Hello, " + environ["QUERY_STRING"].encode()
        start_response("200 OK", [("Content-Type", "text/plain"),
                                  ("Content-Length", str(len(body)))])
        return [body]
    size, body = ROUTES.get(environ["PATH_INFO"], job)(environ)
    start_response("200 OK", [("Content-Type", "text/plain"), ("Content-Length", str(size))])
    return body
