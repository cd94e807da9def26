"""Stock Redis clients, with their default settings."""
import json

import pytest
import redis
from harness import ROOT, encode
from plugins import lua_section, node_environment, pool, run

CLIENTS = ROOT / "tests/scenario/clients"
SCRIPT = """local count = 0
return {
  double = function(number) return 2 * number end,
  fail = function() error("on purpose") end,
  count = function() count = count + 1; return count end,
  shapes = function() return { { flag = true }, 0.5 } end,
}"""
BASICS = {"name": "axle", "missing": None, "error": "ERR jobs.lua:4: on purpose", "doubled": 20000}
EVERYTHING = {**BASICS, "row": {"id": "1", "name": "axle"}, "group": [2, "bolt"]}


@pytest.fixture
def socket(daemon):
    (daemon.folder / "parts.csv").write_text("id,name\n1,axle\n2,bolt\n")
    table = "[table:parts]\nfile = parts.csv\nkey = id\n"
    return daemon.start(table + lua_section(daemon, SCRIPT) + pool()).socket


def test_redis_cli(socket):
    cli = ("redis-cli", "-s", socket)
    assert run(*cli, "HGET", "parts:1", "name") == "axle\n"
    assert run(*cli, input="PING\ndouble 21\n") == "PONG\n42\n"
    assert run(*cli, "fail").strip() == BASICS["error"]
    assert json.loads(run(*cli, "-2", "--json", "shapes")) == [["flag", 1], "0.5"]
    assert json.loads(run(*cli, "-3", "--json", "shapes")) == [{"flag": True}, 0.5]
    assert run(*cli, "-3", "--no-raw", "HGET", "parts:9", "name") == "(nil)\n"


def test_redis_cli_pipe(socket):
    jobs = encode("count").decode() * 50000
    assert "errors: 0, replies: 50000" in run("redis-cli", "-s", socket, "--pipe", input=jobs)
    assert run("redis-cli", "-s", socket, "count") == "50001\n"


def test_redis_benchmark(socket):
    benchmark = ("redis-benchmark", "-s", socket, "-n", 2000, "-q")
    assert run(*benchmark, "-t", "ping").count("requests per second") == 2
    assert "requests per second" in run(*benchmark, "count")
    assert int(run("redis-cli", "-s", socket, "count")) > 2000
    assert "requests per second" in run(*benchmark, "-P", 16, "HGET", "parts:1", "name")


def test_redis_py(socket):
    client = redis.Redis(unix_socket_path=str(socket))
    assert client.ping()
    assert client.hgetall("parts:1") == {b"id": b"1", b"name": b"axle"}
    assert client.hget("parts:9", "name") is None
    with pytest.raises(redis.ResponseError, match="on purpose"):
        client.execute_command("fail")

    for pipeline in client.pipeline(), client.pipeline(transaction=False):
        pipeline.execute_command("fail")
        for number in range(20000):
            pipeline.execute_command("double", number)
        error, *doubled = pipeline.execute(raise_on_error=False)
        assert "on purpose" in str(error) and doubled == list(range(0, 40000, 2))


def test_hiredis(socket, folder):
    run("gcc", "-o", folder / "client", CLIENTS / "hiredis.c", "-lhiredis")
    assert json.loads(run(folder / "client", socket)) == BASICS


def test_phpredis(socket):
    assert json.loads(run("php", CLIENTS / "phpredis.php", socket)) == EVERYTHING


@pytest.mark.parametrize("library", ["node-redis", "ioredis"])
def test_node(socket, library):
    output = run("node", CLIENTS / "node.js", library, socket, env=node_environment())
    assert json.loads(output) == EVERYTHING
