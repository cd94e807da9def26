"""How commands find their daemon, and who may command it."""
import ctypes
import json
import os
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
from harness import BROOD, PATIENCE, brood, wait_for
from plugins import compile_library

TABLE = "[table:towns]\nfile = towns.csv\nkey = name\n"
IS_ROOT = os.geteuid() == 0
# Only root can become other users. Anybody else preloads this, which takes a process's user from
# its RLIMIT_RSS, a limit that Linux ignores and that the process's peers can read.
PRETENCE = """
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>
static uid_t user_of(pid_t pid)
{
    struct rlimit limit = {RLIM_INFINITY};
    prlimit(pid, RLIMIT_RSS, NULL, &limit);
    return limit.rlim_cur == RLIM_INFINITY ? getuid() : limit.rlim_cur;
}
uid_t geteuid(void) { return user_of(getpid()); }
int getsockopt(int fd, int level, int name, void *value, socklen_t *size)
{
    int result = syscall(SYS_getsockopt, fd, level, name, value, size);
    struct ucred *peer = value;
    if (result == 0 && level == SOL_SOCKET && name == SO_PEERCRED)
        peer->uid = user_of(peer->pid);
    return result;
}
"""


def write_release(folder, mayor, text):
    folder.mkdir(exist_ok=True)
    (folder / "towns.csv").write_text(f"name,mayor\nUlm,{mayor}\n")
    (folder / "brood.ini").write_text(text)


@pytest.mark.parametrize("control", ["", "[daemon]\ncontrol = control.sock\n"])
def test_a_deploy_moves_the_link(daemon, folder, control):
    text = f"{control}{TABLE}[pool:main]\nlisten = {daemon.socket}\nworkers = 1\n"
    link = folder / "live"
    write_release(folder / "0", 0, text)
    link.symlink_to("0")
    daemon.ini = link / "brood.ini"
    daemon.start()
    spellings = [(daemon.ini, "/"), ("./live//brood.ini", folder), ("brood.ini", link)]
    for release, (path, cwd) in enumerate(spellings, 1):
        write_release(folder / str(release), release, text)
        link.unlink()
        link.symlink_to(str(release))
        shutil.rmtree(folder / str(release - 1))
        result = brood("reload", "-c", path, cwd=cwd, env={**os.environ, "PWD": str(cwd)})
        assert result.returncode == 0, result.stderr
        assert daemon.wire().call("HGET", "towns:Ulm", "mayor") == str(release)
        assert brood("status", "-c", folder / str(release) / "brood.ini").returncode == 0
        assert brood("status", "-c", folder / str(release - 1) / "brood.ini").returncode == 1


def test_a_cleaner_removes_the_socket(daemon, folder):
    write_release(folder, "Ann", "")
    daemon.start(f"[daemon]\ncontrol = control.sock\n{TABLE}")
    for link in Path(f"/tmp/brood-{os.geteuid()}").iterdir():
        if os.path.realpath(link) == str(folder / "control.sock"):
            link.unlink()
    (folder / "control.sock").unlink()
    assert daemon.status()["generation"] == 1
    assert daemon.command("stop").returncode == 0 and daemon.process.wait() == 0


class User:
    def __init__(self, number, folder):
        self.number = number
        # The capability lets that user run a build that lies in a private folder.
        real = ["setpriv", f"--reuid={number}", f"--regid={number}", "--clear-groups",
                "--inh-caps=+dac_override", "--ambient-caps=+dac_override"]
        pretended = ["prlimit", f"--rss={number}", "env", f"LD_PRELOAD={folder}/pretence.so"]
        self.prefix = real if IS_ROOT else pretended

    def run(self, *words):
        return subprocess.run([*self.prefix, *words], capture_output=True, text=True,
                              timeout=PATIENCE)


def abstract_address(ini):
    """Where the daemon of this ini file listens, found as a command finds it."""
    xxh64 = ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64)(
        ("XXH64", ctypes.CDLL("libxxhash.so.0")))
    path, root = bytes(ini.resolve()), os.stat("/")
    identity = struct.pack("3Q", xxh64(path, len(path), 0), root.st_dev, root.st_ino)
    prefix = f"@brood/{xxh64(identity, len(identity), 0):016x}/"
    words = Path("/proc/net/unix").read_text(errors="replace").split()
    return next(word[1:] for word in words if word.startswith(prefix))


