"""Runs the benchmarks: `run.py [SUITE | SUITE.BENCHMARK]...`, or `run.py --docs`.

A missed target is reported. Only a benchmark that cannot run, or a wrong reply, is a failure."""
import importlib
import inspect
import resource
import signal
import sys
import time
import traceback

import plots
import report
from harness import ROOT
from measure import OUTPUT, QUICK, SOURCES, Bench


def discover():
    """Every benchmark by its name, each suite's in the order of its file."""
    return {f"{path.stem.removeprefix('bench_')}.{name}": function
            for path in sorted(SOURCES.glob("bench_*.py"))
            for name, function in vars(importlib.import_module(path.stem)).items()
            if getattr(function, "is_benchmark", False) is True}


def run(name, function):
    """Returns the result, or None after a failure."""
    start = time.monotonic()
    try:
        with Bench() as bench:
            function(bench)
            bench.hold_to_linear()
    except Exception:
        traceback.print_exc()
        return None
    result = report.make_result(name, inspect.getdoc(function), bench)
    print(f"{report.result_text(result)}\n\nTook {time.monotonic() - start:.0f} s.\n", flush=True)
    if not QUICK:
        report.save(result)
    return result


def write_docs(benchmarks):
    """Figures are replaced only where every benchmark behind them has a result."""
    results = report.kept(benchmarks)
    for page in (ROOT / "docs").glob("*.md"):
        report.refresh(page, list(benchmarks), results)
    plots.draw(results, ROOT / "docs")
    if missing := [name for name in benchmarks if name not in results]:
        sys.exit("The tables and plots that need these benchmarks were left as they are: "
                 f'make bench ONLY="{" ".join(missing)}"')


def main(selection):
    benchmarks = discover()
    if selection == ["--docs"]:
        write_docs(benchmarks)
        return
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that servers are stopped
    results = {name: run(name, benchmarks[name])
               for name in report.select(benchmarks, selection or benchmarks)}
    finished = list(filter(None, results.values()))
    print(report.features_text(finished), report.targets_text(finished), sep="\n\n")
    plots.draw(report.kept(benchmarks), OUTPUT)
    if failed := [name for name, result in results.items() if not result]:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main(sys.argv[1:])
