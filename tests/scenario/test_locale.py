"""A locale that a build or a job sets changes neither brood's numbers nor its names."""
import os
import re

import pytest
from plugins import compile_library, error_of, lua_section, pool, resp3, run

# Turkish has a decimal comma, and its I is not the capital of i.
TURKISH = "tr_TR.ISO-8859-9"
MODULE = """
#include <brood/module.h>
#include <locale.h>
#include <stdio.h>
static void choose(brood_job *job, void *context)
{
    brood_reply_text(job, setlocale(LC_ALL, brood_arg(job, 0).ptr));
}
static void numbers(brood_job *job, void *context)
{
    char own[16];
    brood_log(BROOD_INFO, "logged %.2f", 0.25);
    brood_reply_array(job, 2);
    brood_reply_double(job, 0.1);
    snprintf(own, sizeof own, "%.1f", 2.5);
    brood_reply_text(job, own);
}
static void complain(brood_job *job, void *context) { brood_reply_error(job, "over %.1f", 9.5); }
int brood_module_build(brood_module *module)
{
    const char *name = brood_setting(module, "locale");
    brood_register(module, "choose", choose, 0);
    brood_register(module, "numbers", numbers, 0);
    brood_register(module, "complain", complain, 0);
    return name && !setlocale(LC_ALL, name);
}
"""
SCRIPT = """return {
  lua_choose = function(name) return { os.setlocale(name), 1.5 .. "" } end,
  lua_numbers = function()
    return { 0.1, tostring(1.5), "at " .. 2.25, ("%.1f"):format(3), tonumber("4.5"),
             tonumber("4,5") == nil }
  end,
  lua_error = function() error(6.5) end,
  month = function() return os.date("!%B", 0) end,
}"""
LUA_NUMBERS = [0.1, "1.5", "at 2.25", "3.0", 4.5, True]


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    locales = tmp_path_factory.mktemp("locales")
    run("localedef", "-i", "tr_TR", "-f", "ISO-8859-9", locales / TURKISH)
    return {**os.environ, "LOCPATH": str(locales)}


def sections(daemon, setting="", prologue=""):
    compile_library(daemon.folder, "own.so", MODULE)
    return (f"[module:own]\npath = own.so\n{setting}\n" + lua_section(daemon, prologue + SCRIPT)
            + pool())


def check_numbers(daemon, wire, modules_own):
    assert wire.call("numbers") == [0.1, modules_own]
    assert daemon.wire().call("numbers") == ["0.1", modules_own]
    assert wire.call("COMPLAIN") == "ERR over 9.5"
    daemon.wait_for_log("logged 0.25")
    assert wire.call("lua_numbers") == LUA_NUMBERS
    assert error_of(wire.call("lua_error")).endswith(": 6.5")
    assert wire.call("month") == "Ocak"


@pytest.mark.parametrize("when", ["build", "job"])
def test_setlocale_in_a_module(daemon, environment, when):
    setting = f"locale = {TURKISH}" if when == "build" else ""
    wire = resp3(daemon.start(sections(daemon, setting), env=environment))
    if when == "job":
        assert wire.call("choose", TURKISH) == TURKISH
    check_numbers(daemon, wire, modules_own="2,5")
    assert wire.call("choose", "C") == "C"
    assert wire.call("month") == "January"


@pytest.mark.parametrize("when", ["build", "job"])
def test_setlocale_in_lua(daemon, environment, when):
    prologue = f"assert(os.setlocale('{TURKISH}'))" if when == "build" else ""
    wire = resp3(daemon.start(sections(daemon, prologue=prologue), env=environment))
    if when == "job":
        assert wire.call("lua_choose", TURKISH) == [TURKISH, "1.5"]
    check_numbers(daemon, wire, modules_own="2.5")


def test_the_report_of_a_build(daemon, environment):
    daemon.configure(sections(daemon, f"locale = {TURKISH}"))
    assert re.search(r"built in \d+\.\d\d s",
                     daemon.command("check", "--build", env=environment).stdout)