@pytest.fixture
def users(folder):
    """Two users who have no account, and root. The first one's folder in /tmp is another's."""
    folder.chmod(0o777)
    compile_library(folder, "pretence.so", PRETENCE)
    owner = 40000 + 2 * (os.getpid() % 10000)
    folders = [Path(f"/tmp/brood-{user}") for user in (owner, owner + 1)]
    for path in folders:
        path.mkdir(0o700)
        if IS_ROOT:
            os.chown(path, owner + 1, owner + 1)
    yield [User(number, folder) for number in (owner, owner + 1, 0)]
    for path in folders:
        shutil.rmtree(path)


def test_another_user_neither_blocks_nor_commands_the_daemon(users, daemon, folder):
    owner, stranger, root = users
    write_release(folder, "Ann", "")
    daemon.start(TABLE, prefix=owner.prefix)
    assert not os.listdir(f"/tmp/brood-{owner.number}")
    assert owner.run(BROOD, "reload", "-c", daemon.ini).returncode == 0
    assert stranger.run(BROOD, "stop", "-c", daemon.ini).returncode == 1
    reply = stranger.run("/usr/bin/python3", "-c", f"""if True:
        import socket
        link = socket.socket(socket.AF_UNIX)
        link.connect("\\0{abstract_address(daemon.ini)}")
        print(link.recv(100), link.recv(100))""").stdout
    assert "only the daemon's user and root" in reply and reply.endswith(" b''\n")
    # Root believes the owner of a pool's socket, which a pretended user is not.
    asker = root if IS_ROOT else owner
    status = asker.run(BROOD, "status", "--json", "-c", daemon.ini).stdout
    assert json.loads(status)["generation"] == 2


def test_another_user_cannot_pose_as_the_daemon(users, daemon, folder):
    owner, stranger, root = users
    write_release(folder, "Ann", "")
    daemon.start(f"{TABLE}[pool:fake]\nlisten = fake.sock\n", prefix=stranger.prefix)
    daemon.configure(TABLE)
    for asker in root, owner:
        result = asker.run(BROOD, "status", "-c", daemon.ini)
        assert result.returncode == 1 and f"user {stranger.number} claims" in result.stderr
    result = owner.run(BROOD, "run", "-c", daemon.ini, BROOD, "status", "--json", "-c", daemon.ini)
    assert [pool["name"] for pool in json.loads(result.stdout)["pools"]] == ["main"]


def test_a_numeric_listen_group(daemon, folder):
    write_release(folder, "Ann", "")
    group = 54321 if IS_ROOT else os.getegid()
    daemon.start(f"{TABLE}[pool:main]\nlisten = main.sock\nlisten_group = {group}\n")
    assert daemon.command("check").returncode == 0 and daemon.socket.stat().st_gid == group
    daemon.configure(f"{TABLE}[pool:main]\nlisten = main.sock\nlisten_group = {1 << 32}\n")
    for command in "check", "reload":
        assert "there is no group" in daemon.command(command).stderr


@pytest.mark.parametrize("head", [
    "POST /jobs HTTP/1.1\r\nHost: localhost", "put http://a/b HTTP/1.0", "PRI * HTTP/2.0",
    "GET /a b?c='d HTTP/1.1", "CONNECT a:80 HTTP/1.1\r\nhost: a:80"])
def test_the_body_of_an_http_request_does_not_run(daemon, folder, head):
    daemon.start("[program:mark]\ncommand = touch marked\n")
    wire = daemon.wire()
    wire.socket.sendall(f"{head}\r\n\r\nmark\r\n".encode())
    assert wire.file.read().endswith(b"this socket speaks RESP, not HTTP\r\n")
    assert not (folder / "marked").exists()
    wire = daemon.wire()
    wire.socket.sendall(b"ECHO HTTP/1.1\r\nmark\r\n")
    assert [wire.read(), wire.read()] == ["HTTP/1.1", ""] and (folder / "marked").exists()


@pytest.mark.parametrize("way", ["overlap", "replace"])
def test_a_reload_does_not_empty_a_table(daemon, folder, way):
    write_release(folder, "Ann", "")
    (folder / "none.csv").write_text("name\n")
    text = f"[daemon]\nreload = {way}\n[table:none]\nfile = none.csv\nkey = name\n{TABLE}"
    daemon.start(text)
    (folder / "towns.csv").write_text("name,mayor\n")
    for _ in range(2):
        result = daemon.command("reload")
        assert result.returncode == 1 and "no rows, where [table:towns] had 1" in result.stderr
    if way == "overlap":
        assert daemon.wire().call("HGET", "towns:Ulm", "mayor") == "Ann"
    else:
        wait_for(lambda: daemon.log().count("no rows, where") > 2, "a rebuild to be refused")
        assert daemon.log().count(" is serving") == 1
    daemon.configure(text + "min_rows = 0\n")
    assert daemon.command("reload").returncode == 0
    assert daemon.wire().call("GET", "towns:Ulm") is None
