"""What the tests of modules, scripts, programs and clients share."""
import os
import subprocess

from harness import BUILD, PATIENCE, ROOT, Error


def pool(**settings):
    lines = {"listen": "main.sock", "workers": 1, **settings}.items()
    return "\n[pool:main]\n" + "".join(f"{key} = {value}\n" for key, value in lines)


def lua_section(daemon, script):
    (daemon.folder / "jobs.lua").write_text(script)
    return "[lua:jobs]\nscript = jobs.lua\n"


def resp3(daemon):
    wire = daemon.wire()
    assert wire.call("HELLO", 3)["proto"] == 3
    return wire


def error_of(reply):
    assert isinstance(reply, Error), reply
    return reply


def build_error(daemon, text):
    """What `brood check --build` says of a configuration that must not build."""
    daemon.configure(text)
    result = daemon.command("check", "--build")
    assert result.returncode > 0, result
    return result.stdout + result.stderr


def run(*command, **options):
    """The output of a command that must succeed."""
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True,
                            timeout=10 * PATIENCE, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def compile_library(folder, name, source, *options):
    """Makes a module, a C library for Lua, or any other library."""
    run("gcc", "-shared", "-fPIC", "-D_GNU_SOURCE", f"-I{ROOT}/daemon/include",
        *run("pkg-config", "--cflags", "lua5.4").split(), "-o", name, "-xc", "-", *options,
        input=source, cwd=folder)


def node_environment():
    """An environment in which Node.js finds the packages that the examples pin."""
    return {**os.environ, "NODE_PATH": str(BUILD / "node/node_modules")}
