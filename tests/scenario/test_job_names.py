"""The warning about names for which redis-py converts the reply."""
import re

import pytest
from plugins import lua_section, pool

TABLE = "[table:t]\nfile = t.csv\nkey = k\n"
RESERVED = {"auth", "command", "info", "ping", "quit", "select"}
REPLIES = ['"text"', '""', "7", "0", "nil", "{}", '{"a", "b"}']  # in Lua


def warned(text):
    return re.findall(r'warning: the job "(.*?)" is named like a Redis command', text)


def check(daemon, *options):
    result = daemon.command("check", *options)
    assert result.returncode == 0 and ": ok" in result.stdout, result
    return warned(result.stderr)


def test_the_log_names_exactly_the_jobs_that_redis_py_misreads(daemon):
    names = {name.lower() for name in daemon.client().response_callbacks if " " not in name}
    names = sorted(names - RESERVED | {"predict", "app.scan"})
    script = "local function reply(source) return load('return ' .. source)() end\nreturn {%s}"
    daemon.start(lua_section(daemon, script % ", ".join(f"['{name}'] = reply" for name in names)))
    client = daemon.client(decode_responses=False)

    def read(name, source):
        try:
            return repr(client.execute_command(name, source))
        except (TypeError, ValueError, LookupError, AttributeError) as error:
            return error

    misread = [name for name in names
               if any(read(name, source) != read("predict", source) for source in REPLIES)]
    assert {"scan", "set", "time"} <= set(misread) and "sort" not in misread
    assert sorted(warned(daemon.log())) == misread


def test_check_knows_programs_and_a_build_knows_every_job(daemon):
    daemon.configure("[program:Copy]\ncommand = cat\n[program:cat]\ncommand = cat\n"
                     + lua_section(daemon, "return { scan = function() end }"))
    assert check(daemon) == ["Copy"]
    assert sorted(check(daemon, "--build")) == ["Copy", "scan"]


@pytest.mark.parametrize("settings", [{"protocol": "http"}, {"jobs": "GET"}])
def test_a_job_that_no_redis_client_reaches_gets_no_warning(daemon, folder, settings):
    (folder / "t.csv").write_text("k\n1\n")
    daemon.configure(TABLE + "[program:copy]\ncommand = cat\n" + pool(**settings))
    assert check(daemon) == check(daemon, "--build") == []


def test_the_commands_of_tables_get_no_warning(daemon, folder):
    (folder / "t.csv").write_text("k\n1\n")
    daemon.configure(TABLE)
    assert check(daemon, "--build") == []
