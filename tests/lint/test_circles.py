"""The lint step for circles, on small programs."""
import subprocess
import sys
from pathlib import Path

import pytest

SOUND = {"life/top": ["left"], "front/left": ["right", "base"], "front/right": ["base"], "base": []}


@pytest.mark.parametrize("added, complaint", [
    ({}, ""),
    ({"front/right": ["left"]}, "a circle: "),
    ({"base": ["low"], "workers/low": []}, "base.c calls up to workers/low.c (low)"),
], ids=["sound", "circle", "upward"])
def test_calls_must_go_one_way(tmp_path: Path, added: dict[str, list[str]], complaint: str) -> None:
    objects = []
    for name, callees in {**SOUND, **added}.items():
        calls = "".join(f"void {callee}(void); {callee}();" for callee in callees)
        objects.append(tmp_path / f"{name}.o")
        objects[-1].parent.mkdir(exist_ok=True)
        subprocess.run(["gcc", "-x", "c", "-c", "-o", objects[-1], "-"], check=True, text=True,
                       input=f"void {Path(name).name}(void) {{ {calls} }}")
    result = subprocess.run([sys.executable, "-B", Path(__file__).with_name("circles.py"), tmp_path,
                             *objects], capture_output=True, text=True)
    assert result.returncode == bool(complaint) and complaint in result.stderr
