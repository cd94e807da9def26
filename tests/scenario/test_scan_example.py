"""examples/scan: ClamAV in the sandbox, with the settings that `sandbox = learn` prints."""
import re
import shutil

from harness import MODULES, ROOT
from plugins import compile_library, error_of

EXAMPLE = ROOT / "examples/scan"
FOUND = "Example.Marker.UNOFFICIAL"


def test_scan(daemon, folder):
    shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True)
    compile_library(folder, "scan.so", (EXAMPLE / "scan.c").read_text(), "-lclamav")
    (folder / "empty").touch()
    (folder / "page.html").write_text("<html><script>var a = 1;</script>" + "text " * 50_000)
    verdicts = {"infected.txt": FOUND, "empty": "clean", "page.html": "clean", "scan.so": "clean"}
    for kind in ("zip", "gztar", "xztar"):
        verdicts[shutil.make_archive(folder / "packed", kind, folder, "infected.txt")] = FOUND
    shipped = daemon.ini.read_text()
    head, settings = shipped.split("sandbox = yes\n")

    def scan_all():
        result = daemon.command("call", "--files", "--echo", "clamav.scan",
                                input="\n".join(verdicts), cwd=folder)
        assert dict(line.split("\t") for line in result.stdout.splitlines()) == verdicts, result

    daemon.start(head + "sandbox = learn\n")
    scan_all()
    daemon.stop()
    assert re.findall("the sandbox needs: (.*)", daemon.log()) == settings.splitlines()

    daemon.start(shipped + f"[module:prisoner]\npath = {MODULES}/prisoner.so\n")
    scan_all()
    wire = daemon.wire()
    assert wire.call("attempt", "read", folder / "infected.txt") == -1
    assert wire.call("attempt", "openat", folder / "new") == -1 and not (folder / "new").exists()
    assert "forbids the system call socket" in error_of(wire.call("attempt", "socket", ""))
