"""WSGI applications and jobs over HTTP, beside Granian, uWSGI and gunicorn."""
import socket
import threading
import time
from collections.abc import Callable

from bench_python import proportional
from datasets import headers
from harness import wait_for
from measure import HTTP, MIB, ROUNDS, Bench, Metric, benchmark, scaled
from servers import memory_of
from sites.bare import END, filler
from web_servers import Server, Setting

REQUESTS = Metric("Requests a second", "higher")
MEDIAN, TAIL = Metric("Median latency, µs", "lower"), Metric("99th percentile, µs", "lower")
MEMORY = Metric("MiB in all", "lower")
PEERS = ["Granian", "uWSGI", "gunicorn"]
SETTINGS = [Setting("brood", 1, 50), Setting("brood", 2, 4), Setting("brood", 2, 50),
            Setting("Granian", 1, 50), Setting("Granian", 2, 4), Setting("Granian", 2, 50),
            Setting("uWSGI", 2, 2), Setting("uWSGI", 4, 4), Setting("uWSGI", 8, 8),
            Setting("gunicorn", 2, 4), Setting("gunicorn", 2, 50),
            Setting("gunicorn", 2, 4, threads=2)]
MANY = [Setting("brood", 2, 50), Setting("Granian", 2, 50), Setting("uWSGI", 4, 4),
        Setting("gunicorn", 2, 4)]
FEW = [setting._replace(connections=4) for setting in MANY]
HELLO = {"expect": "Hello, {}"}
BROWSER = f"""Connection: keep-alive
Cache-Control: max-age=0
sec-ch-ua: "Chromium";v="140", "Not=A?Brand";v="24", "Google Chrome";v="140"
sec-ch-ua-mobile: ?0
sec-ch-ua-platform: "Linux"
DNT: 1
Upgrade-Insecure-Requests: 1
User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0
Accept: text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8
Sec-Fetch-Site: same-origin
Sec-Fetch-Mode: navigate
Sec-Fetch-User: ?1
Sec-Fetch-Dest: document
Referer: https://example.org/articles/2027/01/index.html
Accept-Encoding: gzip, deflate, br, zstd
Accept-Language: en-GB,en;q=0.9,de;q=0.8
Cookie: csrftoken={"c" * 32}; sessionid={"s" * 32}; theme=dark
X-Forwarded-For: 192.0.2.7
X-Forwarded-Proto: https""".splitlines()
JSON = "Content-Type: application/json"

Trial = Callable[[], dict[Metric, float]]


def start_all(bench: Bench, chosen: list[Setting], **options: object) -> list[Server]:
    return [Server(bench, setting, **options) for setting in chosen]


def compare(bench: Bench, case: str, servers: list[Server], *words: object,
            **options: object) -> None:
    def trial(server: Server) -> Trial:
        return lambda: {REQUESTS: server.load(*words, **options)["rate"]}

    bench.compare(case, {server.setting.server: trial(server) for server in servers})


def memory_in_all(server: Server) -> int:
    """brood's frozen file counts in full, whether it is mapped or not."""
    pids = server.processes()
    frozen = server.daemon.status()["master"]["shared_bytes"] if server.daemon else 0
    return (proportional(pids, ("Pss_Anon", "Pss_File"))
            + max(frozen, proportional(pids, ("Pss_Shmem",))))


def compare_at_best(bench: Bench, case: str, application: str, path: str, expect: str) -> str:
    """Returns the fastest peer."""
    rates, sizes = {}, {}
    for setting in SETTINGS:
        with Bench() as scope:
            server = Server(scope, setting, application)
            rates[setting] = max(server.load(path, expect=expect)["rate"] for _ in range(2))
            sizes[setting] = memory_in_all(server) / MIB
    best = {setting.server: setting for setting in sorted(rates, key=rates.get)}
    chosen = [best[name] for name in ["brood", *PEERS]]
    bench.note(f"The best settings were these. {'. '.join(map(str, chosen))}.")

    def trial(server: Server) -> dict[Metric, float]:
        figures = server.load(path, expect=expect)
        return {REQUESTS: figures["rate"], TAIL: figures["p99_us"]}

    servers = start_all(bench, chosen, application=application)
    bench.compare(case, {server.setting.server: lambda server=server: trial(server)
                         for server in servers}, rounds=3 * ROUNDS)
    for setting in chosen:
        bench.record(case, setting.server, {MEMORY: sizes[setting]})
    return max(PEERS, key=lambda peer: bench.median(REQUESTS, case, peer))


@benchmark
def bare(bench: Bench) -> None:
    """A bare WSGI application

    It greets the key in its query, over a Unix socket. Each server is first tried alone at three
    settings of workers and connections, and its best then takes turns with the others'. Memory is
    the proportional set size of all its processes, taken while it ran alone."""
    peer = compare_at_best(bench, "Bare", "bare", "/?{}", HELLO["expect"])
    bench.feature("WSGI: a bare application", HTTP, REQUESTS, "Bare")
    bench.target(f"Rate over the best peer's ({peer})",
                 bench.ratio(REQUESTS, "Bare", "brood", peer), at_least=1.5)


