"""`make bench-docs` replaces figures only where it has all of their successors."""
import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PATH = f"{ROOT}/tests/bench:{ROOT}/tests/scenario"
REFRESH = """import json, pathlib, report, sys
report.refresh(pathlib.Path(sys.argv[1]), ["a.one", "a.two"], json.load(sys.stdin))"""


def result(name, ratio):
    return {"name": name, "title": f"Title of {name}", "method": "", "machine": "new machine",
            "tables": [], "targets": [], "notes": [],
            "features": [{"name": "Lookups", "interface": "HTTP" if ratio > 1 else "RESP",
                          "ratios": [[ratio, "a peer"]]}],
            "growths": [{"name": "Lookups", "time": 4 * ratio, "memory": 3 / ratio}]}


def test_a_partial_run_drops_no_figures(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("".join(f"<!-- bench: {part} -->\nold {part}.\n<!-- end -->\n"
                            for part in ("machine", "features a", "a", "a.one")))

    def refresh(*results):
        subprocess.run([sys.executable, "-B", "-c", REFRESH, page], check=True, text=True,
                       input=json.dumps({each["name"]: each for each in results}),
                       env={**os.environ, "PYTHONPATH": PATH})
        return " ".join(page.read_text().split())

    text = refresh(result("a.one", 2.5))
    assert "old machine." in text and "old features a." in text and "old a." in text
    assert "old a.one." not in text and text.count("Title of a.one") == 1

    text = refresh(result("a.one", 2.5), result("a.two", 0.5))
    assert "old" not in text and "new machine" in text and "Title of a.two" in text
    assert "| Lookups | 0.500× a peer | 2.50× a peer | | | 10.0; 6.0 |" in text
