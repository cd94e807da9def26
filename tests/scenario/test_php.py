"""PHP jobs: the interface, the interpreter, and what a build leaves."""
import json
import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import BUILD, ROOT, Daemon, Wire, wait_for
from phps import SCRIPTS, VERSIONS, inline, interpreter, place, section
from plugins import error_of, resp3, run
from pythons import pools, shared_daemon
from web import fetch

TABLE = "[table:towns]\nfile = towns.csv\nkey = zip\n"


@pytest.fixture(scope="module", params=VERSIONS)
def served(request: pytest.FixtureRequest) -> Iterator[Daemon]:
    with shared_daemon() as daemon:
        (daemon.folder / "towns.csv").write_text("zip,name\n10,Alby\n20,Brora\n10,Cley\n")
        yield daemon.start(section(daemon, "interface.php", request.param, greeting="hello") + TABLE
                           + pools(main="", fresh="max_jobs = 1", sandbox="sandbox = yes",
                                   scratch="sandbox = yes\nsandbox_scratch = yes"))


@pytest.fixture
def wire(served: Daemon) -> Wire:
    return resp3(served)


def test_arguments_are_converted_by_type(wire: Wire) -> None:
    assert json.loads(wire.call("types", "é", " 12", "3", "YES", '{"a": [1]}', "1.5")) == [
        "é", 12, 3.0, True, {"a": [1]}, 1.5, "usual"]
    assert wire.call("types", "1", "-1", "1e3", "off", "[]", "2", "7") == (
        '["1",-1,1000.0,false,[],2,"7"]')
    assert wire.pipeline([("sum",), ("sum", *range(100)), ("TWICE", 4), ("repeat", "a\0", 2)]) == [
        0, 4950, 8, "a\0a\0"]


@pytest.mark.parametrize("words, error", [
    (["twice"], 'the argument "number" is missing; usage: twice number'),
    (["repeat", 1, 2, 3], "too many arguments (3); usage: repeat string times"),
    (["twice", "4x"], "the argument \"number\" of twice must be an int, and is '4x'"),
    (["twice", "4.5"], "must be an int"),
    (["sum", 1, 2 ** 64], '"numbers" of sum must be an int'),
    (["types", "", 1, "", 1, "[]", 1], '"f" of types must be a float'),
    (["types", "", 1, 1, "maybe", "[]", 1], '"b" of types must be a bool'),
    (["types", "", 1, 1, 1, "7", 1], '"a" of types must be a JSON array or object'),
    (["value", "fn() => 1"], "the job returned a Closure, which cannot be sent"),
    (["value", "[1, STDIN]"], "the job returned a resource"),
    (["value", "(function () { $p = new Point(1); return $p->next = $p; })()"], "contains itself"),
    (["value", r"Brood\row('cities', 1)"], 'ValueError: there is no table named "cities"'),
    (["value", r"Brood\on_worker_exit('time')"], "works only while a section's script loads"),
    (["value", r"Brood\log('text', 'loud')"], 'must be "error", "warning" or "info"'),
])
def test_an_error_names_its_cause(wire: Wire, words: list[object], error: str) -> None:
    assert error in error_of(wire.call(*words))


def test_replies(wire: Wire) -> None:
    for code, reply in {
        "[null, true, PHP_INT_MIN, 0.1, '', []]": [None, True, -2 ** 63, 0.1, "", []],
        "[7 => 'a', 'b' => [1 => 1]]": {"7": "a", "b": {"1": 1}},
        "new Point(1, new Point(2))": {"x": 1, "next": {"x": 2, "next": None}},
        "[Suit::Hearts, Side::Left, new Money(), new stdClass()]": ["h", "Left", {"cents": 5}, {}],
    }.items():
        assert wire.call("value", code) == reply


