"""A generation runs the code that it loaded, whatever becomes of the files."""
import re
import shutil
from pathlib import Path

import pytest
from plugins import compile_library, error_of, lua_section, pool

HELPER = """
static const char *words[] = {"%s", "unused"};
int chosen;
const char *helper_word(void) { return words[chosen]; }
"""
MODULE = """
#include <brood/module.h>
#include <dlfcn.h>
#include <stdlib.h>
const char *helper_word(void);
static int from_build = 1;
static const char *(*plugin_word)(void);

static void tell(brood_job *job, void *context)
{
    brood_reply_array(job, 3);
    brood_reply_text(job, helper_word());
    brood_reply_text(job, plugin_word());
    brood_reply_int(job, from_build);
}
static void where(brood_job *job, void *context)
{
    Dl_info info;
    brood_reply_text(job, dladdr(where, &info) ? info.dli_fname : NULL);
    if (!dlopen("liblate.so", RTLD_NOW))
        brood_reply_error(job, "%s", dlerror());
}
static void stumble(brood_job *job, void *nowhere) { *(volatile int *)nowhere = 1; }

int brood_module_build(brood_module *module)
{
    plugin_word = dlsym(dlopen("libplugin.so", RTLD_NOW | RTLD_DEEPBIND), "helper_word");
    from_build = 2;
    brood_register(module, "tell", tell, 0);
    brood_register(module, "where", where, 0);
    brood_register(module, "stumble", stumble, 0);
    const char *command = brood_setting(module, "meanwhile");
    return command ? system(command) : 0;
}
"""
LUA_LIBRARY = """
#include <lua.h>
static int word(lua_State *lua) { lua_pushstring(lua, "NAME"); return 1; }
int luaopen_NAME(lua_State *lua) { lua_pushcfunction(lua, word); return 1; }
"""
SECTION = "[module:own]\npath = own.so\n"


@pytest.fixture
def libraries(folder):
    """A module that links one library of its own, and opens one in its build and one in a job."""
    (folder / "lib").mkdir()
    for name in ["helper", "plugin", "late"]:
        compile_library(folder, f"lib/lib{name}.so", HELPER % name)
    compile_library(folder, "own.so", MODULE, "-Llib", "-lhelper", "-Wl,-rpath,$ORIGIN/lib")
    return [folder / "own.so", folder / "lib/libhelper.so", folder / "lib/libplugin.so"]


def scribble(path):
    with open(path, "r+b") as file:
        file.write(b"\xcc" * path.stat().st_size)


@pytest.mark.parametrize("spoil", [scribble, lambda path: path.write_bytes(b"")],
                         ids=["overwritten", "truncated"])
def test_a_module_and_its_libraries_outlive_their_files(daemon, libraries, spoil):
    wire = daemon.start(SECTION + pool(max_jobs=2)).wire()
    assert wire.call("tell") == ["helper", "plugin", 2]
    for path in libraries:
        spoil(path)
    assert wire.pipeline([("tell",)] * 4) == [["helper", "plugin", 2]] * 4
    assert wire.call("where") == str(libraries[0])
    assert error_of(wire.call("stumble")).startswith("CRASHED")
    daemon.wait_for_log("#0 stumble (own.so+0x")


def test_a_reload_takes_up_what_was_copied_over_a_library(daemon, folder, libraries):
    wire = daemon.start(SECTION).wire()
    compile_library(folder, "next.so", HELPER % "a newer helper")
    shutil.copyfile(folder / "next.so", libraries[1])
    assert wire.call("tell")[0] == "helper"
    assert daemon.command("reload").returncode == 0
    assert wire.call("tell")[0] == "a newer helper"


def test_a_module_may_be_truncated_during_its_build(daemon, libraries):
    daemon.start(SECTION + "meanwhile = truncate -s 0 own.so lib/libhelper.so\n")
    assert daemon.wire().call("tell") == ["helper", "plugin", 2]
    assert error_of(daemon.wire().call("stumble")).startswith("CRASHED")
    daemon.wait_for_log("#0 stumble (own.so+0x")


def test_c_libraries_of_lua_outlive_their_files(daemon, folder):
    names = ["early", "late", "direct"]
    for name in names:
        compile_library(folder, f"{name}.so", LUA_LIBRARY.replace("NAME", name))
    wire = daemon.start(lua_section(daemon, """
        local early = require("early")
        local direct
        return {
          words = function()
            local late = require("late")
            direct = direct or package.loadlib("./direct.so", "luaopen_direct")()
            return { early(), late(), direct() }
          end,
          maps = function() return io.open("/proc/self/maps"):read("a") end,
        }""") + pool()).wire()
    assert wire.call("words") == names
    for name in names:
        (folder / f"{name}.so").write_bytes(b"")
    assert wire.call("words") == names

    code = re.findall(r" r-xp .* (/\S+)", wire.call("maps"))
    assert {Path(path).stem for path in code if path.startswith("/memfd:")} == set(names)
    assert f"/memfd:{folder}/early.so" in code


def test_a_limit_on_file_size_is_named_and_not_fatal(daemon, folder):
    compile_library(folder, "own.so", """
        #include <brood/module.h>
        const char ballast[2 << 20] = {1};
        int brood_module_build(brood_module *module) { return brood_fail(module, "it got here"); }
    """)
    daemon.start(SECTION, wait=False, prefix=["prlimit", "--fsize=1048576"])
    daemon.wait_for_log("it got here")
    assert re.search(r"cannot copy \S+/own.so into memory: .*ulimit -f", daemon.log())
    assert daemon.process.wait(30) != 0
