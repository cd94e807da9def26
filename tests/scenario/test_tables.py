"""The table commands, through real clients and on real files."""
import csv
import json
import subprocess
from pathlib import Path

import pytest
from harness import Error

OUI = "/usr/share/ieee-data/oui.csv"
UNICODE = Path("/usr/share/unicode")


@pytest.mark.parametrize("rekey", ["lazy", "eager", "opt-out"])
def test_every_row_of_the_oui_file_agrees_with_python(daemon, rekey):
    daemon.start(f"[table:oui]\nfile = {OUI}\nkey = Assignment\nkey_format = hex\n"
                 f"[pool:main]\nlisten = main.sock\nworkers = 2\nrekey = {rekey}\n")
    expected = {}
    with open(OUI, newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        expected.setdefault(row["Assignment"], []).append(row)
    assert len(expected) < len(rows) and any("\n" in "".join(row.values()) for row in rows)

    answer = subprocess.check_output(
        ["redis-cli", "-s", daemon.socket, "HGET", "oui:002272", "Organization Name"], text=True)
    assert answer == expected["002272"][0]["Organization Name"] + "\n"
    wire = daemon.wire()
    found = wire.pipeline([("ROWS", f"oui:{key}") for key in expected])
    assert [[json.loads(row) for row in group] for group in found] == list(expected.values())
    assert wire.call("MGET", *(f"oui:{key}" for key in expected)) == [group[0] for group in found]
    assert f"{len(rows) - len(expected)} rows with a repeated key" in daemon.log()


def test_unicode_files(daemon):
    daemon.start(f"""
        [table:char]
        file = {UNICODE}/UnicodeData.txt
        columns = code, name, {", ".join(f"c{i}" for i in range(13))}
        key = code
        key_format = hex
        [table:script]
        file = {UNICODE}/Scripts.txt
        columns = codes, script
        range = codes
        key_format = hex
        inline_comment = #
        trim = yes
        """)
    client = daemon.client()
    assert client.hget("char:U+20ac", "name") == "EURO SIGN"
    assert client.hget("script:3A9", "script") == "Greek"
    assert client.hgetall("script:U+0041") == {"codes": "0041..005A", "script": "Latin"}
    codes = [line.split(";")[0] for line in (UNICODE / "UnicodeData.txt").read_text().splitlines()]
    assert client.exists(*(f"char:{code}" for code in codes)) == len(codes)


@pytest.fixture
def wire(daemon, folder):
    (folder / "staff.csv").write_text("Staff list\nid,Full Name,room\n007,Ann,\na:b,Bo\n007,Cy,3\n")
    (folder / "parts.jsonl").write_text('{"n": 1, "kg": 0.10, "x": null}\n{"to": [1], "n": 2}\n')
    (folder / "zones.txt").write_text("# zones\n10.0.0.0|10.255.255.255|corp\n"
                                      "10.1.0.0|10.1.255.255|lab\n")
    daemon.start("[table:staff]\nfile = staff.csv\nkey = id\n"
                 "[table:parts]\nfile = parts.jsonl\nkey = n\n"
                 "[table:zones]\nfile = zones.txt\ncolumns = first, last, zone\ncomment = #\n"
                 "range = first, last\n")
    return daemon.wire()


def test_replies(wire):
    ann = '{"id":"007","Full Name":"Ann","room":""}'
    for job, reply in [
        (("get", "staff:007"), ann),
        (("GET", "staff:7"), None),
        (("MGET", "staff:7", "STAFF: 007", "parts:2"), [None, ann, '{"to":[1],"n":2}']),
        (("HGET", "staff:a:b", "full name"), "Bo"),
        (("HGET", "staff:7", "room"), None),
        (("HMGET", "staff:007", "room", "id"), ["", "007"]),
        (("HMGET", "staff:7", "room", "id"), [None, None]),
        (("HMGET", "parts:1", "kg", "x", "to"), ["0.10", None, None]),
        (("HGETALL", "staff:a:b"), ["id", "a:b", "Full Name", "Bo", "room", ""]),
        (("HGETALL", "parts:1"), ["n", "1", "kg", "0.10", "x", None]),
        (("HGETALL", "staff:7"), []),
        (("EXISTS", "staff:007", "staff:7", "staff:007", "zones:10.0.0.1"), 3),
        (("ROWS", "staff:007"), [ann, '{"id":"007","Full Name":"Cy","room":"3"}']),
        (("ROWS", "staff:7"), []),
        (("HGET", "zones:10.1.2.3", "zone"), "lab"),
        (("HGET", "zones:::ffff:10.2.0.0", "zone"), "corp"),
    ]:
        assert wire.call(*job) == reply, job
    assert [json.loads(row)["zone"] for row in wire.call("ROWS", "zones:10.1.2.3")] == [
        "lab", "corp"]
    wire.call("HELLO", 3)
    assert wire.call("HGETALL", "parts:2") == {"to": "[1]", "n": "2"}


def test_errors_name_the_cause(wire):
    for job, cause in [
        (("GET", "stuff:1"), 'unknown table "stuff"; the tables are staff, parts, zones'),
        (("EXISTS", "staff:007", "007"), '"007" names no table; write TABLE:KEY'),
        (("HGET", "staff:7", "name"), 'unknown column "name" in table staff; the columns are "id"'),
        (("HMGET", "staff:007", "id", "x", "id"), 'unknown column "x"'),
        (("MGET", "staff:007", "zones:10.1"), 'bad key "10.1" for table zones: not an integer'),
        (("HGET", "staff:007"), "wrong number of arguments; usage: HGET TABLE:KEY COLUMN"),
    ]:
        reply = wire.call(*job)
        assert isinstance(reply, Error) and reply.startswith(f"ERR {cause}"), job


def test_the_log_counts_what_was_not_plain(daemon, wire, folder):
    for line in [f"lines skipped above the header: 1, the first at {folder}/staff.csv:1",
                 f"short rows filled with empty cells: 1, the first at {folder}/staff.csv:4",
                 "[table:zones] 2 ranges overlap"]:
        assert line in daemon.log()


def test_a_bad_file_stops_the_build(daemon, folder):
    (folder / "t.csv").write_text('id,name\n1,Ann\n2,"Bo\n3,Cy\n')
    daemon.configure("[table:t]\nfile = t.csv\nkey = id\n")
    result = daemon.command("check", "--build")
    assert result.returncode != 0
    assert f"{folder}/t.csv:3: an unclosed quote" in result.stderr


def test_lookups_copy_none_of_the_dataset(daemon, folder):
    keys = [f"É{n}" for n in range(20_000)]
    (folder / "t.csv").write_text("k,v\n" + "".join(f"{key},{key:500}\n" for key in keys), "utf-8")
    daemon.start("[table:t]\nfile = t.csv\nkey = k\nkey_format = nocase\n"
                 "[pool:main]\nlisten = main.sock\nworkers = 1\n")
    wire = daemon.wire()

    def private_after(some):
        for start in range(0, len(some), 100):
            assert all(wire.call("MGET", *(f"t:{key.lower()}" for key in some[start:start + 100])))
        return daemon.workers()[0]["private_bytes"]

    # Asking for the same rows first gives the worker's buffers their size.
    warm = private_after(keys[:100] * 20)
    assert private_after(keys) - warm < daemon.status()["master"]["shared_bytes"] / 20


def test_the_log_tells_of_spaces_and_repeated_names_in_a_header(daemon, folder):
    (folder / "spaced.csv").write_text("part, note, note\nbolt, long, steel\n")
    daemon.start("[table:kept]\nfile = spaced.csv\nkey = part\n"
                 "[table:trimmed]\nfile = spaced.csv\nkey = part\ntrim = yes\n")
    assert daemon.client().hmget("kept:bolt", "note", "note_3") == [" long", " steel"]
    assert daemon.client().hget("trimmed:bolt", "note_3") == "steel"
    assert "[table:kept] the header has a space" in daemon.log()
    assert "[table:trimmed] the header has a space" not in daemon.log()
    assert "[table:kept] repeated column names" in daemon.log()