def test_helpers(served: Daemon, wire: Wire) -> None:
    alby, brora, cley = ({"zip": code, "name": name} for code, name in [
        ("10", "Alby"), ("20", "Brora"), ("10", "Cley")])
    assert wire.call("greeting") == ["hello", None, "x"]
    assert wire.call("value", r"[Brood\row('towns', 20), Brood\row('towns', '3'), "
                     r"Brood\rows('towns', '10'), [...Brood\rows('towns')]]") == [
        brora, None, [alby, cley], [alby, brora, cley]]
    wire.call("value", r"[Brood\log('look out', 'warning'), print 'no line end']")
    for line in "output: loading now", "look out", "output: no line end":
        served.wait_for_log(line)


def test_the_stub_has_the_real_signatures(wire: Wire) -> None:
    describe = ("array_map(fn($name) => preg_replace(['/^.*?(?=- Parameters)/s', '/\\s/', "
                "'/Traversable\\|array/', '/NULL/', '/\"/'], ['', '', 'iterable', 'null', \"'\"], "
                "new ReflectionFunction($name)), array_combine($names, $names))")
    names = "$names = preg_grep('/^brood.(?!serve)/i', array_map('strtolower', %s))"
    stubbed = run("php", "-r", f"require '{ROOT}/daemon/runtimes/php/brood.stub.php';"
                  + names % "get_defined_functions()['user']" + f"; echo json_encode({describe});")
    real = wire.call("value", "(" + names % "get_extension_funcs('brood')" + f") ? {describe} : 0")
    assert len(real) == 8 and real == json.loads(stubbed)


def test_nothing_of_the_launch_is_left(wire: Wire) -> None:
    names = wire.call("value", "array_keys([...getenv(), ...$_SERVER, ...$_ENV])")
    assert "PATH" in names
    assert not {"LD_PRELOAD", "USE_ZEND_ALLOC", "BROOD_INI", "argv"} & set(names)


def test_each_worker_has_its_own_numbers_and_identity(served: Daemon) -> None:
    wire = served.wire("fresh")
    for draws in zip(*wire.pipeline([("draws",)] * 3)):
        assert len(set(draws)) == 3
    path, pid = wire.call("value", "[realpath('/proc/self/status'), getmypid()]")
    assert path == f"/proc/{pid}/status"
    assert wire.call("fork") == 5
    warnings = [line for line in served.log().splitlines() if "the build left" in line]
    assert len(warnings) == 1 and "Mt19937, which gives every worker the same" in warnings[0]


def test_jobs_run_in_the_sandbox(served: Daemon) -> None:
    wire = served.wire("sandbox")
    assert wire.call("twice", 2) == 4
    assert wire.call("value", "(int) file_get_contents('towns.csv')") == 0
    served.wait_for_log("file_get_contents(towns.csv): Failed to open stream")
    assert "DivisionByZeroError" in error_of(wire.call("value", "1 % 0"))
    assert served.wire("scratch").call("value", "sys_get_temp_dir() === getenv('TMPDIR')") == 1


@pytest.mark.parametrize("version", VERSIONS)
def test_a_worker_ends_only_what_is_its_own(daemon: Daemon, version: str) -> None:
    daemon.start(section(daemon, "interface.php", version) + pools(main="")).wire().call("keep")
    daemon.stop()
    assert (daemon.folder / "events").read_text().splitlines() == [
        "freeze", "start", "exit", "shutdown", "destruct of the worker"]


@pytest.fixture(scope="module", params=VERSIONS)
def failing(request: pytest.FixtureRequest) -> Iterator[Daemon]:
    with shared_daemon() as daemon:
        (daemon.folder / "failures.php.clash").write_text("<?php\n\nfunction recurse() {}")
        yield daemon.start(section(daemon, "failures.php", request.param) + pools(
            main="max_memory = 64M", brief="timeout = 1s"))


