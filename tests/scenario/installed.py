"""What any installed brood must do, whether it came from `make install` or from the package."""
import shutil
import subprocess


def run(*command, **options):
    """The output of a command that has to succeed."""
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def call_once(folder, *job, **options):
    return run("brood", "run", "-c", "brood.ini", "--", "brood", "call", *job, cwd=folder,
               **options)


def check_serves_a_table(folder, **options):
    (folder / "brood.ini").write_text(
        "[table:oui]\nfile = /usr/share/ieee-data/oui.csv\nkey = Assignment\n"
        "[pool:main]\nlisten = main.sock\n")
    reply = call_once(folder, "HGET", "oui:002272", "Organization Name", **options)
    assert reply == "American Micro-Fuel Device Corp.\n"


def check_builds_the_example_module(examples, folder, **options):
    copy = shutil.copytree(examples / "spell", folder / "spell")
    run("make", "--always-make", cwd=copy, **options)
    assert "receive" in call_once(copy, "spell.suggest", "recieve", **options).split()
