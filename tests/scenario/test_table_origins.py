"""Tables from gzipped files and from programs, and keys of several columns."""
import gzip
import itertools
import json
import random

import pytest
from plugins import build_error, error_of


def prices(word, count=50000):
    rows = random.Random(1).sample(range(count), count)
    return ("sku,price\n" + "".join(f"{sku},{word} {sku}\n" for sku in rows)).encode()


def test_gzipped_files_load_as_plain_ones_do(daemon, folder):
    whole = prices("old")
    (folder / "t.CSV.GZ").write_bytes(gzip.compress(whole[:1001]) + gzip.compress(whole[1001:]))
    (folder / "j.jsonl.gz").write_bytes(gzip.compress(b'{"k": 1}\n') + bytes(600))
    daemon.start("[table:t]\nfile = t.CSV.GZ\nkey = sku\n[table:j]\nfile = j.jsonl.gz\nkey = k\n")
    assert [table["rows"] for table in daemon.status()["tables"]] == [50000, 1]
    assert daemon.wire().call("HGET", "t:49999", "price") == "old 49999"


@pytest.mark.parametrize("spoil, cause", [
    (lambda data: data[:len(data) // 2], "unexpected end of file"),
    (lambda data: data[:-4], "unexpected end of file"),
    (lambda data: data[:-8] + bytes(4) + data[-4:], "incorrect data check"),
    (lambda data: data + data[:1], "unexpected end of file"),
    (lambda data: data + bytes(9) + data, "a hole of zeros"),
    (lambda data: data + b"9,more\n", "damaged"),
    (lambda data: b"", "unexpected end of file"),
    (gzip.decompress, "not in gzip format")])
def test_a_damaged_gzip_file_keeps_the_old_data(daemon, folder, spoil, cause):
    (folder / "t.csv.gz").write_bytes(gzip.compress(prices("old")))
    daemon.start("[table:t]\nfile = t.csv.gz\nkey = sku\n")
    (folder / "t.csv.gz").write_bytes(spoil(gzip.compress(prices("new"))))
    result = daemon.command("reload")
    assert result.returncode == 1 and "t.csv.gz: brood-gunzip exited" in result.stderr
    assert cause in result.stderr
    assert daemon.wire().call("HGET", "t:7", "price") == "old 7"


@pytest.mark.parametrize("ending, cause", [
    ("echo the server has gone >&2; exit 3", "sh exited with status 3: the server has gone"),
    ("printf 9999999; kill -TERM $$", "sh was killed by SIGTERM"),
    ("echo 1,2,3; exec yes 4,5", "the output of sh:502: the row has 3 cells")])
def test_a_command_that_fails_halfway_keeps_the_old_data(daemon, folder, ending, cause):
    (folder / "rows").write_bytes(prices("old", 1000))
    (folder / "export").write_text("cat rows; echo done >&2")
    daemon.start("[table:t]\ncommand = sh export\nkey = sku\n")
    assert "sh said: done" in daemon.log()
    (folder / "rows").write_bytes(prices("new", 1000))
    (folder / "export").write_text(f"head -n 501 rows; {ending}")
    result = daemon.command("reload")
    assert result.returncode == 1 and cause in result.stderr
    assert daemon.wire().call("HGET", "t:7", "price") == "old 7"
    (folder / "export").write_text("cat rows")
    assert daemon.command("reload").returncode == 0
    assert daemon.wire().call("HGET", "t:7", "price") == "new 7"


def test_a_table_has_one_origin(daemon):
    assert "cannot run nowhere" in build_error(daemon, "[table:t]\ncommand = nowhere\nkey = k\n")
    assert 'both "file" and "command"' in build_error(
        daemon, "[table:t]\ncommand = true\nfile = t.csv\nkey = k\n")


def test_no_two_keys_are_spelled_alike(daemon, folder):
    parts = ["".join(letters) for size in range(3)
             for letters in itertools.product("a:\\", repeat=size)]
    keys = list(itertools.product(parts, repeat=3))
    (folder / "t.jsonl").write_text("".join(
        json.dumps(dict(zip("zyxn", [*key, number]))) + "\n" for number, key in enumerate(keys)))
    wire = daemon.start("[table:t]\nfile = t.jsonl\nkey = z,y , x\n").wire()
    spelled = [":".join(part.replace("\\", "\\\\").replace(":", "\\:") for part in key)
               for key in keys]
    replies = wire.pipeline([("HGET", "t:" + key, "n") for key in spelled])
    assert replies == list(map(str, range(len(keys))))
    assert "repeated key" not in daemon.log()
    assert wire.call("HGET", "t:a:a:a:", "n") == str(keys.index(("a", "a", "a:")))
    assert "too few parts" in error_of(wire.call("GET", "t:a:a\\:a"))


def test_each_part_of_a_key_has_its_format_and_a_whole_name_wins(daemon, folder):
    (folder / "t.csv").write_text(
        "Prices\n\nplan;country;price\nGold;US;9\ngold;us ;8\nfree;US;0\n")
    (folder / "w.csv").write_text('last,first,"last, first"\nx,y,"Roe, Jo"\n')
    (folder / "jobs.lua").write_text(
        "return {price = function(key) return brood.row('t', key).price end}")
    wire = daemon.start("[table:t]\nfile = t.csv\nkey = country, plan\nkey_format = nocase\n"
                        "[table:w]\nfile = w.csv\nkey = last, first\n"
                        "[lua:jobs]\nscript = jobs.lua\n").wire()
    assert [json.loads(row)["price"] for row in wire.call("ROWS", "t:uS: GOLD")] == ["9", "8"]
    assert wire.call("EXISTS", "t:US:free", "t:free:US", "t:US:gold") == 2
    assert wire.call("price", "us:free") == "0"
    assert wire.call("HGET", "w:Roe, Jo", "last") == "x"
    assert 'no column "plann" (did you mean "plan"?)' in build_error(
        daemon, "[table:t]\nfile = t.csv\nkey = country, plann\n")