@pytest.mark.parametrize("pool, words, error, mark", [
    ("main", ["fatal"], "ERR Fatal error: Cannot redeclare", "failures.php.clash on line 3"),
    ("main", ["exit"], "ERR job exit called exit", "job exit failed, and its worker is replaced"),
    ("brief", ["loop"], "TIMEOUT", place("failures.php", "loop")),
    ("main", ["recurse"], "max_memory", place("failures.php", "recursion")),
    ("main", ["recurse.c"], "", place("failures.php", "recursion through C")),
    ("main", ["hoard", "16M"], "ERR Fatal error: Allowed memory size of 16777216 bytes exhausted",
     place("failures.php", "hoard")),
    ("main", ["hoard", "-1"], "max_memory", place("failures.php", "hoard")),
])
def test_a_failure_costs_one_job(failing: Daemon, pool: str, words: list[str], error: str,
                                 mark: object) -> None:
    wire, logged = failing.wire(pool), len(failing.log())
    # Once their cost is known, quick jobs go to a worker in one batch with the failing one.
    wire.pipeline([("pid",)] * 20)
    *before, failure, after = wire.pipeline([("pid",), ("pid",), words, ("pid",)])
    assert error in error_of(failure)
    assert all(isinstance(pid, int) for pid in [*before, after])
    # PHP 8.3 and later turn an overflow of the C stack into an exception.
    assert after not in before or "Maximum call stack size" in failure
    wait_for(lambda: mark in failing.log()[logged:] if isinstance(mark, str)
             else mark.search(failing.log()[logged:]), "the place in the log")


def test_an_exception_or_a_warning_keeps_the_worker(failing: Daemon) -> None:
    first, thrown, warned, last = failing.wire().pipeline([["pid"], ["throw"], ["warn"], ["pid"]])
    assert (thrown, warned, last) == ("ERR DomainException: no such thing", None, first)
    for mark in "throw", "warn":
        wait_for(lambda: place("failures.php", mark).search(failing.log()))


@pytest.fixture(scope="module", params=VERSIONS)
def frozen(request: pytest.FixtureRequest) -> Iterator[Daemon]:
    with shared_daemon() as daemon:
        yield daemon.start(section(daemon, "frozen.php", request.param)
                           + pools(main="", reader=""))


def test_values_are_frozen_wherever_they_are(frozen: Daemon) -> None:
    kinds = resp3(frozen).call("kinds")
    assert [kind for kind, is_frozen in kinds.items() if not is_frozen] == ["new"]


def test_reading_copies_nothing(frozen: Daemon) -> None:
    wire, (worker,) = frozen.wire("reader"), frozen.workers(pool="reader")
    assert wire.call("read") > 8 * 15000 * 40
    private = Path(f"/proc/{worker['pid']}/status").read_text().split("RssAnon:")[1].split()[0]
    master = Path(f"/proc/{frozen.status()['master']['pid']}/status").read_text()
    grown = 1024 * (int(private) - int(master.split("RssAnon:")[1].split()[0]))
    assert grown < frozen.status()["master"]["shared_bytes"] / 50


def test_frozen_arrays_behave_as_ordinary_ones(frozen: Daemon) -> None:
    wire = frozen.wire()
    for seed in range(40):
        trace = wire.call("frozen", seed)
        assert len(set(trace)) > 50 and trace == wire.call("ordinary", seed), seed


@pytest.mark.parametrize("code, error", [
    ("return [\n\n'a' => ];", "inline.php:3: ParseError: syntax error"),
    ("\nthrow new LogicException('no data');", "inline.php:2: LogicException: no data"),
    ("exit;", "the script called exit"),
    ("class A {} class A {}", "Fatal error: Cannot declare class A"),
    ("$jobs = [];", "must return an array of jobs by name, or an application's one callable"),
    ("return ['a' => 7];", 'the job "a" is of the type int, and not callable'),
    ("return [fn() => 1];", "each job needs a name as its key"),
    ("return ['a' => fn(DateTime $when) => 1];", "$when of the job a cannot be given by a client"),
    (r"Brood\before_freeze(fn() => 1 % 0); return [];", "inline.php:1: DivisionByZeroError"),
])
def test_a_build_fails_with_its_cause(daemon: Daemon, code: str, error: str) -> None:
    daemon.configure(inline(daemon, code))
    result = daemon.command("check", "--build")
    assert result.returncode == 1 and error in result.stderr


