"""Keeps each benchmark's results, and writes them as Markdown."""
import json
import math
import platform
import re
import statistics
from pathlib import Path

from measure import INTERFACES, OUTPUT

RESULTS = OUTPUT / "results"
PART = re.compile(r"(<!-- bench: ([^>]+) -->).*?(<!-- end -->)", re.DOTALL)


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
            "tables": tables, "targets": bench.targets, "features": bench.features,
            "growths": bench.growths, "notes": bench.notes}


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


def table_rows(table):
    contenders = list(dict.fromkeys(name for row in table["cases"].values() for name in row))
    return [[table["title"], *contenders]] + [
        [case, *(cell(row.get(name), row.get(contenders[0]), table["better"])
                 for name in contenders)] for case, row in table["cases"].items()]


def merge(tables):
    """Makes one table of several that have the same cases, where that stays legible."""
    if len(tables) < 2 or len({tuple(row[0] for row in rows[1:]) for rows in tables}) > 1:
        return tables
    first = tables[0]
    if len(first) == 2 and all(rows[0][1:] == first[0][1:] for rows in tables):
        return [[[first[1][0], *first[0][1:]], *([head[0], *row[1:]] for head, row in tables)]]
    heads = [f"{rows[0][0]}: {name}" for rows in tables for name in rows[0][1:]]
    if len(heads) > 4:
        return tables
    return [[["Case", *heads], *([parts[0][0], *(text for part in parts for text in part[1:])]
                                 for parts in list(zip(*tables))[1:])]]


def targets_text(results):
    rows = [[f"`{result['name']}`", target["text"], number(target["value"]), target["bound"],
             "met" if target["met"] else "**missed**"]
            for result in results for target in result["targets"]]
    return grid([["Benchmark", "Measure", "Figure", "Target", "Result"], *rows]) if rows else ""


def ratios_text(ratios):
    """As in "2.10 / 0.950× Redis", or with a name after each if the peers differ."""
    if len({peer for _, peer in ratios}) == 1:
        return f"{' / '.join(number(ratio) for ratio, _ in ratios)}× {ratios[0][1]}"
    return " / ".join(ratios_text([pair]) for pair in ratios)


def features_text(results):
    """A row for each feature, in the order of their names."""
    cells, growths = {}, {}
    for result in results:
        for feature in result.get("features", ()):
            cells.setdefault(feature["name"], {})[feature["interface"]] = feature["ratios"]
        for growth in result.get("growths", ()):
            growths.setdefault(growth["name"], []).append((growth["time"], growth["memory"]))
    rows = [[name, *(ratios_text(cells[name][each]) if each in cells.get(name, ()) else ""
                     for each in INTERFACES),
             "; ".join(f"{max(factors):.1f}" for factors in zip(*growths.get(name, ())))]
            for name in sorted({*cells, *growths})]
    return grid([["Feature", *INTERFACES, "Growth"], *rows]) if rows else ""


def machines_text(results):
    return "; ".join(sorted({result["machine"] for result in results}))


def results_text(results):
    return "\n\n".join(map(result_text, results))


def result_text(result):
    parts = [f"### {result['title']}", result["method"], f"`make bench ONLY={result['name']}`",
             *map(grid, merge(list(map(table_rows, result["tables"])))), *result["notes"]]
    return "\n\n".join(filter(None, parts))


def refresh(page, names, results):
    """Rewrites what stands between each `<!-- bench: PART -->` of a page and its `<!-- end -->`.

    PART is `features SELECTION`, `targets SELECTION`, `SELECTION` for methods and tables, or
    `machine` for the hardware behind those. A selection is suites or benchmarks, out of `names`.
    A part stays as it is unless each of its benchmarks has a result."""
    old, writers = page.read_text(), {"machine": machines_text, "features": features_text,
                                      "targets": targets_text}

    def needed(words):
        if words == ["machine"]:
            return [name for other in PART.finditer(old) if other[2] != "machine"
                    for name in needed(other[2].split())]
        return select(names, words[words[0] in writers:])

    def part(match):
        words = match[2].split()
        if not all(name in results for name in needed(words)):
            return match[0]
        text = writers.get(words[0], results_text)([results[name] for name in needed(words)])
        return f"{match[1]}\n{text}\n{match[3]}"

    page.write_text(PART.sub(part, old))


def select(names, selection):
    """The names of the benchmarks that a list of suites and benchmarks stands for."""
    chosen = []
    for word in selection:
        if not (found := [name for name in names if word in (name, name.split(".")[0])]):
            raise SystemExit(f"no benchmark is named {word}; there are: {', '.join(names)}")
        chosen += found
    return chosen