@benchmark
def flask(bench: Bench) -> None:
    """Flask

    The same, with a route that reads its query and returns JSON."""
    peer = compare_at_best(bench, "Flask", "with_flask", "/?name={}", '"{}"}\n')
    bench.feature("WSGI: Flask", HTTP, REQUESTS, "Flask")
    bench.target(f"Rate over the best peer's ({peer})",
                 bench.ratio(REQUESTS, "Flask", "brood", peer), at_least=1)
    bench.target("Rate over gunicorn's", bench.ratio(REQUESTS, "Flask", "brood", "gunicorn"),
                 at_least=2)


@benchmark
def clients(bench: Bench) -> None:
    """Other kinds of client

    The bare application. brood and Granian have 2 workers and 50 connections, uWSGI has 4 of each,
    and gunicorn has 2 sync workers and 4 connections. nginx by default opens a connection for each
    request."""
    servers = start_all(bench, MANY)
    compare(bench, "1 connection", servers, "/?{}", connections=1, **HELLO)
    compare(bench, "A connection for each request", servers, "/?{}", "", "Connection: close",
            reconnect=1, connections=50, **HELLO)
    compare(bench, "A browser's 20 headers", servers, "/?{}", "", *BROWSER, **HELLO)
    compare(bench, "90 headers", servers, "/?{}", "", *headers(90), **HELLO)
    bench.feature("WSGI: 20 / 90 headers", HTTP, REQUESTS, "A browser's 20 headers", "90 headers")
    compare(bench, "TCP", start_all(bench, MANY, tcp=True), "/?{}", **HELLO)
    compare(bench, "With an access log", start_all(bench, MANY, logs=True), "/?{}", **HELLO)


SIZES = {"10 KB": 10 ** 4, "1 MB": 10 ** 6, "100 MB": scaled(10 ** 8)}


@benchmark
def responses(bench: Bench) -> None:
    """Responses

    The same workers, with 4 connections. The application has the bytes at hand, yields them in
    pieces, or opens a file for `wsgi.file_wrapper`, which Granian lacks."""
    servers, path = start_all(bench, FEW), bench.folder() / "file"
    cases = {name: f"/bytes?{size}" for name, size in SIZES.items()}
    cases["1,000 pieces of 100 bytes"] = "/stream?1000x100"
    for name, size in list(SIZES.items())[:2]:
        path.with_name(str(size)).write_bytes(filler(size))
        cases[f"A file of {name}"] = f"/file?{path.with_name(str(size))}"
    for case, target in cases.items():
        compare(bench, case, servers, target, expect=END.decode())
    bench.feature("WSGI: a response of 10 KB / 1 MB / 100 MB", HTTP, REQUESTS, *SIZES)
    bench.feature("WSGI: a streamed response", HTTP, REQUESTS, "1,000 pieces of 100 bytes")


@benchmark
def uploads(bench: Bench) -> None:
    """Uploads

    The same again. The application reads the body in blocks of 64 KiB. brood alone takes the whole
    body before it gives the request a worker."""
    servers = start_all(bench, FEW)
    for case, size in SIZES.items():
        compare(bench, case, servers, "/upload", "{payload}", payload=size, expect=f"read {size}")
    bench.feature("WSGI: an upload of 10 KB / 1 MB / 100 MB", HTTP, REQUESTS, *SIZES)


@benchmark
def jobs(bench: Bench) -> None:
    """Jobs over HTTP

    `POST /jobs/NAME` calls Python functions, with the workers and connections of the other kinds of
    client. The peers run a bare application that calls them between `json.loads` and
    `json.dumps`."""
    servers = start_all(bench, MANY, application=None)
    compare(bench, "A short string each way", servers, "/jobs/greet", '["{}"]', JSON,
            expect='{}"\n')
    compare(bench, "1 MB of letters in", servers, "/jobs/length", '["{payload}"]', JSON,
            payload=10 ** 6, expect="1000000\n", connections=4)
    bench.feature("Jobs: Python", HTTP, REQUESTS, "A short string each way")


def connect(bench: Bench, server: Server, start: bytes) -> socket.socket:
    client = bench.enter_context(socket.socket(socket.AF_UNIX))
    client.connect(str(server.address))
    client.sendall(start)
    return client


