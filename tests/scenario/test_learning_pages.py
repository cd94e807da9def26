"""The README and the pages that teach, each followed from top to bottom with an installed brood."""
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import ROOT
from installed import run
from reader import MAKE, Reader, blocks

PAGES = ["README.md", *(f"docs/{name}.md" for name in "python php http gunicorn php-fpm".split())]
INI = "Save this as `a.ini`:\n\n```ini\n[program:cat]\ncommand = cat\n[pool:a]\nlisten = a\n```\n"


@pytest.fixture(scope="module")
def machine() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="brood-test-") as path:
        run("sh", "-c", f"{MAKE} install PREFIX={path}/usr PHP_CONFIG=php-config",
            env={**os.environ, "MAKEFLAGS": ""})
        yield Path(path).resolve()


@pytest.fixture
def reader(folder: Path, machine: Path) -> Iterator[Reader]:
    reader = Reader(folder.resolve(), machine)
    yield reader
    reader.close()


@pytest.mark.parametrize("page", PAGES)
def test_every_example_does_what_the_page_shows(reader: Reader, page: str) -> None:
    reader.follow((ROOT / page).read_text())


def test_the_commands_that_the_prose_names_exist(machine: Path) -> None:
    text = "".join((ROOT / page).read_text() for page in PAGES)
    assert len(list(blocks(text))) == text.count("\n```\n") > 0
    commands = set(re.findall(r"`brood ([a-z]+)([^`]*)`", text))
    targets = set(re.findall(r"`make ([a-z-]+)`", text))
    assert commands and "test" in targets
    for command, options in commands:
        usage = run(machine / "usr/bin/brood", command, "--help")
        assert all(word in usage for word in [f"brood {command}", *options.split()])
    rules = subprocess.run(f"{MAKE} --question --print-data-base Makefile", shell=True, text=True,
                           capture_output=True, env={**os.environ, "MAKEFLAGS": ""}).stdout
    assert targets <= set(re.findall(r"(?m)^([a-z-]+):", rules))


@pytest.mark.parametrize("page, complaint", [
    ("```console\n$ echo 12\n1\n```", "said: 12"),
    ("```console\n$ echo 1; echo 2\n1...\n```", "said: 1"),
    ("```sh\nfalse | cat\n```", "said"),
    ("```sh\nmake --version\n```", "needs a stand-in"),
    ("```lua\nreturn 1\n```", "no known language"),
    ("1. Run this:\n   ```sh\n   true\n   ```", "no known form"),
    ("Run this:\n\n    true\n", "no known form"),
    ("For example:\n\n```ini\nworkers = 1\n```", "no file is named"),
    (INI, "no command uses"),
    (INI.replace("listen", "lisen") + "```console\n$ brood serve -c a.ini &\n...\n```", "lisen"),
])
def test_a_faulty_page_fails(reader: Reader, page: str, complaint: str) -> None:
    with pytest.raises(AssertionError, match=complaint):
        reader.follow(page)
