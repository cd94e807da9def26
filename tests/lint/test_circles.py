"""The lint step for circles, on small programs."""
import subprocess
import sys
from pathlib import Path

import pytest

BROKER = "daemon/broker"
SOUND = {
    "daemon/cli/command": ["top"],
    f"{BROKER}/life/top": ["left"],
    f"{BROKER}/front/left": ["right", "base"],
    f"{BROKER}/front/right": ["base"],
    f"{BROKER}/base": ["bytes"],
    "ipc/bytes": ["block"],
    "allocator/block": ["span"],
    "allocator/span": [],
}


@pytest.mark.parametrize("added, complaint", [
    ({}, ""),
    ({f"{BROKER}/front/right": ["left"]}, "a circle: "),
    ({"allocator/span": ["block"]}, "allocator/span.c calls block in allocator/block.c"),
    ({"allocator/span": ["command"]}, "allocator/span.c calls command in daemon/cli/command.c"),
    ({f"{BROKER}/base": ["low"], f"{BROKER}/workers/low": []},
     f"{BROKER}/base.c calls up to {BROKER}/workers/low.c (low)"),
], ids=["sound", "in the broker", "elsewhere", "across folders", "upward"])
def test_calls_must_go_one_way(tmp_path: Path, added: dict[str, list[str]], complaint: str) -> None:
    objects = []
    for name, callees in {**SOUND, **added}.items():
        calls = "".join(f"void {callee}(void); {callee}();" for callee in callees)
        objects.append(tmp_path / f"{name}.o")
        objects[-1].parent.mkdir(parents=True, exist_ok=True)
        subprocess.run(["gcc", "-x", "c", "-c", "-o", objects[-1], "-"], check=True, text=True,
                       input=f"void {Path(name).name}(void) {{ {calls} }}")
    result = subprocess.run([sys.executable, "-B", Path(__file__).with_name("circles.py"), tmp_path,
                             *objects], capture_output=True, text=True)
    assert result.returncode == bool(complaint) and complaint in result.stderr