def read_response(client: socket.socket, start: bytes = b"") -> tuple[int, bytes]:
    """Returns the size of the body, and its last bytes."""
    while b"\r\n\r\n" not in start:
        assert (piece := client.recv(MIB))
        start += piece
    head, _, tail = start.partition(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 200"), head
    size, length = len(tail), int(head.split(b"Content-Length:")[1].split()[0])
    while size < length:
        assert (piece := client.recv(MIB))
        size, tail = size + len(piece), tail[-32:] + piece[-32:]
    return size, tail[-32:]


def gather_slow_clients(bench: Bench, server: Server, count: int) -> None:
    """Each moves a byte a second until `bench` ends. Then it must get its whole response."""
    size, room = 300_000, 1000
    heads = [connect(bench, server, b"GET /?key HTTP/1.1\r\nHost: bench\r\nCookie: ")
             for _ in range(count // 4)]
    bodies = [connect(bench, server, b"POST /upload HTTP/1.1\r\nHost: bench\r\n"
                      b"Content-Length: %d\r\n\r\n" % room) for _ in range(count // 4)]
    readers = {connect(bench, server, b"GET /bytes?%d HTTP/1.1\r\nHost: bench\r\n\r\n" % size):
               bytearray() for _ in range(count // 2)}
    everyone, sent, is_over = [*heads, *bodies, *readers], 0, threading.Event()
    for client, received in readers.items():
        received += client.recv(1)

    def trickle() -> None:
        nonlocal sent
        while not is_over.is_set():
            for part in range(100):
                for client in everyone[part::100]:
                    if client in readers:
                        readers[client] += client.recv(1)
                    else:
                        client.sendall(b"x")
                time.sleep(0.01)
            sent += 1

    def finish() -> None:
        is_over.set()
        thread.join()
        for client in heads:
            client.sendall(b"\r\n\r\n")
            assert read_response(client)[1] == b"Hello, key"
        for client in bodies:
            client.sendall(b"x" * (room - sent))
            assert read_response(client)[1] == b"read %d" % room
        for client, received in readers.items():
            assert read_response(client, bytes(received)) == (size, filler(size)[-32:])

    thread = threading.Thread(target=trickle)
    thread.start()
    bench.callback(finish)


@benchmark
def crowd(bench: Bench) -> None:
    """One client among slow ones

    One connection calls the bare application on 2 workers, alone and then among 5,000 that each
    move a byte a second. A quarter are sending headers, a quarter a body, and half are reading a
    response of 300 KB. Each is served in full afterwards."""
    server, busy = Server(bench, Setting("brood", 2, 1)), []

    def trial() -> dict[Metric, float]:
        figures = server.load("/?{}", **HELLO)
        return {MEDIAN: figures["p50_us"], TAIL: figures["p99_us"]}

    for _ in range(ROUNDS):
        bench.compare("Alone", {"brood": trial})
        with Bench() as scope:
            gather_slow_clients(scope, server, scaled(5000))
            bench.compare("Among slow clients", {"brood": trial})
            busy.append(len(server.daemon.workers("busy")))
    for metric in MEDIAN, TAIL:
        bench.target(f"{metric.title.removesuffix(', µs')} among slow clients, over that alone",
                     bench.median(metric, "Among slow clients", "brood")
                     / bench.median(metric, "Alone", "brood"), at_most=2)
    bench.target("Workers that slow clients hold", max(busy), at_most=0)


@benchmark
def gibibyte(bench: Bench) -> None:
    """Bodies of 1 GiB

    The figure is the broker's peak resident memory, over what it had before. The application yields
    a response in pieces of 64 KiB. One client reads at once, and the other only when the worker has
    finished. The upload has `max_request = 1G`."""
    piece, growth = 64 << 10, Metric("The broker's growth, MiB")
    pieces = scaled((1 << 30) // piece)
    request = b"GET /stream?%dx%d HTTP/1.1\r\nHost: bench\r\n\r\n" % (pieces, piece)

    def download(server: Server, is_late: bool = False) -> None:
        client = connect(bench, server, request)
        start = client.recv(1)
        wait_for(lambda: not is_late or not server.daemon.workers("busy"), "the worker to finish")
        assert read_response(client, start) == (pieces * piece, filler(piece)[-32:])

    def upload(server: Server) -> None:
        client = connect(bench, server, b"POST /upload HTTP/1.1\r\nHost: bench\r\n"
                         b"Content-Length: %d\r\n\r\n" % (pieces * piece))
        for _ in range(pieces):
            client.sendall(filler(piece))
        assert read_response(client)[1] == b"read %d" % (pieces * piece)

    for case, (transfer, limits) in {
        "A streamed response": (download, {}),
        "A streamed response that is read late": (lambda server: download(server, True), {}),
        "An upload": (upload, {"max_request": "1G"}),
    }.items():
        with Bench() as scope:
            server = Server(scope, Setting("brood", 2, 1), **limits)
            before, start = memory_of(server.pid, "VmRSS"), time.perf_counter()
            transfer(server)
            seconds = time.perf_counter() - start
            grown = (memory_of(server.pid, "VmHWM") - before) / MIB
        bench.record(case, "brood", {growth: grown, Metric("Seconds"): seconds})
        bench.target(f"{case}: the broker's growth, MiB", grown, at_most=16)
