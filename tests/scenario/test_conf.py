"""The ini file, as `brood check` and `brood serve` read it."""
import os
import re

from harness import ROOT, brood

SAMPLE = ROOT / "conf/brood.ini"


def test_the_sample_is_valid():
    result = brood("check", "-c", SAMPLE)
    assert result.returncode == 0, result.stderr


def test_the_manual_has_every_setting_in_its_section_with_its_default():
    source = (ROOT / "conf/settings.c").read_text()
    sections = (ROOT / "docs/configuration.md").read_text().split("\n## ")
    rows = []
    for kind, table in re.findall(r"(?s)setting (\w+)_settings\[\] = \{(.*?)\n\};", source):
        section, = [text for text in sections if re.match(rf"[^\n]*\[{kind}[]:]", text)]
        for key, rest in re.findall(r'(?m)^    \{(?:[A-Z]+\(|")(\w+)(.*)', table):
            preset = re.search(r'value_\w+, (?:\.preset = )?"(.*?)"', rest)
            rows.append((f"| `{key}` | `{preset[1]}`" if preset else f"| `{key}` |", section))
    assert "| `rekey` | `lazy`" in dict(rows)
    assert [row for row, section in rows if row not in section] == []


def test_check_reports_every_error_in_order(daemon, folder):
    (folder / "link").symlink_to(".")
    (folder / "local.sh").touch()
    daemon.configure("[pool:a]\nlisten = a.sock\nrekeey = lazy\nlisten_group = no-such-group\n"
                     "[pool:b]\nlisten = link/a.sock\n"
                     "[table:t]\nfile = .\nkey = k\nencoding = klingon\n"
                     "[program:p]\ncommand = local.sh\n")
    result = daemon.command("check")
    assert result.returncode != 0
    assert re.findall(r"brood\.ini:(\d+: .*)", result.stderr) == [
        '3: unknown key "rekeey" in [pool:a]; did you mean "rekey"?',
        '4: there is no group "no-such-group"',
        f"6: {folder}/link/a.sock is already the socket of [pool:a]",
        f"8: cannot read {folder}/.: Is a directory",
        '10: unknown encoding "klingon"; `iconv -l` lists the known ones',
        '12: cannot run local.sh: it is not in PATH; did you mean "./local.sh"?',
    ]


def test_check_finds_a_folder_that_could_not_keep_failed_requests(daemon, folder):
    (folder / "there").mkdir()
    for path, cause in [("~/failed", "No such file or directory"), ("brood.ini", "Not a directory"),
                        ("there", None), ("there/new", None)]:
        daemon.configure(f"[program:cat]\ncommand = cat\n[pool:a]\nlisten = a.sock\n"
                         f"keep_failed = {path}\n")
        result = daemon.command("check")
        assert result.returncode == bool(cause)
        assert re.findall(r"brood\.ini:5: (.*)", result.stderr) == (
            [f"cannot write {folder}/{path}: {cause}"] if cause else [])


def test_what_is_no_ini_file(folder):
    (folder / "wide.ini").write_text("[daemon]\n", encoding="utf-16")
    for path, cause in [(folder, "Is a directory"), (folder / "none", "No such file"),
                        (folder / "wide.ini", "save it as UTF-8"), ("/dev/zero", "larger than")]:
        result = brood("check", "-c", path)
        assert result.returncode != 0 and cause in result.stderr


def test_every_command_refuses_a_pipe(folder):
    text = f"[program:cat]\ncommand = cat\n[pool:main]\nlisten = {folder}/main.sock\n"
    os.mkfifo(folder / "fifo")
    for path in "/dev/stdin", "/dev/fd/0", folder / "fifo":
        for words in ["check"], ["serve"], ["run", "true"]:
            result = brood(words[0], "-c", path, *words[1:], input=text)
            assert result.returncode == 1 and "save the text in a file" in result.stderr


def test_a_program_needs_a_pool_without_a_sandbox(daemon):
    text = "[program:cat]\ncommand = cat\n[pool:main]\nlisten = main.sock\nsandbox = yes\n"
    free = "[pool:free]\nlisten = free.sock\n"
    for rest in "", f"jobs = C*\n{free}", f"{free}jobs = brood.jobs\n":
        daemon.configure(text + rest)
        for command in "check", "serve":
            result = daemon.command(command)
            assert result.returncode == 1
            assert ":5: the sandbox of [pool:main] forbids starting [program:cat]" in result.stderr
    assert daemon.start(text + free).wire("free").call("cat", "purr") == "purr"
    assert daemon.wire().call("cat", "purr").endswith("this pool has no such job")
    assert [daemon.wire(name).call("brood.jobs") for name in ("main", "free")] == [[], ["cat"]]


def test_a_file_from_windows_serves_from_any_folder(daemon, folder):
    (folder / "my data.csv").write_text("k;v\n1;one\n")
    daemon.ini.write_bytes('\ufeff[Table:t]\r\n  File = "my data.csv" ; here\r\n  KEY = k\r\n'
                           "  separator = ;\r\n[pool:main]\r\nlisten = main.sock # it".encode())
    assert daemon.start(cwd="/").client().hget("t:1", "v") == "one"
