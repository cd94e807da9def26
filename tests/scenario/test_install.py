"""`make install`, and what it leaves outside the checkout."""
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, ROOT
from installed import call_once, check_builds_the_example_module, check_serves_a_table, run

SYSTEMD = BUILD / "unpacked/systemd"


def install(*variables):
    run("make", "-C", ROOT, "install", f"BUILD={BUILD}", *variables, umask=0o077,
        env={**os.environ, "MAKEFLAGS": ""})


@pytest.fixture(scope="module")
def prefix():
    with tempfile.TemporaryDirectory(prefix="brood-test-") as path:
        install(f"PREFIX={path}")
        os.chmod(path, 0o755)
        yield Path(path)


@pytest.fixture
def environment(prefix):
    return {"PATH": f"{prefix}/bin:/usr/bin:/bin", "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}


def test_it_serves_a_table(folder, environment):
    check_serves_a_table(folder, env=environment)


def test_it_builds_the_example_module(prefix, folder, environment):
    assert run("pkg-config", "--cflags", "brood", env=environment).split() == [
        f"-I{prefix}/include"]
    check_builds_the_example_module(ROOT / "examples", folder, env=environment)


@pytest.fixture
def as_user(folder, prefix, environment):
    """The options that run a command as an ordinary user, in that user's copy of the example model.
    Its virtual environment sees Debian's packages, which spares a download."""
    shutil.copytree(prefix / "share/doc/brood/examples/model", folder, dirs_exist_ok=True)
    options = {"env": {**environment, "HOME": folder}}
    if os.geteuid() == 0:
        run("chown", "-R", "nobody", folder)
        options.update(user="nobody", group="nogroup", extra_groups=[])
    run("python3", "-m", "venv", "--system-site-packages", "--without-pip", folder / ".venv",
        **options)
    return options


def link_package(prefix, folder):
    """As the manual says."""
    run("sh", "-c", f"ln -s {prefix}/lib/brood/python/brood .venv/lib/python3.*/site-packages/",
        cwd=folder)


def test_an_ordinary_user_serves_the_model_from_a_virtual_environment(folder, as_user):
    reply = call_once(folder, "--json", "predict", 5.0, 3.4, 1.5, 0.2, **as_user)
    assert json.loads(reply) == {"species": "setosa", "probability": 1}

    (folder / "model.py").write_text(
        "import brood, os, sys\nbrood.job('where')(lambda: [sys.prefix, os.getuid() > 0])\n")
    assert json.loads(call_once(folder, "--json", "where", **as_user)) == [f"{folder}/.venv", True]


def test_the_models_jobs_pass_their_unit_tests_without_a_daemon(prefix, folder, as_user):
    link_package(prefix, folder)
    assert "3 passed" in run(".venv/bin/python", "-m", "pytest", cwd=folder, **as_user)


def test_a_type_checker_sees_through_the_package(prefix, folder, as_user):
    link_package(prefix, folder)
    (folder / "wrong.py").write_text("import model\nmodel.predict_many('rose')\n")
    result = subprocess.run([".venv/bin/python", "-m", "mypy", "--strict", "wrong.py"],
                            capture_output=True, text=True, cwd=folder, **as_user)
    assert re.findall(r"^(\S+): error: .*\[(.*)\]$", result.stdout, re.MULTILINE) == [
        ("wrong.py:2", "arg-type")], result.stdout + result.stderr


def test_pip_installs_the_package_without_writing_to_it(prefix, folder, as_user):
    source = prefix / "lib/brood/python"
    before = {path: path.stat().st_mtime_ns for path in (source, *source.rglob("*"))}
    # Debian's flit stands in for the one that pip would download.
    run(".venv/bin/python", "-m", "pip", "install", "--no-build-isolation", source, cwd=folder,
        **as_user)
    assert {path: path.stat().st_mtime_ns for path in before} == before
    found = run(".venv/bin/python", "-c", "import brood; print(*brood.__path__)", cwd=folder,
                **as_user).strip()
    assert found.startswith(f"{folder}/.venv/") and Path(found, "py.typed").exists()


def test_the_demo_runs(prefix, environment):
    output = run(prefix / "share/doc/brood/examples/demo/run", env=environment)
    assert "Raspberry Pi Foundation" in output
    assert "\N{BABY CHICK} U+1F424 BABY CHICK\n" in output


def test_its_malloc_loads(prefix):
    library = f"{prefix}/lib/libbroodmalloc.so"
    assert library in run("cat", "/proc/self/maps", env={"LD_PRELOAD": library})


def test_a_second_install_names_only_its_own_prefix(prefix, folder):
    install(f"DESTDIR={folder}", "PREFIX=/opt/second")
    second = folder / "opt/second"
    for path in second.rglob("*"):
        assert (prefix / path.relative_to(second)).exists()
        assert path.stat().st_mode & 0o777 == (0o755 if os.access(path, os.X_OK) else 0o644), path
        if path.suffix in (".pc", ".service", ".socket", ".1", ".5"):
            assert not re.search(f"@[A-Z]+@|{prefix}|{folder}|{ROOT}/", path.read_text()), path
    assert "prefix=/opt/second\n" in (second / "lib/pkgconfig/brood.pc").read_text()
    assert "ExecStart=/opt/second/bin/brood serve -c /etc/brood/%i.ini\n" in (
        second / "lib/systemd/system/brood@.service").read_text()


def test_the_man_pages_render_and_name_every_command_and_option(prefix):
    pages = {}
    for name in ("man1/brood.1", "man5/brood.ini.5"):
        result = subprocess.run(["groff", "-man", "-t", "-wmac", "-Tascii", "-P-cbou",
                                 prefix / "share/man" / name], capture_output=True, text=True)
        assert (result.returncode, result.stderr) == (0, "")
        pages[name] = result.stdout
    assert "[pool:main]" in pages["man5/brood.ini.5"]
    usage = run(prefix / "bin/brood", "--help")
    for word in re.findall(r"(?<=^  brood )[\w-]+|(?<=[ \[])--?[a-z]+", usage, re.MULTILINE):
        assert word in pages["man1/brood.1"]


def test_the_changelogs_are_of_this_version(prefix):
    version = run(prefix / "bin/brood", "--version").split()[1]
    assert f"\n## {version}\n" in (ROOT / "CHANGELOG.md").read_text()
    assert (ROOT / "debian/changelog").read_text().startswith(f"brood ({version}) ")


@pytest.mark.parametrize("name", ["brood", "brood@tenant"])
def test_systemd_finds_the_units_sound_and_sandboxed(prefix, name):
    library, = SYSTEMD.glob("usr/lib/*/systemd/libsystemd-shared-*")
    environment = {"LD_LIBRARY_PATH": library.parent,
                   "SYSTEMD_UNIT_PATH": f"{prefix}/lib/systemd/system:{SYSTEMD}/lib/systemd/system"}
    analyze = SYSTEMD / "usr/bin/systemd-analyze"
    result = subprocess.run([analyze, "verify", "--man=no", f"{name}.service", f"{name}.socket"],
                            env=environment, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    run(analyze, "security", "--offline=yes", "--threshold=20", f"{name}.service", env=environment)


def test_a_daemon_reloads_after_an_install_has_replaced_its_files(daemon, folder):
    install(f"PREFIX={folder}/usr")
    daemon.program = folder / "usr/bin/brood"
    daemon.start("[program:cat]\ncommand = cat\n")
    library = folder / "usr/lib/brood/libbroodmaster.so"
    first = library.stat().st_ino
    install(f"PREFIX={folder}/usr")
    assert library.stat().st_ino != first
    # The next version may speak another protocol, so the daemon must not start any of it.
    for path in library, library.with_name("brood-host"):
        path.write_text("another version")
    assert daemon.command("reload").returncode == 0
    assert daemon.wire().call("cat", "purr") == "purr" and "warning" not in daemon.log()
