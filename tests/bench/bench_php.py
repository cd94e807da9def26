"""PHP: the memory that workers share, and a booted framework's speed beside php-fpm."""
import os
import subprocess
from collections.abc import Callable
from pathlib import Path

import phps
from datasets import pool, settings
from endings import compare_with_script
from harness import Daemon
from measure import HTTP, MIB, RATE, RESP, ROUNDS, SOURCES, Bench, Metric, benchmark, scaled, timed
from php import fork_children
from servers import LOAD_SECONDS, load, memory_of, rate, spawn, start_brood

SCRIPTS = SOURCES / "php_scripts"
RECORDS = scaled(1_500_000)
WORKERS = 4
REQUESTS = Metric("Requests a second", "higher")
LATENCY = Metric("Median latency at light load, ms", "lower")
PRODUCTION = "-dopcache.validate_timestamps=0"


def php_jobs(script: str, version: str, **values: object) -> str:
    return "[php:jobs]\n" + settings(script=SCRIPTS / script,
                                     interpreter=phps.interpreter(version), **values)


def start_stock(bench: Bench, version: str) -> Callable[[object], float]:
    process = spawn(bench, [phps.interpreter(version), SCRIPTS / "records.php", RECORDS], text=True,
                    stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def ask(line: object) -> float:
        print(line, file=process.stdin, flush=True)
        return float(process.stdout.readline())

    return ask


@benchmark
def reading(bench: Bench) -> None:
    """Reading a whole dataset in PHP

    The build makes 1.5 million records in nested arrays, and leaves garbage. One worker reads every
    record, 1,000 to a job, by copying, sorting and `json_encode`. In stock PHP, a child of
    `pcntl_fork` does the same."""
    size, growth = Metric("Dataset, MiB"), Metric("Growth from reading, MiB", "lower")
    for version in phps.VERSIONS:
        with Bench() as scope:
            stock = start_stock(scope, version)
            daemon = start_brood(scope, php_jobs("records.php", version, records=RECORDS)
                                 + pool(workers=1))
            wire, (worker,) = daemon.wire(), daemon.workers()
            before = memory_of(worker["pid"], "RssAnon")
            for first in range(0, RECORDS, 1000):
                assert wire.call("read", first, first + 1000) > 0
            grown, built = memory_of(worker["pid"], "RssAnon") - before, wire.call("size")
            bench.record(f"PHP {version}", "brood", {size: built / MIB, growth: grown / MIB})
            bench.record(f"PHP {version}", "Stock PHP", {growth: stock("read") / MIB})
            bench.target(f"{version}: growth, in % of the dataset", 100 * grown / built, at_most=2)


@benchmark
def ending(bench: Bench) -> None:
    """The end of a PHP build

    The time runs from the end of the script that makes those records until brood serves, on PHP
    8.2. It covers the walk over every value and the freeze. The baseline is the script itself."""
    compare_with_script(bench, "PHP: the walk and the freeze", "records", RECORDS // 10,
                        lambda count: php_jobs("records.php", "8.2", records=count))


@benchmark
def fresh(bench: Bench) -> None:
    """A new PHP process for each job

    With `max_jobs = 1`, 4 workers and 8 connections, a job looks up one of those records, and fails
    the benchmark if its process has run another. In stock PHP 8.2, two processes each call
    `pcntl_fork`, read the child's answer and wait, with no client. The child skips PHP's shutdown.
    """
    stock = start_stock(bench, "8.2")
    daemon = start_brood(bench, php_jobs("records.php", "8.2", records=RECORDS)
                         + pool(workers=WORKERS, max_jobs=1))
    stock(0.1)
    bench.compare("PHP 8.2", {
        "brood": rate(daemon.socket, "lookup", "{}", keys=10 ** 7, connections=8, expect="run 1"),
        "Stock PHP": lambda: {RATE: stock(LOAD_SECONDS)}}, rounds=ROUNDS + 2)
    bench.feature("PHP: a new process for each job", RESP, RATE, "PHP 8.2")
    bench.target("Rate over stock PHP's", bench.ratio(RATE, "PHP 8.2", "brood", "Stock PHP"),
                 at_least=15)


@benchmark
def fragmented(bench: Bench) -> None:
    """PHP 8.5 on a fragmented heap

    Small objects fill 2000 MiB, and a random 30% are freed. Stock PHP 8.5 re-keys its free lists
    in each child, which is timed from before `pcntl_fork` to its first statement. brood's figure is
    the whole time from one job to the next, with one connection, one worker and `max_jobs = 1`."""
    metric, mib = Metric("Milliseconds for a new process", "lower"), scaled(2000)
    daemon = start_brood(bench, php_jobs("fragmented.php", "8.5", mib=mib)
                         + pool(workers=1, max_jobs=1))
    bench.compare("2000 MiB", {"brood": lambda: {
        metric: 1000 / load(daemon.socket, "item", "{}", keys=10 ** 7)["rate"]}})
    daemon.stop()
    for child in fork_children(phps.interpreter("8.5"), mib)[1]:
        bench.record("2000 MiB", "Stock PHP", {metric: child["start_us"] / 1000})


def enlarge(folder: Path) -> None:
    """Gives the Laravel example 500 routes and 30 providers more."""
    with open(folder / "routes/web.php", "a") as routes:
        for i in range(500):
            print(f"Route::get('/part{i % 50}/page{i}/{{id}}', [Pages::class, 'home'])"
                  f"->name('page{i}');", file=routes)
    template = (SCRIPTS / "Package.php").read_text()
    for i in range(30):
        (folder / f"app/Package{i}.php").write_text(template.replace("Package", f"Package{i}"))
    config = folder / "config/app.php"
    listed = "".join(f"App\\Package{i}::class, " for i in range(30))
    config.write_text(config.read_text().replace("App\\Provider", f"{listed}App\\Provider"))


def race(bench: Bench, case: str, example: str, prepare: Callable[[Path], object],
         ending: str) -> None:
    """One visitor's page, from brood and from php-fpm, which have one folder."""
    with Bench() as scope:
        daemon = Daemon(scope.folder())
        ini = phps.copy_example(example, daemon.folder, f"workers = {WORKERS}\n")
        prepare(daemon.folder)
        # php-fpm's OPcache passes over files that are new.
        fpm = scope.enter_context(phps.php_fpm(daemon.folder, WORKERS, PRODUCTION,
                                               "-dopcache.file_update_protection=0"))
        scope.callback(daemon.stop)
        daemon.start(ini.replace("\nini =", f" {PRODUCTION}\nini ="))
        visitor = phps.Visitor(daemon.folder / "web.sock")
        assert visitor.ask("/").status == 200
        servers = {"brood": ("http", visitor.address, "/", "", f"Cookie: {visitor.cookie()}"),
                   "php-fpm": ("fastcgi", fpm, daemon.folder / "public/index.php", "", "",
                               "REQUEST_URI", "/", "HTTP_HOST", "bench", "HTTP_COOKIE",
                               visitor.cookie())}

        def run(server: str, **options: object) -> dict[str, float]:
            protocol, *words = servers[server]
            return load(*words, protocol=protocol, expect=ending, **options)

        for server in servers:
            run(server, connections=WORKERS, jobs=10 * WORKERS)
        bench.compare(case, {server: lambda server=server: {
            REQUESTS: run(server, connections=WORKERS, seconds=2 * LOAD_SECONDS)["rate"],
            LATENCY: run(server, pause=10, jobs=40)["p50_us"] / 1000} for server in servers},
            rounds=ROUNDS + 2)


def cache_laravel(folder: Path) -> None:
    for cache in "config", "route", "view":
        timed([phps.interpreter("8.2"), folder / "artisan", f"{cache}:cache"])


def cache_large_laravel(folder: Path) -> None:
    enlarge(folder)
    cache_laravel(folder)


@benchmark
def laravel(bench: Bench) -> None:
    """Laravel, with a pristine process for each request

    The example's home page reads and writes a session in a file, encrypts two cookies and renders
    a Blade view. Both servers have Debian's PHP 8.2 with its usual extensions, OPcache with no
    checks of files, Laravel's caches of configuration, routes and views, 4 workers and 4
    connections. php-fpm is spoken to directly, with no web server in front. At light load, one
    connection pauses for 10 ms before each request. Each added provider binds five services, and
    adds a listener, a view namespace, a Blade directive and a gate."""
    for case, prepare, least in [("Small", cache_laravel, 1),
                                 ("500 routes and 30 providers more", cache_large_laravel, 1.5)]:
        race(bench, case, "laravel", prepare, "</form>\n")
        bench.target(f"{case}: rate over php-fpm's",
                     bench.ratio(REQUESTS, case, "brood", "php-fpm"), at_least=least)
        bench.target(f"{case}: latency over php-fpm's",
                     bench.ratio(LATENCY, case, "brood", "php-fpm"), at_most=0.667)
    bench.feature("PHP: Laravel, a new process for each request", HTTP, REQUESTS,
                  *bench.samples[REQUESTS])


@benchmark
def symfony(bench: Bench) -> None:
    """Symfony, with workers that are reused

    The example renders a Twig page, and its kernel resets the services between requests. The
    servers are set up as for Laravel."""
    race(bench, "The example", "symfony", os.stat, "</a>\n")
    bench.feature("PHP: Symfony, with reused workers", HTTP, REQUESTS, "The example")
    bench.target("Rate over php-fpm's", bench.ratio(REQUESTS, "The example", "brood", "php-fpm"),
                 at_least=3)
