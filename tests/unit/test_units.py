"""Runs each cmocka program, as built plainly and under ASan and UBSan."""
import subprocess
from pathlib import Path

import pytest
from harness import BUILD

NAMES = sorted(source.stem for source in Path(__file__).parent.glob("test_*.c"))


@pytest.mark.parametrize("variant", [".", "sanitized"], ids=["plain", "sanitized"])
@pytest.mark.parametrize("name", NAMES)
def test_unit(name: str, variant: str) -> None:
    subprocess.run([BUILD / variant / "unit" / name], check=True, timeout=120)
