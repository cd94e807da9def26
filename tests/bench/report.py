"""Keeps each benchmark's results, and writes them as Markdown."""
import json
import math
import platform
import re
import statistics
from pathlib import Path

from measure import OUTPUT

RESULTS = OUTPUT / "results"


def machine():
    processors = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = int(Path("/proc/meminfo").read_text().split()[1]) / (1 << 20)
    setting = Path("/sys/kernel/mm/transparent_hugepage/enabled")
    huge = re.search(r"\[(\w+)]", setting.read_text())[1] if setting.exists() else "absent"
    kernel = ".".join(platform.release().split(".")[:2])
    cores = f"{len(processors)} cores of {processors[0]}" if processors else platform.machine()
    return f"{cores}, {memory:.0f} GiB, Linux {kernel}, transparent huge pages `{huge}`"


def make_result(name, docstring, bench):
    title, _, method = docstring.partition("\n\n")
    tables = [{**metric._asdict(), "cases": cases} for metric, cases in bench.samples.items()]
    return {"name": name, "title": title, "method": method, "machine": machine(),
            "tables": tables, "targets": bench.targets, "notes": bench.notes}


def save(result):
    RESULTS.mkdir(parents=True, exist_ok=True)
    (RESULTS / f"{result['name']}.json").write_text(json.dumps(result, indent=1))


def kept(names):
    """The results that there are of the named benchmarks, by name."""
    paths = {name: RESULTS / f"{name}.json" for name in names}
    return {name: json.loads(path.read_text()) for name, path in paths.items() if path.exists()}


def number(value):
    """Three significant digits, with no exponent."""
    if value == 0:
        return "0"
    decimals = 2 - math.floor(math.log10(abs(value)))
    return f"{round(value, decimals):,.{0 if value == int(value) else max(decimals, 0)}f}"


def grid(rows):
    widths = [max(map(len, column)) for column in zip(*rows)]
    rows = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)


def spread(samples):
    """Half the range of a few samples, or half the range of the middle half of many."""
    if len(samples) >= 8:
        samples = statistics.quantiles(samples)
    return (max(samples) - min(samples)) / 2


def cell(samples, first, better):
    """The median, the spread, and how many times better `first` is."""
    if not samples:
        return ""
    median = statistics.median(samples)
    text = number(median)
    if len(samples) > 1 and median:
        text += f" ±{spread(samples) / abs(median):.0%}"
    if better and first and samples is not first and median and statistics.median(first):
        ratio = statistics.median(first) / median
        text += f" ({number(ratio if better == 'higher' else 1 / ratio)}×)"
    return text


def table_text(table):
    contenders = list(dict.fromkeys(name for row in table["cases"].values() for name in row))
    return grid([[table["title"], *contenders]] + [
        [case, *(cell(row.get(name), row.get(contenders[0]), table["better"])
                 for name in contenders)] for case, row in table["cases"].items()])


def targets_text(results):
    rows = [[f"`{result['name']}`", target["text"], number(target["value"]), target["bound"],
             "met" if target["met"] else "**missed**"]
            for result in results for target in result["targets"]]
    return grid([["Benchmark", "Measure", "Figure", "Target", "Result"], *rows]) if rows else ""


def result_text(result):
    parts = [f"### {result['title']}", result["method"], f"`make bench ONLY={result['name']}`",
             *map(table_text, result["tables"]), *result["notes"]]
    return "\n\n".join(filter(None, parts))


def refresh(page, results):
    """Rewrites what stands between each `<!-- bench: PART -->` of a page and its `<!-- end -->`.

    PART is `machine`, `SELECTION` for tables, or `targets SELECTION`; a selection is names of
    suites or benchmarks. A part of which there are no results stays as it is."""
    def part(match):
        words = match[2].split()
        chosen = [results[name] for name in select(results, words)]
        if words == ["machine"]:
            text = "; ".join(sorted({result["machine"] for result in results.values()}))
        elif words[0] == "targets":
            text = targets_text(chosen)
        else:
            text = "\n\n".join(map(result_text, chosen))
        return f"{match[1]}\n{text}\n{match[3]}" if text else match[0]

    page.write_text(re.sub(r"(<!-- bench: ([^>]+) -->).*?(<!-- end -->)", part, page.read_text(),
                           flags=re.DOTALL))


def select(names, selection):
    """The names of the benchmarks that a list of suites and benchmarks stands for."""
    return [name for word in selection for name in names if word in (name, name.split(".")[0])]