def test_sections_share_one_interpreter_and_its_ini(daemon: Daemon) -> None:
    (daemon.folder / "own.ini").write_text("precision = 3\noutput_buffering = 512\n")
    (daemon.folder / "second.php").write_text(
        r"<?php return ['second' => fn() => [Brood\setting('word'), $GLOBALS['first']]];")
    text = inline(daemon, "$first = [strval(M_PI), ini_get('output_buffering')]; return [];", "8.5",
                  ini="own.ini", word="one") + "[php:second]\nscript = second.php\nword = two\n"
    assert daemon.start(text).wire().call("second") == ["two", ["3.14", "512"]]
    for more, error in [("ini = other.ini", "an earlier section names another php.ini"),
                        ("interpreter = php", "an earlier section names another interpreter"),
                        ("[python:p]\nmodule = p", "a daemon has only one interpreter")]:
        daemon.configure(text + more)
        assert error in daemon.command("check").stderr


def test_check_says_how_to_get_a_missing_extension(daemon: Daemon) -> None:
    (daemon.folder / "bin").mkdir()
    brood = shutil.copy(BUILD / "bin/brood", daemon.folder / "bin")
    shutil.copytree(BUILD / "lib/brood/php/8.2", daemon.folder / "lib/brood/php/8.2")
    script = f"[php:main]\nscript = {SCRIPTS / 'failures.php'}\ninterpreter = "
    for command, error in [
        (interpreter("8.5"), "Install the package php8.5-brood, or run `make install PHP_CONFIG="),
        ("/bin/false", "does not answer as a PHP does: it exited with status 1"),
    ]:
        daemon.configure(f"{script}{command}")
        assert error in run("sh", "-c", f"! {brood} check -c {daemon.ini} 2>&1")
    daemon.configure(f"{script}{interpreter('8.2')}")
    assert run(brood, "check", "-c", daemon.ini).endswith(": ok\n")


def test_a_fatal_error_over_http_has_its_cause(daemon: Daemon) -> None:
    daemon.start(inline(daemon, "return ['leave' => function () { exit; }, 'one' => fn() => 1];")
                 + pools(main="", api="protocol = http"))
    response = fetch(daemon.folder / "api.sock", "/jobs/leave", "POST", b"[]")
    assert response.status == 500 and "called exit" in response.json()["error"]
    assert fetch(daemon.folder / "api.sock", "/jobs/one", "POST", b"[]").json() == 1


def test_the_traces_of_a_job_that_keeps_failing_are_limited(daemon: Daemon) -> None:
    daemon.start(inline(daemon, "return ['bad' => fn() => 1 % 0, 'end' => fn() => error_log('end')"
                        "];") + pools(main=""))
    daemon.wire().pipeline([["bad"]] * 200 + [["end"]])
    wait_for(lambda: daemon.log().endswith("end\n"))
    assert 10 <= daemon.log().count("Modulo by zero") < 20


def test_a_reply_has_the_properties_with_hooks(daemon: Daemon) -> None:
    daemon.start(inline(daemon, """class Town {
        public string $name { set => trim($value); }
        public int $size { get => strlen($this->name); }
        public int $unreadable { set { } }
        private int $secret { get => 1; }
    }
    return ['town' => function () { $t = new Town; $t->name = ' Alby '; return $t; }];""", "8.5"))
    assert resp3(daemon).call("town") == {"name": "Alby", "size": 4}


def test_a_jobs_time_limit_ends_with_it(daemon: Daemon) -> None:
    daemon.start(inline(daemon, """return ['limit' => fn() => set_time_limit(1),
        'spin' => function () { while (getrusage()['ru_utime.tv_sec'] < 1 ||
            getrusage()['ru_utime.tv_usec'] < 200000) for ($i = 0; $i < 1e6; $i++); return 1; }];
        """) + pools(main=""))
    assert daemon.wire().pipeline([["limit"], ["spin"]])[1] == 1


def test_a_file_that_is_rewritten_within_a_second_is_not_stale(daemon: Daemon) -> None:
    daemon.start(inline(daemon, """return ['render' => function (int $n) {
        file_put_contents('view.php', "<?php return $n;");
        touch('view.php', 4000000000);
        return include 'view.php'; }];""") + pools(main=""))
    assert daemon.wire().pipeline([("render", 1), ("render", 2)]) == [1, 2]
